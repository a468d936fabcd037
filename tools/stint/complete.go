package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

func completeWords[S ~string](choices []S) cobra.CompletionFunc {
	return cobra.FixedCompletions(words(choices), cobra.ShellCompDirectiveNoFileComp)
}

// completeLive offers what the service says, or nothing if it does not say so at once.
func (a *app) completeLive(cmd *cobra.Command, ask func(context.Context, *client.Client) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	c, err := a.connect(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return ask(ctx, c), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// completeIDs offers the latest jobs in these states, or in any.
func (a *app) completeIDs(states ...protocol.State) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return a.completeLive(cmd, func(ctx context.Context, c *client.Client) (choices []string) {
			var page protocol.Page
			if c.Call(ctx, &protocol.List{Filter: protocol.Filter{States: states}, Newest: true, Limit: 1000}, &page) != nil {
				return nil
			}
			for _, job := range page.Jobs {
				if id := formatID(job.ID); len(choices) < mostRows && strings.HasPrefix(id, typed) && !slices.Contains(args, id) {
					choices = append(choices, cobra.CompletionWithDesc(id, string(job.State)+": "+cut(jobSummary(job.Kind, job.Argv), 60)))
				}
			}
			return choices
		})
	}
}

func (a *app) completeQueues(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeLive(cmd, func(ctx context.Context, c *client.Client) (choices []string) {
		queues, _ := c.Queues(ctx)
		for _, queue := range queues {
			choices = appendName(choices, queue.Name)
		}
		return choices
	})
}

func (a *app) completeSchedules(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeLive(cmd, func(ctx context.Context, c *client.Client) (choices []string) {
		schedules, _ := c.Schedules(ctx)
		for _, schedule := range schedules {
			choices = appendName(choices, schedule.Name)
		}
		return choices
	})
}

// appendName leaves out a name that would need quoting: shells expand what they are offered.
func appendName(choices []string, name string) []string {
	if human.Quote(name) != name {
		return choices
	}
	return append(choices, name)
}
