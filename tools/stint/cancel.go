package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

var unfinishedStates = []protocol.State{protocol.Accepted, protocol.Running, protocol.Unknown}

func init() { register(cancelCommand) }

func cancelCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel (ID... | FILTER)",
		GroupID: groupJobs,
		Short:   "Ask that jobs not run, or stop",
		Long: `Ask that jobs not run, or stop, and print each one's state.

A waiting job is canceled at once. A running one is asked to stop, and may still
succeed first: wait says how it ended. A filter without --state takes the
unfinished jobs.`,
		Example: `  stint cancel 7 8
  stint cancel --label import
  stint cancel --queue mail --state accepted`,
	}
	f := a.addSelectionFlags(cmd, unfinishedStates)
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		ids, err := f.selectIDs(ctx, c, args, unfinishedStates)
		if err != nil {
			return err
		}
		// Newest first, or each slot that is freed would start a job that is about to be canceled.
		slices.Reverse(ids)
		answers, cancelErr := c.CancelAll(ctx, ids)
		ids = ids[:len(answers)]
		slices.Reverse(ids)
		slices.Reverse(answers)
		code, err := a.printAnswers(ctx, c, ids, answers, answerFormat{line: idAndState})
		if cancelErr != nil {
			return cancelErr
		}
		if err != nil {
			return err
		}
		a.noteTally(args, answers)
		return code
	})
	return cmd
}

// noteTally sums up the answers, unless they are few enough to take in at a glance.
func (a *app) noteTally(args []string, answers []protocol.Answer) {
	switch {
	case len(answers) == 0:
		a.notef("no job matches")
	case len(args) == 0 || len(answers) > mostNotes:
		a.notef("%s: %s", human.Count(len(answers), "job"), tallyAnswers(answers))
	}
}
