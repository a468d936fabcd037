package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
	"github.com/stint/stint/tools/inspect"
)

func init() { register(eventsCommand) }

func eventsCommand(a *app) *cobra.Command {
	var filter inspect.EventFilter
	var job string
	var follow bool
	cmd := &cobra.Command{
		Use:     "events",
		GroupID: groupLog,
		Short:   "Print the log's events, oldest first",
		Long: `Print the log's events, oldest first. Payloads and environments are never shown.

A user of a shared service who cannot read its directory gets their own events
from the service.`,
		Example: `  stint events --job 42
  stint events --since 03:00 --until 03:30 --queue billing
  stint events --type service_started,service_stopped
  stint events --follow --since now --json | jq .type`,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Flags().Changed("job") {
				filter.Job, err = parseID(job)
			}
			return errors.Join(err, cobra.NoArgs(cmd, args), parseEventTypes(filter.Types), refuseEmpty(cmd.Flags(), "queue"))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&job, "job", "", "the events of the job with this `id`")
	flags.StringVarP(&filter.Queue, "queue", "q", "", "the events of the queue with this `name`, and of its jobs")
	flags.StringSliceVar(&filter.Types, "type", nil, "events of these `types`, such as started,ended")
	flags.Var(human.IdentityFlag(&filter.Owner), "owner", "the events of this user's jobs, workers and schedules")
	flags.BoolVarP(&follow, "follow", "f", false, "go on with new events as they are committed")
	addWindowFlags(cmd, &filter.Window)
	_ = cmd.RegisterFlagCompletionFunc("type", completeWords(eventTypes()))
	_ = cmd.RegisterFlagCompletionFunc("queue", a.completeQueues)
	cmd.RunE = a.reading(func(ctx context.Context, _ []string) error {
		archive, c, err := a.archiveOrService(ctx)
		if err != nil {
			return err
		}
		if archive == nil {
			return a.eventsFromService(ctx, c, &filter, follow)
		}
		return a.eventsFromArchive(ctx, archive, &filter, follow)
	})
	return cmd
}

func eventTypes() (names []string) {
	for _, t := range projection.Types() {
		names = append(names, t.String())
	}
	return names
}

// parseEventTypes puts each name in its usual spelling.
func parseEventTypes(names []string) error {
	for i, name := range names {
		if names[i] = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_"); !slices.Contains(eventTypes(), names[i]) {
			return usagef("%.60q is not an event type; the types are %s", name, strings.Join(eventTypes(), ", "))
		}
	}
	return nil
}

func (a *app) eventsFromArchive(ctx context.Context, archive *store.Archive, filter *inspect.EventFilter, follow bool) error {
	a.noteBeginning(archive)
	stream := inspect.EventStream{Archive: archive, Filter: *filter, Progress: inspect.Quiet, Show: a.eventPrinter()}
	if !follow && terminalWidth(os.Stdout) == 0 { // otherwise the events themselves show progress
		stream.Progress = a.progress()
	}
	switch err := stream.Run(ctx); {
	case err != nil:
		return err
	case follow:
		return stream.Follow(ctx, a.out.Flush)
	case stream.JobMissing():
		return protocol.Errorf(protocol.NotFound, "no job %d", filter.Job)
	}
	return nil
}

func (a *app) eventsFromService(ctx context.Context, c *client.Client, filter *inspect.EventFilter, follow bool) error {
	show := a.eventPrinter()
	status, err := c.Status(ctx)
	if err != nil {
		return err
	}
	if status.FirstSeq > 1 {
		a.notef("history begins at event %d", status.FirstSeq)
	}
	request := protocol.ReadEvents{From: max(status.FirstSeq, filter.Since.Seq, 1)}
	if filter.Job != 0 {
		request = protocol.ReadEvents{Job: filter.Job}
	}
	for request.From <= status.Seq {
		var reply protocol.Events
		if err := c.Call(ctx, &request, &reply); err != nil {
			return err
		}
		for _, event := range reply.Events {
			if filter.Match(&event) {
				if err := show(&event); err != nil {
					return err
				}
			}
		}
		request = protocol.ReadEvents{From: reply.Next}
	}
	if err := a.out.Flush(); err != nil || !follow {
		return err
	}
	for event, err := range c.Follow(ctx, request.From) {
		if err == nil && filter.Match(&event) {
			err = errors.Join(show(&event), a.out.Flush())
		}
		if err != nil || filter.Over(&event) {
			return err
		}
	}
	return nil
}

// eventPrinter prints one event a line, in columns of fixed width, since it cannot wait for the widest.
func (a *app) eventPrinter() func(*protocol.Event) error {
	if a.json {
		return func(e *protocol.Event) error { return a.printJSON(e) }
	}
	names := map[string]string{}
	user := func(identity string) string {
		if _, known := names[identity]; !known {
			names[identity] = human.User(identity)
		}
		return names[identity]
	}
	return func(e *protocol.Event) error {
		job := ""
		if e.Job != 0 {
			job = "job " + formatID(e.Job)
		}
		line := fmt.Sprintf("%7d  %s  %-18s  %-9s  %s", e.Seq, preciseTime(e.Time), e.Type, job, human.Safe(eventDetails(e, user)))
		_, err := a.out.WriteString(strings.TrimRight(line, " ") + "\n")
		return err
	}
}

func eventDetails(e *protocol.Event, user func(string) string) string {
	var parts []string
	add := func(set bool, before, value string) {
		if set && value != "" {
			parts = append(parts, before+value)
		}
	}
	introduces := e.Job == 0 || e.Type == projection.TypeSubmitted.String()
	if e.Attempt != 0 {
		add(true, "attempt ", strings.TrimSpace(fmt.Sprint(e.Attempt, " ", e.Outcome)))
	}
	add(true, "on ", e.Worker)
	add(true, "schedule ", e.Schedule)
	add(introduces, "kind ", e.Kind)
	add(introduces, "queue ", e.Queue)
	add(introduces && e.Owner != "", "owner ", user(e.Owner))
	add(true, "key ", e.Key)
	add(e.By != "", "by ", user(e.By))
	if !e.Ready.IsZero() {
		add(true, "ready at ", preciseTime(e.Ready))
	}
	add(true, "", e.Detail)
	add(!introduces && e.State != protocol.Running && string(e.State) != string(e.Outcome), "now ", string(e.State))
	return strings.Join(parts, ", ")
}
