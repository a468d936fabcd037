package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/inspect"
)

func init() { register(incidentCommand) }

func incidentCommand(a *app) *cobra.Command {
	var window inspect.Window
	cmd := &cobra.Command{
		Use:     "incident [--since T] [--until T]",
		GroupID: groupLog,
		Short:   "Sum up what went wrong in a window of time",
		Long: `Sum up what went wrong in a window of time, by default all that is kept:
crashes, lost workers, unknown jobs, jobs that ran more than once, late reports,
failures by reason, and the longest waits.`,
		Example: `  stint incident --since 2h
  stint incident --since 'yesterday 23:00' --until 03:30 --dir /tmp/copy
  stint incident --json | jq '.unknown_jobs[].id'`,
		Args: cobra.NoArgs,
		RunE: a.reading(func(ctx context.Context, _ []string) error {
			archive, err := a.openArchive()
			if err != nil {
				return err
			}
			a.noteBeginning(archive)
			incident, err := inspect.Summarize(ctx, archive, window, a.progress())
			if a.meter.erase(); err != nil && !errors.Is(err, eventlog.ErrDamaged) {
				return err
			}
			if a.json {
				return cmp.Or(err, a.printJSON(incident))
			}
			a.printIncident(incident)
			return err
		}),
	}
	addWindowFlags(cmd, &window)
	return cmd
}

// printSection prints a heading with a count, and the first few items under it.
func printSection[T any](a *app, title string, items []T, line func(T) string) {
	const shown = 20
	if len(items) == 0 {
		return
	}
	a.printHeading(fmt.Sprintf("%s (%s)", title, human.Number(len(items))))
	for _, item := range items[:min(len(items), shown)] {
		a.printWrapped("  ", 4, plain, line(item))
	}
	if len(items) > shown {
		a.printf("  and %s more; --json lists all\n", human.Number(len(items)-shown))
	}
}

func (a *app) printIncident(in *inspect.Incident) {
	if in.FirstSeq == 0 {
		a.printf("%s\n", styled(bold, "The log has no events in this window."))
	} else {
		a.printf("%s\n", styled(bold, fmt.Sprintf("From %s to %s (events %d to %d)", preciseTime(in.Since), preciseTime(in.Until), in.FirstSeq, in.LastSeq)))
		a.printWrapped("", 0, plain, fmt.Sprintf("%s submitted and %s started. Outcome: %s.",
			human.Count(in.Submitted, "job"), human.Count(in.Started, "attempt"), cmp.Or(tallyOf(in.Jobs).String(), "no job")))
	}
	printSection(a, "Service crashes", in.Crashes, func(c inspect.Crash) string {
		return fmt.Sprintf("%s  back after a crash, %s after its last event, with %s running",
			preciseTime(c.Restarted), human.Age(c.Restarted.Sub(c.LastAlive)), human.Count(c.Running, "attempt"))
	})
	printSection(a, "Repairs of the log", in.Repairs, func(e protocol.Event) string { return preciseTime(e.Time) + "  " + e.Detail })
	printSection(a, "Lost workers", in.LostWorkers, func(w *inspect.LostWorker) string {
		return fmt.Sprintf("%s  %s, holding %s: %s", preciseTime(w.Time), w.Worker, inspect.JobList(w.Jobs), w.Cause)
	})
	open := slices.DeleteFunc(slices.Clone(in.Unknown), func(d *inspect.Doubt) bool { return d.State != protocol.Unknown })
	settled := slices.DeleteFunc(slices.Clone(in.Unknown), func(d *inspect.Doubt) bool { return d.State == protocol.Unknown })
	printSection(a, "Unknown jobs", append(open, settled...), func(d *inspect.Doubt) string {
		return fmt.Sprintf("%s  job %d, %s %s", preciseTime(d.Since), d.ID, map[bool]string{true: "still", false: "later"}[d.State == protocol.Unknown], d.State)
	})
	repeats := slices.Clone(in.Repeats)
	slices.SortStableFunc(repeats, func(x, y *inspect.Repeat) int { return repeatRisk(y) - repeatRisk(x) })
	printSection(a, "Jobs that ran more than once", repeats, func(r *inspect.Repeat) string {
		risk := []string{"", "; a lost attempt may have taken effect too", "; an earlier attempt also succeeded, and said so too late"}
		return fmt.Sprintf("job %d: %s, %s%s", r.ID, human.Count(int(r.Attempts), "attempt"), r.State, risk[repeatRisk(r)])
	})
	printSection(a, "Late reports that were refused", in.LateReports, func(e protocol.Event) string {
		return fmt.Sprintf("%s  job %d, attempt %d: %s, from %s", preciseTime(e.Time), e.Job, e.Attempt, e.Outcome, e.Worker)
	})
	printSection(a, "Failures, by reason", in.Failures, func(f *inspect.Failure) string {
		return fmt.Sprintf("%s x %s (%s)", human.Number(f.Count), cut(f.Reason, 200), inspect.JobList(f.Jobs))
	})
	printSection(a, "Longest waits", in.Waits, func(w inspect.Wait) string {
		return fmt.Sprintf("job %d waited %s in queue %s%s", w.ID, human.Age(time.Duration(w.Waited)), w.Queue, textIf(!w.Started, ", and had not started"))
	})
	switch {
	case len(open) > 0:
		a.printf("\nStart with: %s\n", styled(cyan, a.suggest("stint explain "+formatID(open[0].ID))))
	case len(repeats) > 0:
		a.printf("\nStart with: %s\n", styled(cyan, a.suggest("stint explain "+formatID(repeats[0].ID))))
	case len(in.Crashes)+len(in.LostWorkers)+len(in.Unknown)+len(in.Failures)+len(in.Repairs) == 0:
		a.printf("\nNo crash, lost worker, unknown job, repeated run or failure.\n")
	}
}

// repeatRisk ranks how likely a job's effect happened twice.
func repeatRisk(r *inspect.Repeat) int {
	switch {
	case r.LateSuccess:
		return 2
	case r.AfterLoss:
		return 1
	}
	return 0
}
