package workload

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

// The kinds of job: those for the library's worker, and those that a scenario claims itself.
const (
	kindTask     = "task"
	kindScripted = "scripted"
)

// A payload begins with what the job's handler does.
const (
	succeeds     = "succeed"
	printsOutput = "print"
	failsOnce    = "stumble"
	fails        = "fail"
	dawdles      = "dawdle"
	lostBefore   = "lost-before"
	lostAfter    = "lost-after"
)

var behaviours = []string{succeeds, succeeds, printsOutput, printsOutput, failsOnce, fails, dawdles, lostBefore, lostAfter}

// Prints says whether an attempt of a job that reports success has printed its Output.
func Prints(kind string, payload []byte) bool {
	return kind == protocol.KindCommand || kind == kindTask && bytes.HasPrefix(payload, []byte(printsOutput))
}

func (w *Workload) work(ctx context.Context, queues []string, kind string) {
	worker := w.clients[0].NewWorker(client.WorkerOptions{SessionOptions: client.SessionOptions{Queues: queues}, Concurrency: 4})
	worker.Handle(kind, func(ctx context.Context, attempt *client.Attempt) ([]byte, error) {
		effect, err := behave(ctx, attempt)
		w.ledger.ran(attempt.ID, attempt.Attempt, effect)
		return []byte("result of " + Output(attempt.ID, attempt.Attempt)), err
	})
	_ = worker.Run(ctx) // jobs that it leaves undone fail the round
}

var errPlanned = errors.New("as the payload says")

func behave(ctx context.Context, attempt *client.Attempt) (effect bool, err error) {
	behaviour, _, _ := bytes.Cut(attempt.Payload, []byte(" "))
	switch first := attempt.Attempt == 1; {
	case string(behaviour) == printsOutput:
		text := Output(attempt.ID, attempt.Attempt)
		if _, err = io.WriteString(attempt.Stdout(), text[:5]); err == nil {
			_, err = io.WriteString(attempt.Stdout(), text[5:])
		}
	case string(behaviour) == dawdles:
		_ = attempt.Progress(ctx, 0.5, Output(attempt.ID, attempt.Attempt)) // progress may be lost
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	case string(behaviour) == fails:
		err = client.Permanent(errPlanned)
	case string(behaviour) == failsOnce && first:
		err = errPlanned
	case string(behaviour) == lostBefore && first:
		err = client.Lost(errPlanned)
	case string(behaviour) == lostAfter && first:
		return true, client.Lost(errPlanned)
	}
	return err == nil, err
}

// resolveUnknown settles lost attempts as an operator would: by what really happened.
func (a *actor) resolveUnknown() {
	for job, err := range a.client.List(a.ctx, client.Filter{States: []protocol.State{protocol.Unknown}}) {
		// A scenario has its own jobs to itself, until the end.
		if err == nil && (job.Kind != kindScripted || a.acting.Err() != nil) {
			a.resolve(job.ID, job.Attempt)
		}
	}
}

func (a *actor) resolve(job uint64, attempt uint32) {
	as := protocol.AsNotApplied
	if a.ledger.tookEffect(job, attempt) {
		as = protocol.AsSucceeded
	} else if a.chance(8) {
		as = protocol.AsFailed
	}
	_, _ = a.client.Resolve(a.ctx, job, attempt, as, "the ledger says so")
}
