package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

func init() { register(queueCommand) }

func queueCommand(a *app) *cobra.Command {
	return parentCommand(&cobra.Command{
		Use:     "queue",
		GroupID: groupService,
		Short:   "List, limit, pause and grant queues",
		Long: `List, limit, pause and grant queues.

A queue exists from its first use. Only root and the service's user change one.`,
		Example: `  stint queue list
  stint queue set mail --concurrency 4 --rate 100/m
  stint queue pause mail`,
	},
		queueListCommand(a),
		queueSetCommand(a),
		queuePauseCommand(a, "pause", "Start no more of a queue's jobs; deadlines go on"),
		queuePauseCommand(a, "resume", "Start a paused queue's jobs again"),
		queueGrantCommand(a, "grant", "Let a user's workers take all of a queue's jobs but commands"),
		queueGrantCommand(a, "revoke", "Take a grant back"),
	)
}

func queueListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List queues, with their jobs and settings",
		Example: "  stint queue list",
		Args:    cobra.NoArgs,
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			queues, err := c.Queues(ctx)
			if err != nil {
				return err
			}
			return a.printQueues(queues)
		}),
	}
}

func queuePauseCommand(a *app, name, short string) *cobra.Command {
	return &cobra.Command{
		Use:               name + " QUEUE",
		Short:             short,
		Example:           "  stint queue " + name + " default",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeQueues,
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			return a.setQueue(ctx, c, protocol.SetQueue{Name: args[0], Paused: new(name == "pause")})
		}),
	}
}

func queueGrantCommand(a *app, name, short string) *cobra.Command {
	return &cobra.Command{
		Use:               name + " QUEUE USER",
		Short:             short,
		Example:           "  stint queue " + name + " thumbnails www-data",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completeQueues,
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			identity, err := human.ParseIdentity(args[1])
			if err != nil {
				return usagef("%v", err)
			}
			change := protocol.SetQueue{Name: args[0], Grant: []string{identity}}
			if name == "revoke" {
				change.Grant, change.Revoke = nil, change.Grant
			}
			return a.setQueue(ctx, c, change)
		}),
	}
}

func (a *app) setQueue(ctx context.Context, c *client.Client, change protocol.SetQueue) error {
	queue, err := c.SetQueue(ctx, change)
	if err != nil {
		return err
	}
	if change.Paused != nil && queue.Jobs == (protocol.Counts{}) {
		a.notef("queue %q has no jobs; 'stint queue list' shows those that do", queue.Name)
	}
	return a.printQueues([]protocol.Queue{queue})
}

func (a *app) printQueues(queues []protocol.Queue) error { return a.printQueuesAt(queues, time.Now()) }

func (a *app) printQueuesAt(queues []protocol.Queue, now time.Time) error {
	if a.json {
		return printEach(a, queues)
	}
	if len(queues) == 0 {
		a.notef("no queues yet: each exists from its first use")
	}
	columns := []column{{title: "QUEUE"}}
	for _, state := range protocol.States {
		columns = append(columns, column{title: strings.ToUpper(string(state)), right: true})
	}
	t := newTable(append(columns, column{title: "OLDEST", right: true}, column{title: "CAPACITY", right: true}, column{title: "SETTINGS", aside: true})...)
	for _, queue := range queues {
		row, counts := []string{queue.Name}, tallyOf(queue.Jobs)
		for _, state := range protocol.States {
			always := state == protocol.Accepted || state == protocol.Running
			row = append(row, textIf(always || counts[state] > 0, human.Number(counts[state])))
		}
		waited := now.Sub(queue.OldestReady)
		t.add(append(row, textIf(!queue.OldestReady.IsZero() && waited > 0, roughAge(waited)), textIf(queue.Capacity > 0, human.Number(queue.Capacity)), queueSettings(queue))...)
	}
	a.printTable(t)
	return nil
}

func queueSettings(q protocol.Queue) string {
	span := func(d protocol.Duration) string {
		return human.Duration(time.Duration(d).Truncate(time.Microsecond))
	}
	grants := make([]string, len(q.Grants))
	for i, identity := range q.Grants {
		grants[i] = human.User(identity)
	}
	return strings.TrimPrefix(textIf(q.Paused, ", paused")+
		textIf(q.Concurrency > 0, fmt.Sprint(", concurrency ", q.Concurrency))+
		textIf(q.Rate > 0, fmt.Sprintf(", rate %d/%s", q.Rate, span(cmp.Or(q.RatePer, protocol.Duration(time.Second)))))+
		textIf(q.Attempts > 0, ", "+human.Count(q.Attempts, "attempt"))+
		textIf(q.RetryDelay > 0, ", retry delay "+span(q.RetryDelay))+
		textIf(q.RetryMax > 0, ", retry max "+span(q.RetryMax))+
		textIf(q.Timeout > 0, ", timeout "+span(q.Timeout))+
		textIf(q.NoRunner, ", no runner")+
		textIf(len(grants) > 0, ", granted to "+strings.Join(grants, " and ")), ", ")
}
