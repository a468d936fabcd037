package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

// exitInterrupted is what a shell gives for Ctrl-C.
const exitInterrupted exitCode = 128 + exitCode(syscall.SIGINT)

func init() { register(runCommand) }

func runCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "run [flags] -- COMMAND [ARG...]",
		GroupID: groupJobs,
		Short:   "Run a command as a job: stream its output, and exit as it did",
		Long: `Run a command as a job: stream its output, and exit as it did.

Ctrl-C detaches and prints the id; the job goes on. If your service is not
running, it is started. A failure of stint's own exits 125.
With --json, the output goes to stderr and the finished job to stdout.`,
		Example: `  stint run -- sha256sum go.mod
  stint run --attempts 3 --timeout 1m -- curl -fO https://example.com/data.csv
  stint run --group deploy -- ./deploy production
  sort names.txt | stint run --stdin -- uniq -c`,
		DisableFlagsInUseLine: true,
	}
	f := a.addJobFlags(cmd)
	f.addAdmissionFlags()
	cmd.Flags().SetInterspersed(false)
	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		spec, err := f.spec(argv)
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
		defer stop()
		c, answer, err := a.submitOne(ctx, spec, f.submitOptions())
		if err != nil {
			return err
		}
		return a.attend(ctx, c, answer)
	}
	return cmd
}

// attend streams a job's output until it is settled or the user detaches.
func (a *app) attend(ctx context.Context, c *client.Client, answer protocol.Answer) error {
	var job protocol.Job
	done := make(chan error, 1)
	go func() { // apart, so that a reader that takes no output cannot hold Ctrl-C up
		err := a.followAttempts(ctx, c, answer.ID, max(answer.Attempt, 1))
		if err == nil {
			job, err = c.Wait(ctx, answer.ID)
		}
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			return a.exitAsJob(job)
		}
		if ctx.Err() == nil {
			return fmt.Errorf("job %d: %w", answer.ID, err)
		}
	case <-ctx.Done():
	}
	say(fmt.Sprintf("detached from job %d, which goes on; see: stint logs -f %[1]d", answer.ID))
	if a.json {
		_ = a.printJSON(answer) // a failure shows at the flush
	}
	return exitInterrupted
}

// followAttempts copies the output of each attempt from this one on.
func (a *app) followAttempts(ctx context.Context, c *client.Client, id uint64, attempt uint32) error {
	stdout := io.Writer(os.Stdout)
	if a.json {
		stdout = os.Stderr
	}
	if terminalWidth(os.Stderr) > 0 {
		defer time.AfterFunc(2*time.Second, func() { sayWhyWaiting(ctx, c, id) }).Stop()
	}
	for ; ; attempt++ {
		end, err := c.Logs(ctx, id, client.LogOptions{Attempt: attempt, Follow: true}, stdout, os.Stderr)
		if err != nil || end.State.Settled() && end.Latest <= attempt {
			return err
		}
		why := "did not succeed"
		if job, err := c.Show(ctx, id); err == nil {
			for _, past := range job.History {
				if past.Number == attempt && past.Reason != "" {
					why = "ended: " + past.Reason
				}
			}
		}
		say(fmt.Sprintf("job %d, attempt %d %s; it will be tried again", id, attempt, why))
	}
}

func sayWhyWaiting(ctx context.Context, c *client.Client, id uint64) {
	if job, err := c.Show(ctx, id); err == nil && job.Attempt == 0 && job.State == protocol.Accepted {
		say(stateSentence(job))
	}
}

// exitAsJob passes on the command's own code, and speaks only when that is not the whole story.
func (a *app) exitAsJob(job protocol.Job) error {
	if a.json {
		if err := a.printJSON(job); err != nil {
			return err
		}
	}
	if job.State == protocol.Succeeded {
		return nil
	}
	code := exitRunFailed
	if job.ExitCode != nil && *job.ExitCode != 0 && job.State.Final() {
		code = exitCode(*job.ExitCode)
	}
	if job.State != protocol.Failed || !strings.HasSuffix(job.Reason, fmt.Sprintf("exit code %d", int(code))) {
		a.notef("%s", stateSentence(job))
	}
	return code
}
