package main

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/jobfile"
	"github.com/stint/stint/service/protocol"
)

func init() { register(submitCommand) }

func submitCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "submit [flags] (-- COMMAND [ARG...] | --kind KIND --payload TEXT | --batch FILE)",
		GroupID: groupJobs,
		Short:   "Queue a job, and print its id once it is on disk",
		Long: `Queue a job, and print its id once it is on disk.

A command runs in this directory with this environment, and no shell reads it.
If your service is not running, it is started.

A batch has one JSON object a line, and gets one answer a line:
  {"key": "build", "argv": ["make"], "timeout": "10m"}
  {"kind": "checksum", "payload": "hello", "after": ["build"]}
Flags give the defaults of its lines.`,
		Example: `  stint submit -- ffmpeg -i talk.mov talk.mp4
  stint submit --key invoice-1042 --attempts 5 -- ./send-invoice 1042
  stint submit --delay 02:00 --shell -- 'pg_dump shop | gzip > shop.sql.gz'
  stint submit --after 7,8 -- ./publish
  stint submit --kind checksum --payload-file photo.jpg
  stint submit --label import --batch jobs.jsonl`,
		DisableFlagsInUseLine: true,
	}
	f := a.addJobFlags(cmd)
	f.addAdmissionFlags()
	f.addPayloadFlags(cmd)
	batch := cmd.Flags().String("batch", "", "read jobs from this JSON Lines `file`, or - for standard input")
	cmd.Flags().SetInterspersed(false)
	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		if cmd.Flags().Changed("batch") {
			return a.submitBatch(cmd.Context(), f, *batch, argv)
		}
		spec, err := f.spec(argv)
		if err != nil {
			return err
		}
		c, answer, err := a.submitOne(cmd.Context(), spec, f.submitOptions())
		if err != nil {
			return err
		}
		if !answer.Duplicate && answer.State.Final() {
			a.noteState(cmd.Context(), c, answer)
		}
		return a.printAccepted(cmd.Context(), c, jobfile.Answered{Queue: spec.Queue, Kind: spec.Kind, Answer: answer})
	}
	return cmd
}

func (f *jobFlags) submitOptions() []client.SubmitOption {
	if f.waitForRoom {
		return []client.SubmitOption{client.WaitForRoom()}
	}
	return nil
}

// submitOne submits a job, and says if it was there already.
func (a *app) submitOne(ctx context.Context, spec protocol.Spec, options []client.SubmitOption) (*client.Client, protocol.Answer, error) {
	c, err := a.connectOrStart(ctx)
	if err != nil {
		return nil, protocol.Answer{}, err
	}
	answer, err := c.Submit(ctx, spec, options...)
	if answer.Duplicate {
		a.noteDuplicate(ctx, c, "", answer)
	}
	return c, answer, err
}

func (a *app) noteDuplicate(ctx context.Context, c *client.Client, where string, answer protocol.Answer) {
	age, hint := "", ""
	if job, err := c.Show(ctx, answer.ID); err == nil {
		age = ", submitted " + human.Age(time.Since(job.Submitted)) + " ago"
	}
	if answer.State.Final() {
		hint = "; to run it again: stint retry " + formatID(answer.ID)
	}
	a.notef("%sduplicate: key %.80q is job %d, %s%s%s", where, answer.Key, answer.ID, answer.State, age, hint)
}

// acceptance is a job object as far as a submit's answer tells it.
type acceptance struct {
	Line int `json:"line,omitempty"`
	protocol.Answer
	Owner    string `json:"owner"`
	Queue    string `json:"queue"`
	Kind     string `json:"kind"`
	Reason   string `json:"reason,omitempty"`
	ExitCode *int   `json:"exit_code,omitempty"`
}

func (a *app) printAccepted(ctx context.Context, c *client.Client, answer jobfile.Answered) error {
	if !a.json {
		a.printf("%d\n", answer.ID)
		return nil
	}
	object := acceptance{
		Line: answer.Line, Answer: answer.Answer, Kind: answer.Kind,
		Owner: a.identity(), Queue: cmp.Or(answer.Queue, protocol.DefaultQueue),
	}
	if answer.State.Settled() && (answer.State != protocol.Succeeded || answer.Kind == protocol.KindCommand) {
		if job, err := c.Show(ctx, answer.ID); err == nil { // the answer stands without it
			object.Reason, object.ExitCode = job.Reason, job.ExitCode
		}
	}
	return a.printJSON(object)
}

// identity returns who the service takes this process for.
func (a *app) identity() string { return protocol.UserIdentity(os.Geteuid()) }
