package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

func init() { register(resultCommand) }

func resultCommand(a *app) *cobra.Command {
	var id uint64
	return &cobra.Command{
		Use:     "result ID",
		GroupID: groupJobs,
		Short:   "Print a succeeded job's result, byte for byte",
		Long: `Print a succeeded job's result, byte for byte. A command's is its stdout.

Only a job that succeeded has one. With --json it is in result_base64, and also
in result if it is text of at most 1 MiB.`,
		Example: `  id=$(stint submit --kind checksum --payload-file photo.jpg)
  stint wait $id && stint result $id`,
		Args:              oneID(&id),
		ValidArgsFunction: a.completeIDs(protocol.Succeeded),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			c, err := a.connectOrRead(ctx)
			if err != nil {
				return err
			}
			job, err := c.Show(ctx, id)
			switch {
			case err != nil:
				return err
			case job.State != protocol.Succeeded:
				a.report(protocol.Errorf(protocol.WrongState, "there is no result, because %s", stateSentence(job)))
				if job.State.Settled() {
					return exitForState(job.State)
				}
				return exitFailed
			case a.json:
				return a.printResultJSON(ctx, c, job)
			}
			return copyResult(ctx, c, job, a.out)
		},
	}
}

func copyResult(ctx context.Context, c *client.Client, job protocol.Job, w io.Writer) error {
	if job.Kind == protocol.KindCommand {
		_, err := c.Logs(ctx, job.ID, client.LogOptions{Attempt: job.Attempt}, w, io.Discard)
		return err
	}
	result, err := c.Result(ctx, job.ID)
	if err == nil {
		_, err = w.Write(result)
	}
	return err
}

func (a *app) printResultJSON(ctx context.Context, c *client.Client, job protocol.Job) error {
	var sizes protocol.Output
	if job.Kind == protocol.KindCommand {
		if err := c.Call(ctx, &protocol.ReadOutput{ID: job.ID, Limit: 1}, &sizes); err != nil {
			return err
		}
	}
	if sizes.StdoutSum.Size > protocol.MaxPayload { // a command's may be larger than memory
		a.printf(`{"id":%d,"state":%q,"result_base64":"`, job.ID, job.State)
		encoder := base64.NewEncoder(base64.StdEncoding, a.out)
		defer a.printf("\"}\n")
		defer encoder.Close()
		return copyResult(ctx, c, job, encoder)
	}
	var result bytes.Buffer
	if err := copyResult(ctx, c, job, &result); err != nil {
		return err
	}
	object := struct {
		ID     uint64         `json:"id"`
		State  protocol.State `json:"state"`
		Text   *string        `json:"result,omitempty"`
		Base64 string         `json:"result_base64"`
	}{ID: job.ID, State: job.State, Base64: base64.StdEncoding.EncodeToString(result.Bytes())}
	if utf8.Valid(result.Bytes()) {
		object.Text = new(result.String())
	}
	return a.printJSON(object)
}
