package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

func init() { register(scheduleCommand) }

func scheduleCommand(a *app) *cobra.Command {
	return parentCommand(&cobra.Command{
		Use:     "schedule",
		GroupID: groupJobs,
		Short:   "Make a job at each tick of a cron expression or an interval",
		Example: `  stint schedule add backup --cron '30 2 * * *' -- ./backup
  stint schedule list
  stint schedule pause backup`,
	},
		scheduleAddCommand(a),
		scheduleListCommand(a),
		scheduleChangeCommand(a, protocol.SchedulePause, "Make no jobs until the schedule is resumed"),
		scheduleChangeCommand(a, protocol.ScheduleResume, "Make jobs again, from the next tick on"),
		scheduleChangeCommand(a, protocol.ScheduleRemove, "Remove a schedule; the jobs that it made stay"),
	)
}

func scheduleListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List schedules, with their next ticks",
		Example: "  stint schedule list",
		Args:    cobra.NoArgs,
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			schedules, err := c.Schedules(ctx)
			switch {
			case err != nil:
				return err
			case a.json:
				return printEach(a, schedules)
			case len(schedules) == 0:
				a.notef("no schedules")
			}
			a.printSchedules(schedules)
			return nil
		}),
	}
}

func scheduleChangeCommand(a *app, action protocol.ScheduleAction, short string) *cobra.Command {
	change := protocol.ChangeSchedule{Action: action}
	cmd := &cobra.Command{
		Use:               string(action) + " NAME",
		Short:             short,
		Example:           "  stint schedule " + string(action) + " backup",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeSchedules,
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			change.Name = args[0]
			if err := c.Call(ctx, &change, &protocol.Done{}); err != nil {
				return err
			}
			if a.json {
				return a.printJSON(map[string]string{"name": change.Name, "action": string(action)})
			}
			a.notef("%sd schedule %s", action, change.Name)
			return nil
		}),
	}
	cmd.Flags().Var(human.IdentityFlag(&change.Owner), "owner", "the schedule is this user's, if you are an administrator")
	return cmd
}

func (a *app) printSchedules(schedules []protocol.Schedule) {
	t := newTable(column{title: "NAME"}, column{title: "OWNER"}, column{title: "WHEN", elastic: true}, column{title: "NEXT"},
		column{title: "LAST", right: true}, column{title: "SKIPPED", right: true}, column{title: "JOB", elastic: true})
	for _, s := range schedules {
		next := textIf(s.Paused, "paused")
		if len(s.Next) > 0 {
			next = human.Time(s.Next[0])
		}
		t.add(s.Name, textIf(s.Owner != a.identity(), human.User(s.Owner)), ticksText(s), next,
			textIf(s.LastJob != 0, formatID(s.LastJob)), textIf(s.Skipped > 0, human.Number(int(s.Skipped))), jobSummary(s.Kind, s.Argv))
	}
	a.printTable(t)
}

func ticksText(s protocol.Schedule) string {
	if s.Cron == "" {
		return "every " + human.Duration(time.Duration(s.Every))
	}
	return strings.TrimSpace(s.Cron + " " + s.Zone)
}
