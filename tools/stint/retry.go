package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

var unsuccessfulStates = []protocol.State{protocol.Failed, protocol.Canceled, protocol.Expired}

func init() { register(retryCommand) }

func retryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "retry (ID... | FILTER)",
		GroupID: groupJobs,
		Short:   "Make a new job from each finished one, and print the new ids",
		Long: `Make a new job from each finished one, and print the new ids.

A job is retried once: asking again prints the same successor. A filter leaves
out jobs that are themselves retries, so the same command twice adds nothing.
With --again it takes the latest try of each job instead. A filter without
--state takes failed, canceled and expired jobs.

Jobs that were canceled because this one failed are made again with it.`,
		Example: `  stint retry 7
  stint retry --state failed --label import
  stint retry --state failed --label import --again`,
	}
	f := a.addSelectionFlags(cmd, unsuccessfulStates)
	again := cmd.Flags().Bool("again", false, "let the filter take retries that did not succeed either")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		ids, err := parseIDs(args)
		leftOut := 0
		if len(args) == 0 {
			ids, leftOut, err = selectRetries(ctx, c, f, *again)
		}
		if err != nil {
			return err
		}
		answers, retryErr := c.RetryAll(ctx, ids)
		newID := func(answer protocol.Answer) string { return formatID(answer.ID) }
		code, err := a.printAnswers(ctx, c, ids, answers, answerFormat{line: newID, duplicates: true})
		if retryErr != nil {
			return retryErr
		}
		if err != nil {
			return err
		}
		a.noteRetries(ids, answers, len(args) == 0)
		if leftOut > 0 {
			a.notef("left out %s made by an earlier retry; add --again to retry those too", human.Count(leftOut, "job"))
		}
		return code
	})
	return cmd
}

// selectRetries picks first tries, or with again the latest tries. It counts the latest tries that it leaves out.
func selectRetries(ctx context.Context, c *client.Client, f *filterFlags, again bool) (ids []uint64, leftOut int, err error) {
	filter, err := f.parse(unsuccessfulStates)
	if err != nil {
		return nil, 0, err
	}
	for job, err := range c.List(ctx, filter) {
		switch first, latest := job.RetryOf == 0, job.RetriedAs == 0; {
		case err != nil:
			return nil, 0, err
		case again && latest, !again && first:
			ids = append(ids, job.ID)
		case latest:
			leftOut++
		}
	}
	return ids, leftOut, nil
}

func (a *app) noteRetries(ids []uint64, answers []protocol.Answer, filtered bool) {
	summarize, made, earlier := filtered || len(ids) > mostNotes, 0, 0
	for i, answer := range answers {
		switch {
		case answer.Err != nil:
		case !answer.Duplicate:
			made++
		case summarize:
			earlier++
		default:
			a.notef("duplicate: job %d was already retried as job %d, now %s", ids[i], answer.ID, answer.State)
		}
	}
	switch {
	case len(ids) == 0:
		a.notef("no job to retry")
	case earlier > 0:
		a.notef("%s; %s had been retried already", human.Count(made, "new job"), human.Number(earlier))
	case summarize:
		a.notef("%s", human.Count(made, "new job"))
	}
}
