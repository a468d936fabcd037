package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/tools/inspect"
)

func init() { register(verifyCommand) }

func verifyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "verify",
		GroupID: groupLog,
		Short:   "Check the whole data directory",
		Long: `Check the whole data directory: every checksum, the order of the events, that
each transition is legal, the payloads, results and output that jobs still need,
and each snapshot against the events before it.

It writes nothing. It exits 0 if all is sound, and 10 if anything is damaged.`,
		Example: `  stint verify
  stint verify --dir /backups/monday --json`,
		Args: cobra.NoArgs,
		RunE: a.reading(func(ctx context.Context, _ []string) error {
			archive, err := a.openArchive()
			if err != nil {
				return err
			}
			verdict, err := inspect.Verify(ctx, archive, a.progress())
			if a.meter.erase(); err != nil {
				return err
			}
			if a.json {
				return cmp.Or(verdict.Err(), a.printJSON(verdict))
			}
			a.printVerdict(archive.Log().Dir(), verdict)
			a.noteBeginning(archive)
			return verdict.Err()
		}),
	}
}

func (a *app) printVerdict(dir string, v *inspect.Verdict) {
	if v.Sound {
		a.printf("%s is %s.\n", human.Safe(dir), styled(green, "sound"))
	} else {
		a.printf("%s is %s. This much is sound:\n", human.Safe(dir), styled(red, "damaged"))
	}
	t := newDetails()
	t.detail("  events", fmt.Sprintf("%s, from %d to %d", human.Number(v.Events), v.FirstSeq, v.LastSeq))
	t.detail("  packed events", textIf(v.PackedEvents > 0, human.Number(v.PackedEvents)))
	t.detail("  snapshots", human.Number(v.Snapshots))
	t.detail("  output files", human.Number(v.OutputFiles))
	t.detail("  jobs", textIf(v.Hash != "", human.Number(v.Jobs)))
	t.detail("  state hash", v.Hash)
	a.printTable(t)
	a.printDamage(v.Damage)
}

func (a *app) printDamage(flaws []inspect.Flaw) {
	printSection(a, "Damage", flaws, func(f inspect.Flaw) string { return fmt.Sprintf("%s at offset %d: %s", f.File, f.Offset, f.Cause) })
}
