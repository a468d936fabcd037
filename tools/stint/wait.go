package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

const (
	// redrawEvery is how often a terminal shows progress.
	redrawEvery = 250 * time.Millisecond
	// lastLook is how long past --max-wait the service may take to say how the jobs stand.
	lastLook = time.Second
)

func init() { register(waitCommand) }

func waitCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait (ID... | FILTER)",
		GroupID: groupJobs,
		Short:   "Wait until jobs are final or unknown, and exit by how they ended",
		Long: `Wait until jobs are final or unknown, and print each one's state.

It rides out a restart of the service. It exits 0 if all succeeded, else with
the highest of: 1 failed or expired, 5 not found, 6 canceled, 7 unknown, and
8 still unfinished at --max-wait. A filter takes the jobs that match now, and
judges a job that was retried by its latest try. If it names a label, queue,
kind or group that no job has, that is not found.`,
		Example: `  stint wait 7 8 && echo both succeeded
  stint wait --label import --max-wait 10m`,
	}
	f := a.addSelectionFlags(cmd, unfinishedStates)
	var maxWait time.Duration
	cmd.Flags().Var(human.DurationFlag(&maxWait), "max-wait", "give up after this long; the jobs go on")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("max-wait") {
			maxWait = protocol.MaxDuration
		}
		ctx, giveUp := cmd.Context(), time.Now().Add(maxWait)
		connecting, cancel := context.WithDeadline(ctx, giveUp.Add(lastLook))
		defer cancel()
		c, err := a.connectPatiently(connecting, nil)
		if err != nil {
			return err
		}
		ids, err := f.selectIDs(ctx, c, args, nil)
		if err == nil && len(ids) == 0 {
			err = f.refuseUnused(ctx, c)
		}
		if err != nil {
			return err
		}
		w := waiter{c: c, ids: ids, answers: make([]protocol.Answer, len(ids)), width: terminalWidth(os.Stderr)}
		if err := w.wait(ctx, giveUp); errors.Is(err, context.DeadlineExceeded) {
			return protocol.Errorf(gaveUp, "the service did not answer within --max-wait; the jobs go on")
		} else if err != nil {
			return err
		}
		if len(args) == 0 {
			if err := w.dropRetried(ctx); err != nil {
				return err
			}
		}
		return a.printEndings(ctx, c, args, w.ids, w.answers)
	}
	return cmd
}

// dropRetried leaves out each job whose successor was waited for too. The ids must be rising.
func (w *waiter) dropRetried(ctx context.Context) error {
	unsuccessful := slices.DeleteFunc(slices.Clone(w.answers), func(answer protocol.Answer) bool {
		return !slices.Contains(unsuccessfulStates, answer.State)
	})
	retried := map[uint64]bool{}
	for part := range slices.Chunk(unsuccessful, protocol.MaxBatch) {
		jobs, err := describe(ctx, w.c, part)
		if err != nil {
			return err
		}
		for _, answer := range part {
			_, retried[answer.ID] = slices.BinarySearch(w.ids, jobs[answer.ID].RetriedAs)
		}
	}
	w.ids = slices.DeleteFunc(w.ids, func(id uint64) bool { return retried[id] })
	w.answers = slices.DeleteFunc(w.answers, func(answer protocol.Answer) bool { return retried[answer.ID] })
	return nil
}

func (a *app) printEndings(ctx context.Context, c *client.Client, args []string, ids []uint64, answers []protocol.Answer) error {
	code, err := a.printAnswers(ctx, c, ids, answers, answerFormat{line: idAndState})
	if err != nil {
		return err
	}
	notes := 0
	for _, answer := range answers {
		if answer.Err != nil || answer.State == protocol.Succeeded {
			continue
		}
		code = max(code, exitForState(answer.State))
		if notes++; notes <= mostNotes && answer.State.Settled() {
			a.noteState(ctx, c, answer)
		}
	}
	a.noteTally(args, answers)
	if code == exitGaveUp {
		a.notef("gave up waiting; what is unfinished goes on")
	}
	return code
}

// waiter asks after jobs a request's worth at a time, and only after those that are not settled.
type waiter struct {
	c       *client.Client
	ids     []uint64
	answers []protocol.Answer
	// width is that of the terminal that shows progress, or 0.
	width int
	drawn time.Time
}

func (w *waiter) wait(ctx context.Context, giveUp time.Time) error {
	var parts [][]int // places in ids
	for i := range w.ids {
		if i%protocol.MaxBatch == 0 {
			parts = append(parts, nil)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], i)
	}
	defer w.erase()
	for len(parts) > 0 {
		last, open := time.Until(giveUp) <= 0, parts[:0]
		for _, part := range parts {
			within := min(time.Minute, max(time.Until(giveUp), 0))
			if w.width > 0 {
				within = min(within, redrawEvery/time.Duration(len(parts)))
			}
			rest, err := w.poll(ctx, part, within, max(time.Until(giveUp), 0)+lastLook)
			if err != nil {
				return err
			}
			if len(rest) > 0 {
				open = append(open, rest)
				w.draw(ctx)
			}
		}
		if parts = open; last {
			break
		}
	}
	return nil
}

// poll returns the part's jobs that are still not settled after within.
func (w *waiter) poll(ctx context.Context, part []int, within, patience time.Duration) ([]int, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ids := make([]uint64, len(part))
	for n, i := range part {
		ids[n] = w.ids[i]
	}
	began := time.Now()
	answers, err := w.c.Poll(ctx, ids, within)
	if err != nil {
		return nil, err
	}
	rest := part[:0]
	for n, i := range part {
		if w.answers[i] = answers[n]; answers[n].Err == nil && !answers[n].State.Settled() {
			rest = append(rest, i)
		}
	}
	if len(rest) > 0 { // a service that is stopping answers at once, and should not be pressed
		time.Sleep(min(within, redrawEvery) - time.Since(began))
	}
	return rest, nil
}

func (w *waiter) draw(ctx context.Context) {
	if w.width == 0 || time.Since(w.drawn) < redrawEvery/2 {
		return
	}
	w.drawn = time.Now()
	counts, settled := tallyAnswers(w.answers), 0
	for state, n := range counts {
		if state.Settled() {
			settled += n
		}
	}
	line := fmt.Sprintf("%s  %s", progressBar(float64(settled)/float64(len(w.ids))), counts)
	if len(w.ids) == 1 {
		ctx, cancel := context.WithTimeout(ctx, lastLook)
		defer cancel()
		if job, err := w.c.Show(ctx, w.ids[0]); err == nil {
			if line = stateSentence(job); job.State == protocol.Running {
				line += " for " + human.Age(time.Since(job.Started).Truncate(time.Second)) + "  " + progressText(job.Progress)
			}
		}
	}
	fmt.Fprintf(os.Stderr, "\r%s\x1b[K", cut(human.Safe(line), w.width-1))
}

func (w *waiter) erase() {
	if !w.drawn.IsZero() {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
