package main

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
	"github.com/stint/stint/tools/inspect"
)

func init() { register(explainCommand) }

func explainCommand(a *app) *cobra.Command {
	var id uint64
	var at inspect.Moment
	cmd := &cobra.Command{
		Use:     "explain ID",
		GroupID: groupLog,
		Short:   "Tell a job's story in plain sentences",
		Long: `Tell a job's story in plain sentences: who submitted it, why it waited, how
each attempt ended, what it lived through, and what to do next.

A user of a shared service who cannot read its directory gets the story from
the service, without its past crashes and pauses.`,
		Example: `  stint explain 42
  stint explain 42 --at 03:10             as it stood then
  stint explain 42 --dir /tmp/copy        from a copy, with no service`,
		Args:              oneID(&id),
		ValidArgsFunction: a.completeIDs(),
	}
	cmd.Flags().Var(&momentFlag{target: &at}, "at", "tell it only up to this event or time")
	cmd.RunE = a.reading(func(ctx context.Context, _ []string) error {
		var story *inspect.Story
		archive, c, err := a.archiveOrService(ctx)
		switch {
		case err != nil:
			return err
		case archive != nil:
			story, err = a.explain(ctx, archive, id, at)
		case at != inspect.Moment{}:
			return usagef("--at needs the data directory, which you cannot read")
		default:
			story, err = inspect.ExplainLive(ctx, c, id)
		}
		if story == nil {
			return err
		}
		if err = cmp.Or(err, a.printStory(story)); err == nil && !story.Forgotten.IsZero() {
			a.notef("%s: job %d has been forgotten; this story comes from the events that are still kept", protocol.NotFound, id)
			return exitNotFound
		}
		return err
	})
	return cmd
}

func (a *app) explain(ctx context.Context, archive *store.Archive, id uint64, at inspect.Moment) (*inspect.Story, error) {
	state, damage := at.State(archive)
	job, kept := state.Job(id)
	if !kept && damage != nil {
		return nil, damage
	}
	if !kept {
		story, err := (*inspect.Story)(nil), error(protocol.Errorf(protocol.NotFound, "no job %d", id))
		if id <= state.LastID {
			story, err = inspect.ExplainForgotten(archive, id)
		}
		if errors.Is(err, protocol.NotFound) {
			a.noteBeginning(archive)
		}
		return story, err
	}
	present := inspect.Present{Now: at.Time}
	if at == (inspect.Moment{}) && damage == nil {
		_, up := eventlog.Holder(archive.Log().Dir())
		if present.Down = !up; up {
			present.Now = time.Now()
		}
		if up && job.Phase == projection.Running {
			present.Progress = a.liveProgress(ctx, &job)
		}
	}
	story, err := inspect.Explain(state, archive, id, present)
	if story != nil && damage != nil {
		story.Notes = append(story.Notes, "The story ends where the damage to the log begins. More may have happened.")
		story.Next = []inspect.Advice{{Text: "See what can be saved", Command: "stint repair"}}
	}
	return story, cmp.Or(damage, err)
}

// liveProgress asks the service for what the log does not hold. A story does without it if the service is slow.
func (a *app) liveProgress(ctx context.Context, job *projection.Job) *protocol.Progress {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	c, err := a.connect(ctx)
	if err != nil {
		return nil
	}
	if live, err := c.Show(ctx, job.ID); err == nil && live.Attempt == job.Attempt {
		return live.Progress
	}
	return nil
}

func (a *app) printStory(story *inspect.Story) error {
	if a.json {
		return a.printJSON(story)
	}
	a.printWrapped("", 0, bold, story.Summary)
	what := "$ " + human.Argv(story.Argv)
	if len(story.Argv) == 0 {
		what = "kind " + story.Kind + ", payload of " + human.Size(int64(story.PayloadSize))
	}
	a.printf("  %s\n", styled(dim, human.Safe(cut(what, 400)+textIf(story.Label != "", "  (label "+story.Label+")"))))
	const indent = len("  15:04:05.000  ")
	day := ""
	for _, entry := range story.Entries {
		at, tone := entry.Time.Local(), plain
		if today := at.Format("Monday 2006-01-02, MST"); today != day {
			day = today
			a.printHeading(day)
		}
		if entry.Alarming {
			tone = yellow
		}
		a.printWrapped("  "+styled(dim, at.Format("15:04:05.000"))+"  ", indent, tone, entry.Text)
		for i, lines := range [][]string{entry.Stdout, entry.Stderr} {
			for _, line := range lines {
				a.printf("%*s%s %s\n", indent+2, "", styled(dim, []string{"stdout |", "stderr |"}[i]), human.Safe(strings.ReplaceAll(line, "\t", "  ")))
			}
		}
	}
	for _, note := range story.Notes {
		a.printf("\n")
		a.printWrapped("", 0, dim, note)
	}
	if len(story.Next) == 0 {
		a.printf("\nThere is nothing to do.\n")
		return nil
	}
	a.printHeading("What to do next")
	for _, advice := range story.Next {
		a.printf("  %s:\n    %s\n", advice.Text, styled(cyan, human.Safe(a.suggest(advice.Command))))
	}
	return nil
}

// suggest adds to a command what it needs to reach the same directory.
func (a *app) suggest(command string) string {
	return strings.Replace(command, "stint ", "stint "+textIf(a.dir != "", "--dir "+human.Quote(a.dir)+" "), 1)
}
