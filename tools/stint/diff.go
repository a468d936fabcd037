package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/store"
	"github.com/stint/stint/tools/inspect"
)

func init() { register(diffCommand) }

func diffCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "diff A B",
		GroupID: groupLog,
		Short:   "Show what changed between two moments, or two directories",
		Long: `Show what changed between two moments, or two directories.

A and B are each an event's number, a time, 'start', 'end', a data directory, or
DIRECTORY@MOMENT. Write a directory whose name reads as a moment with a slash: ./12.
The exit status is 0 whether or not they differ; with --json, no lines means no change.`,
		Example: `  stint diff 03:00 03:30
  stint diff 1200 end
  stint diff /backups/monday ~/.local/state/stint`,
		Args: cobra.ExactArgs(2),
		RunE: a.reading(func(_ context.Context, args []string) error {
			var sides [2]inspect.Side
			var damage error
			for i, arg := range args {
				side, err := a.diffSide(arg)
				if side.State == nil || err != nil && !errors.Is(err, eventlog.ErrDamaged) {
					return err
				}
				sides[i], damage = side, cmp.Or(damage, err)
			}
			if !a.json {
				for i, side := range sides {
					where := textIf(sides[0].Archive.Log().Dir() != sides[1].Archive.Log().Dir(), human.Safe(side.Archive.Log().Dir())+", ")
					a.printf("%s\n", styled(bold, []string{"From: ", "To:   "}[i]+where+momentText(side.State)))
				}
				a.printf("\n")
			}
			changes := 0
			err := inspect.Diff(sides[0], sides[1], func(change *inspect.Change) error {
				changes++
				return a.printChange(change)
			})
			if changes == 0 && err == nil && !a.json {
				a.printf("No job, queue or schedule differs.\n")
			}
			return cmp.Or(damage, err)
		}),
	}
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (a *app) diffSide(arg string) (side inspect.Side, err error) {
	open := func() (*store.Archive, error) { return store.OpenArchive(arg) }
	moment, err := inspect.ParseMoment(arg, time.Now())
	switch at := strings.LastIndex(arg, "@"); {
	case err == nil:
		open = a.openArchive
	case isDir(arg):
		moment, err = inspect.Moment{}, nil
	case at > 0 && isDir(arg[:at]):
		moment, err = inspect.ParseMoment(arg[at+1:], time.Now())
		arg = arg[:at]
	}
	if err != nil {
		return side, usagef("%.200q is no directory, and no moment: %v", arg, err)
	}
	archive, err := open()
	if err != nil {
		return side, err
	}
	side.Archive = archive
	side.State, err = moment.State(archive)
	return side, err
}

func (a *app) printChange(change *inspect.Change) error {
	if a.json {
		return a.printJSON(change)
	}
	sign, tone := "~", plain
	switch change.How {
	case inspect.Added:
		sign, tone = "+", green
	case inspect.Removed:
		sign, tone = "-", red
	}
	line := fmt.Sprintf("%s %s %s", sign, change.What, change.Name)
	if job := change.Job; job != nil {
		states := string(cmp.Or(change.To, change.From))
		if change.From != change.To && change.How == inspect.Changed {
			states = string(change.From) + " -> " + states
		}
		line += fmt.Sprintf("%d  %s  %s", job.ID, states, cut(jobSummary(job.Kind, job.Argv), 80))
	}
	a.printf("%s\n", styled(tone, human.Safe(line)))
	for _, field := range change.Fields {
		if field.Field != "state" && field.Field != "name" {
			before := textIf(change.How == inspect.Changed, fieldText(field.From)+" -> ")
			a.printf("    %s: %s\n", field.Field, human.Safe(before+fieldText(field.To)))
		}
	}
	return nil
}

func fieldText(value json.RawMessage) string {
	var at time.Time
	var text string
	switch {
	case string(value) == "null" || string(value) == `""`:
		return "none"
	case json.Unmarshal(value, &at) == nil:
		return preciseTime(at)
	case json.Unmarshal(value, &text) == nil:
		return text
	}
	return string(value)
}
