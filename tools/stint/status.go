package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

func init() { register(statusCommand) }

func statusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		GroupID: groupService,
		Short:   "Show how the service is, and its settings",
		Long:    "Show how the service is, and its settings. It exits 0 once the service answers, and 9 if there is none.",
		Example: `  stint status
  stint status --json | jq .jobs.unknown`,
		Args: cobra.NoArgs,
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			status, err := c.Status(ctx)
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(status)
			}
			a.printStatus(status, time.Now())
			return nil
		}),
	}
}

func (a *app) printStatus(s protocol.Status, now time.Time) {
	state := "running"
	if s.Stopping {
		state = "stopping"
	}
	t := newDetails()
	t.detail("service", fmt.Sprintf("%s as pid %d since %s", state, s.Pid, timeText(s.Started, now)))
	t.detail("build", s.Build)
	t.detail("directory", s.Dir)
	t.detail("you", human.User(s.Identity)+textIf(s.Admin, ", an administrator"))
	t.detail("jobs", tallyOf(s.Jobs).String())
	t.detail("slots", fmt.Sprintf("%d of %d busy", s.SlotsBusy, s.Slots))
	t.detail("clients", human.Count(s.Connections, "connection")+", "+human.Count(s.Workers, "worker"))
	t.detail("history", fmt.Sprintf("events %d to %d", s.FirstSeq, s.Seq)+textIf(!s.HistoryBegins.IsZero(), ", since "+timeText(s.HistoryBegins, now)))
	t.detail("disk", human.Size(s.LogBytes)+" of log, "+human.Size(s.FreeBytes)+" free")
	if s.Jobs.Unknown > 0 {
		t.detail("to resolve", human.Count(s.Jobs.Unknown, "unknown job")+": stint list --state unknown")
	}
	for i, held := range s.HeldGroups {
		t.add(textIf(i == 0, "held groups"), fmt.Sprintf("%s's group %s is held by unknown job %d", human.User(held.Owner), human.Quote(held.Group), held.Job))
	}
	a.printTable(t)

	settings := newTable(column{title: "SETTING"}, column{title: "VALUE"})
	for _, setting := range s.Settings {
		settings.add(setting.Name, setting.Value)
	}
	a.printf("\n")
	a.printTable(settings)
}
