package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/offline"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/inspect"
)

func init() { register(replayCommand) }

// replayed names a moment. Equal states have equal hashes.
type replayed struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time,omitzero"`
	Jobs int       `json:"jobs"`
	Hash string    `json:"hash"`
}

func replayOf(state *projection.State) replayed {
	r := replayed{Seq: state.Seq, Jobs: state.Len(), Hash: state.Hash()}
	if state.Seq > 0 {
		r.Time = state.Wall(state.Time)
	}
	return r
}

func momentText(state *projection.State) string {
	if state.Seq == 0 {
		return "before the first event"
	}
	return "after event " + formatID(state.Seq) + ", at " + preciseTime(state.Wall(state.Time))
}

func replayCommand(a *app) *cobra.Command {
	var at inspect.Moment
	cmd := &cobra.Command{
		Use:     "replay [--at SEQ|TIME] [FILTER]",
		GroupID: groupLog,
		Short:   "Show the jobs and queues as they stood at any moment",
		Long: `Show the jobs and queues as they stood at any moment, with the state's hash.

Nothing is run again. --json prints exactly what 'list --json' printed at that
moment; --queues and --hash print the other two parts, for scripts.`,
		Example: `  stint replay --at 03:10
  stint replay --at 1200 --state running,unknown
  stint replay --at '2h ago' --json | jq .id
  stint replay --hash --dir /backups/monday`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().Var(&momentFlag{target: &at}, "at", "the moment: just after this event, or at this time (default the latest)")
	f := a.addFilterFlags(cmd)
	limit := cmd.Flags().UintP("limit", "n", 0, "only the latest `N` jobs, or 0 for all")
	hashOnly := cmd.Flags().Bool("hash", false, "print only the state's hash")
	queuesOnly := cmd.Flags().Bool("queues", false, "print only the queues")
	cmd.MarkFlagsMutuallyExclusive("hash", "queues")
	cmd.RunE = a.reading(func(ctx context.Context, _ []string) error {
		filter, err := f.parse(nil)
		if err != nil {
			return err
		}
		archive, err := a.openArchive()
		if err != nil {
			return err
		}
		state, damage := at.State(archive)
		if damage != nil && !errors.Is(damage, eventlog.ErrDamaged) {
			return damage
		}
		if *hashOnly && a.json {
			return cmp.Or(damage, a.printJSON(replayOf(state)))
		} else if *hashOnly {
			a.printf("%s\n", state.Hash())
			return damage
		}
		c, err := offline.DialAt(state, archive)
		if err != nil {
			return err
		}
		if a.noteBeginning(archive); !a.json && !cmd.Flags().Changed("limit") {
			*limit = mostRows
		}
		now := cmp.Or(at.Time, state.Wall(state.Time))
		if !a.json && !*queuesOnly {
			a.printf("%s\nState hash %s\n\n", styled(bold, "As things stood "+momentText(state)+": "+human.Count(state.Len(), "job")), state.Hash())
		}
		if *queuesOnly || !a.json {
			err = a.printPastQueues(ctx, c, now)
		}
		if err == nil && !*queuesOnly {
			err = a.printPastJobs(ctx, c, filter, *limit, now)
		}
		return cmp.Or(damage, err)
	})
	return cmd
}

func (a *app) printPastQueues(ctx context.Context, c *client.Client, then time.Time) error {
	queues, err := c.Queues(ctx)
	if err != nil || len(queues) == 0 {
		return err
	}
	return a.printQueuesAt(queues, then)
}

func (a *app) printPastJobs(ctx context.Context, c *client.Client, filter protocol.Filter, limit uint, then time.Time) error {
	request, cutShort, err := latest(ctx, c, filter, limit)
	if err != nil {
		return err
	}
	if !a.json {
		a.printf("\n")
	}
	if err := a.printListing(ctx, c, request, then); err != nil {
		return err
	}
	if cutShort {
		a.notef("cut short: these are the latest %d, and there are more; --limit 0 shows all", limit)
	}
	return nil
}
