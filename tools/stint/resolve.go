package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

var resolutions = []protocol.Resolution{protocol.AsNotApplied, protocol.AsSucceeded, protocol.AsFailed}

func init() { register(resolveCommand) }

func resolveCommand(a *app) *cobra.Command {
	var request protocol.Resolve
	var ids []uint64
	cmd := &cobra.Command{
		Use:     "resolve ID... --as not-applied|succeeded|failed --note TEXT",
		GroupID: groupJobs,
		Short:   "Settle an unknown job by saying what its lost attempt did",
		Long: `Settle an unknown job by saying what its lost attempt did.

Find out first, from its output and from whatever it acts on. With not-applied
the job runs again; succeeded and failed end it. The note stays in the log.
A script should give --attempt, so that it never settles a later attempt than
the one it looked into.`,
		Example: `  stint resolve 7 --as succeeded --note 'the invoice is in the outbox'
  stint resolve 7 --attempt 1 --as not-applied --note 'no row in payments'`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     a.completeIDs(protocol.Unknown),
		Args: func(cmd *cobra.Command, args []string) (err error) {
			request.As = protocol.Resolution(strings.ReplaceAll(strings.ToLower(string(request.As)), "_", "-"))
			switch {
			case len(args) == 0:
				return usagef("give the ids of the jobs")
			case !slices.Contains(resolutions, request.As):
				return usagef("--as is one of %s", strings.Join(words(resolutions), ", "))
			case strings.TrimSpace(request.Note) == "":
				return usagef("--note is needed: say how you know")
			case cmd.Flags().Changed("attempt") && request.Attempt == 0:
				return usagef("attempts count from 1")
			}
			ids, err = parseIDs(args)
			return err
		},
	}
	cmd.Flags().StringVar((*string)(&request.As), "as", "", "the `outcome`: not-applied, succeeded or failed")
	cmd.Flags().StringVar(&request.Note, "note", "", "`text` that says how you know")
	cmd.Flags().Uint32Var(&request.Attempt, "attempt", 0, "the lost attempt's `number` (default the latest)")
	_ = cmd.RegisterFlagCompletionFunc("as", completeWords(resolutions))
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, _ []string) error {
		answers, attempts := make([]protocol.Answer, len(ids)), map[uint64]uint32{}
		for i, id := range ids {
			var err error
			if attempts[id], err = attemptToResolve(ctx, c, id, request.Attempt); err == nil {
				answers[i], err = c.Resolve(ctx, id, attempts[id], request.As, request.Note)
			}
			if err != nil {
				answers[i].Err = named(err)
			}
		}
		line := func(answer protocol.Answer) string {
			return fmt.Sprintf("%s (attempt %d resolved as %s)", idAndState(answer), attempts[answer.ID], request.As)
		}
		code, err := a.printAnswers(ctx, c, ids, answers, answerFormat{line: line})
		if err != nil {
			return err
		}
		return code
	})
	return cmd
}

func attemptToResolve(ctx context.Context, c *client.Client, id uint64, given uint32) (uint32, error) {
	if given != 0 {
		return given, nil
	}
	job, err := c.Show(ctx, id)
	return job.Attempt, err
}
