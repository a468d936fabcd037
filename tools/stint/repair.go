package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/inspect"
)

func init() { register(repairCommand) }

func repairCommand(a *app) *cobra.Command {
	var apply bool
	cmd := &cobra.Command{
		Use:     "repair [--apply]",
		GroupID: groupLog,
		Short:   "Say what damage has cost, and with --apply mend it",
		Long: `Say what is damaged and which jobs that touches. It changes nothing, and exits
10 if there is damage.

With --apply it writes a new log from all that can be saved, and keeps the old one
under originals/. A job whose later history may be lost becomes unknown, so that
nothing runs again unasked, and no id is given out twice. The service must be
stopped. If a repair is interrupted, run it again.`,
		Example: `  stint repair
  stint repair --apply`,
		Args: cobra.NoArgs,
		RunE: a.reading(func(ctx context.Context, _ []string) error {
			dir, err := a.dataDir()
			if err != nil {
				return err
			}
			ctx, stop := interruptible(ctx)
			defer stop()
			mend := inspect.PlanRepair
			if apply {
				mend = inspect.Repair
			}
			mending, err := mend(ctx, dir, a.progress())
			if a.meter.erase(); err != nil {
				return err
			}
			if !a.json {
				a.printMending(dir, mending)
			} else if err := a.printJSON(mending); err != nil {
				return err
			}
			if !mending.Sound && !mending.Applied {
				a.notef("the log is damaged, and nothing was changed; to repair it, run: %s", a.suggest("stint repair --apply"))
				return exitDamaged
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&apply, "apply", false, "make the repair")
	return cmd
}

// interruptible lets work that writes clear up after itself on Ctrl-C.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

func (a *app) printMending(dir string, m *inspect.Mending) {
	if m.Sound {
		a.printf("%s is %s. There is nothing to repair.\n", human.Safe(dir), styled(green, "sound"))
		return
	}
	headline, title := dir+" is damaged. A repair would save ", "Jobs that it touches, as a repair would leave them"
	if m.Applied {
		headline, title = dir+" is repaired. That saved ", "Jobs that it touched"
	}
	if len(m.Damage) > 0 {
		a.printWrapped("", 0, bold, fmt.Sprintf("%s%s; %s lost%s.", headline, human.Count(int(m.SavedEvents), "event"),
			human.Number(int(m.LostEvents)), textIf(m.EndLost, ", and any that came after")))
	}
	a.printDamage(m.Damage)
	unknown := slices.DeleteFunc(slices.Clone(m.Jobs), func(job inspect.Touched) bool { return job.State != protocol.Unknown })
	others := slices.DeleteFunc(slices.Clone(m.Jobs), func(job inspect.Touched) bool { return job.State == protocol.Unknown })
	printSection(a, title, append(unknown, others...), func(job inspect.Touched) string {
		return fmt.Sprintf("job %d, %s: %s", job.ID, job.State, job.Why)
	})
	if len(m.Jobs) == 0 && len(m.Damage) > 0 {
		a.printf("\nIt touches no job that is known of.\n")
	}
	printSection(a, "Also", m.Notes, func(note string) string { return note })
	if m.Applied {
		a.printf("\nThe original log is in %s.\n", human.Safe(m.Originals))
		a.printf("Start the service%s.\n", textIf(len(unknown) > 0, ", then settle what this lists: "+a.suggest("stint list --state unknown")))
	}
}
