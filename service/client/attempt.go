package client

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/stint/stint/service/protocol"
)

// Why a handler's context ended, from context.Cause. It may also be ErrStale, when the
// attempt is no longer this worker's, ErrCutOff or ErrClosed.
var (
	ErrCanceled = errors.New("the job was canceled")
	ErrDeadline = errors.New("the job's deadline passed")
	ErrTimeout  = errors.New("the attempt timed out")
)

// Attempt is one try of a job, held by this worker. Its bytes are the holder's to keep or change.
type Attempt struct {
	protocol.Assignment
	// ExitCode, if the handler sets it, is reported with the attempt.
	ExitCode *int

	session  *Session
	received time.Time
	stdout   output
	stderr   output
	fence    *fence // nil unless it must stop when it is cut off

	// Both are guarded by session.mu.
	stopped error
	cancel  context.CancelCauseFunc
}

// stop needs session.mu.
func (a *Attempt) stop(cause error) {
	if a.stopped == nil {
		a.stopped = cause
	}
	if a.cancel != nil {
		a.cancel(cause)
	}
}

// Succeeded returns the report of a success.
func (a *Attempt) Succeeded(result []byte) Report {
	if len(result) > protocol.MaxPayload {
		return a.Ended(protocol.OutcomePermanent, fmt.Sprintf("the result is %d bytes, and may be at most %d", len(result), protocol.MaxPayload))
	}
	report := a.Ended(protocol.OutcomeSucceeded, "")
	report.Result = result
	return report
}

// Ended returns the report of any other outcome.
func (a *Attempt) Ended(outcome protocol.Outcome, reason string) Report {
	return Report{
		ID: a.ID, Attempt: a.Attempt, Outcome: outcome, Reason: reason[:min(len(reason), protocol.MaxNote)],
		ExitCode: a.ExitCode, Stdout: a.stdout.written(), Stderr: a.stderr.written(),
	}
}

// Run calls handler with a context that ends when the attempt should stop, and returns the report to send.
func (a *Attempt) Run(handler Handler) Report {
	ctx, cancel := context.WithCancelCause(a.session.alive)
	defer cancel(nil)
	a.session.mu.Lock()
	a.cancel = cancel
	if a.fence != nil {
		a.checkFence()
		defer a.liftFence()
	}
	if a.stopped != nil {
		cancel(a.stopped)
	}
	a.session.mu.Unlock()
	// These run here, not in the service, so that they hold while it is down.
	if limit, cause := a.timeLimit(); limit > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithDeadlineCause(ctx, a.received.Add(limit), cause)
		defer stop()
	}
	if ctx.Err() != nil {
		return a.Ended(protocol.OutcomeReleased, "")
	}

	result, err := callHandler(ctx, handler, a)
	if err == nil {
		return a.Succeeded(result)
	}
	if marked, ok := errors.AsType[*outcomeError](err); ok {
		return a.Ended(marked.outcome, err.Error())
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, ErrCanceled), errors.Is(cause, ErrDeadline):
		return a.Ended(protocol.OutcomeStopped, "")
	case errors.Is(cause, ErrTimeout):
		return a.Ended(protocol.OutcomeTemporary, fmt.Sprintf("timed out after %s", a.Timeout))
	case cause != nil:
		return a.Ended(protocol.OutcomeLost, "the worker broke the attempt off: "+cause.Error())
	}
	return a.Ended(protocol.OutcomeTemporary, err.Error())
}

func (a *Attempt) timeLimit() (time.Duration, error) {
	if a.Timeout > 0 && (a.Deadline == 0 || a.Timeout < a.Deadline) {
		return a.Timeout, ErrTimeout
	}
	return a.Deadline, ErrDeadline
}

// Progress says how far the attempt is, from 0 to 1. It is shown, not stored, and not resent.
func (a *Attempt) Progress(ctx context.Context, fraction float64, text string) error {
	request := protocol.SetProgress{ID: a.ID, Attempt: a.Attempt, Progress: protocol.Progress{Fraction: &fraction, Text: text}}
	return a.session.client.call(ctx, 0, &request, &protocol.Done{})
}

// ParentResult returns the result of one of the jobs in After.
func (a *Attempt) ParentResult(ctx context.Context, parent uint64) ([]byte, error) {
	var reply protocol.Result
	err := a.session.client.call(ctx, forever, &protocol.GetResult{ID: parent, Child: a.ID}, &reply)
	return reply.Data, err
}

// Stdout returns the attempt's standard output. Each Write returns when its bytes are on
// disk, and waits while the service is down, so buffer small ones. Past the service's
// output limit it fails with ErrTooLarge, and on a nearly full disk with ErrFull.
func (a *Attempt) Stdout() io.Writer { return outputWriter{a, protocol.Stdout, &a.stdout} }

// Stderr is as Stdout.
func (a *Attempt) Stderr() io.Writer { return outputWriter{a, protocol.Stderr, &a.stderr} }

type output struct {
	mu  sync.Mutex
	sum protocol.StreamSum
}

func (o *output) written() protocol.StreamSum {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.sum
}

type outputWriter struct {
	attempt *Attempt
	stream  protocol.Stream
	*output
}

func (w outputWriter) Write(p []byte) (n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.attempt.session
	for chunk := range slices.Chunk(p, protocol.MaxChunk) {
		request := protocol.WriteOutput{
			Instance: s.instance, ID: w.attempt.ID, Attempt: w.attempt.Attempt,
			Stream: w.stream, Offset: w.sum.Size, Data: chunk,
		}
		if err := s.client.call(s.alive, forever, &request, &protocol.Done{}); err != nil {
			return n, err
		}
		w.sum = protocol.StreamSum{Size: w.sum.Size + int64(len(chunk)), CRC: crc32.Update(w.sum.CRC, castagnoli(), chunk)}
		n += len(chunk)
	}
	return n, nil
}
