package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stint/stint/service/protocol"
)

// frameBudget is the size at which a batch goes on in another request.
const frameBudget = 4 << 20

// Command returns the Spec of a command that runs in the current directory, with
// this process's environment and umask. For more control, use protocol.Command.
func Command(argv ...string) (Spec, error) {
	dir, err := os.Getwd()
	return Spec{Kind: protocol.KindCommand, Payload: (&protocol.Command{Argv: argv, Dir: dir}).Payload()}, err
}

// A SubmitOption changes how jobs are offered.
type SubmitOption func(*protocol.Submit)

// WaitForRoom waits while a queue is full, until the context ends, instead of failing with ErrFull.
func WaitForRoom() SubmitOption {
	return func(request *protocol.Submit) { request.WaitForRoom = time.Minute }
}

// Submit returns once the job is on disk.
func (c *Client) Submit(ctx context.Context, job Spec, options ...SubmitOption) (Answer, error) {
	answers, _ := c.SubmitBatch(ctx, []Spec{job}, options...) // its error is in the answer too
	return only(answers, nil)
}

// SubmitBatch offers many jobs at the cost of few syncs, and answers each, in order.
// A job may name a later one in AfterKeys. One job's refusal is in its Answer.Err and
// does not stop the rest. The error is for a failure that does, and is then also
// in the answer of every job that it touched.
func (c *Client) SubmitBatch(ctx context.Context, jobs []Spec, options ...SubmitOption) ([]Answer, error) {
	if !anySpec(jobs, func(job *Spec) bool { return len(job.AfterKeys) > 0 }) {
		return c.submitInOrder(ctx, jobs, options)
	}
	order, cycles := protocol.ParentsFirst(jobs)
	ordered, answers := make([]Spec, len(order)), make([]Answer, len(jobs))
	for n, i := range order {
		ordered[n] = jobs[i]
	}
	got, err := c.submitInOrder(ctx, ordered, options)
	for n, i := range order {
		answers[i] = got[n]
	}
	for i, refusal := range cycles {
		answers[i] = Answer{Key: jobs[i].Key, Err: refusal}
	}
	return answers, err
}

// anySpec is slices.ContainsFunc without the copy of each Spec.
func anySpec(jobs []Spec, test func(*Spec) bool) bool {
	for i := range jobs {
		if test(&jobs[i]) {
			return true
		}
	}
	return false
}

func (c *Client) submitInOrder(ctx context.Context, jobs []Spec, options []SubmitOption) ([]Answer, error) {
	if anySpec(jobs, func(job *Spec) bool { return job.Key == "" }) {
		jobs = slices.Clone(jobs)
		for i := range jobs {
			if jobs[i].Key == "" {
				jobs[i].Key, jobs[i].LibraryKey = newKey(), true
			}
		}
	}
	answers := make([]Answer, len(jobs))
	var failure error
	for next := 0; next < len(jobs); {
		if answers[next].Err = jobs[next].CheckSize(); answers[next].Err != nil {
			next++
			continue
		}
		end := next + fitting(jobs[next:])
		answered, err := c.offer(ctx, jobs[next:end], answers[next:end:end], options)
		if err != nil {
			fail(answers[next:end], jobs[next:end], protocol.AsError(err, ErrUnavailable))
			fail(answers[end:], jobs[end:], protocol.Errorf(ErrUnavailable, "not sent, because an earlier part of the batch failed"))
			failure = answers[next].Err
			break
		}
		next += answered
	}
	for i := range answers {
		answers[i].Key, answers[i].Duplicate = jobs[i].Key, answers[i].Duplicate && !jobs[i].LibraryKey
	}
	return answers, failure
}

func fail(answers []Answer, jobs []Spec, failure *Error) {
	for i := range answers {
		own := *failure
		if own.Code == ErrOutcomeUnknown {
			own.Key = jobs[i].Key
		}
		answers[i] = Answer{Err: &own}
	}
}

// offer sends one request, and returns how many of the answers stand. When it waits for room,
// those are the ones before the first job that is still refused as full.
func (c *Client) offer(ctx context.Context, jobs []Spec, answers []Answer, options []SubmitOption) (answered int, err error) {
	exchange := &struct {
		protocol.Submit
		protocol.Answers
	}{protocol.Submit{Jobs: jobs}, protocol.Answers{Jobs: answers}}
	request, reply := &exchange.Submit, &exchange.Answers
	for _, option := range options {
		option(request)
	}
	if anySpec(jobs, func(job *Spec) bool { return job.Kind == protocol.KindCommand }) {
		if request.Environment, err = environment(anySpec(jobs, func(job *Spec) bool { return !job.CleanEnv })); err != nil {
			return 0, err
		}
	}
	again := request.WaitForRoom > 0 && !shortenWait(ctx, request)
	var firstSent time.Time
	r := c.resend(ctx, c.options.ResendFor, func(l *link) result {
		if firstSent.IsZero() {
			firstSent = time.Now()
		} else {
			request.ResentAfter = time.Since(firstSent)
		}
		return l.roundTrip(ctx, request, reply)
	})
	if err := r.explain(true); err != nil {
		return 0, err
	}
	if len(reply.Jobs) != len(jobs) { // otherwise they were decoded in place
		return 0, protocol.Errorf(ErrOutcomeUnknown, "the service gave %d answers for %d jobs", len(reply.Jobs), len(jobs))
	}
	for i := 0; again && i < len(answers); i++ {
		if answers[i].Err != nil && answers[i].Err.Code == ErrFull {
			_ = c.sleep(ctx, 20*time.Millisecond) // in case the service could not hold the request; the next try sees ctx
			return i, nil
		}
	}
	return len(jobs), nil
}

// shortenWait ends the last wait for room early enough to hear a definite "full", rather than
// leave the outcome unknown. It reports whether this wait is that one.
func shortenWait(ctx context.Context, request *protocol.Submit) bool {
	deadline, ok := ctx.Deadline()
	left := time.Until(deadline)
	if !ok || left >= 2*request.WaitForRoom {
		return false
	}
	request.WaitForRoom = max(left-min(left/4, 250*time.Millisecond), 1)
	return true
}

// fitting returns how many of jobs, at least the first, go in the next request.
func fitting(jobs []Spec) int {
	size := jobs[0].Size()
	for i := 1; i < len(jobs); i++ {
		if size += jobs[i].Size(); i == protocol.MaxBatch || size > frameBudget || jobs[i].CheckSize() != nil {
			return i
		}
	}
	return len(jobs)
}

var (
	keyPrefix = sync.OnceValue(func() string { return rand.Text()[:20] + "-" })
	keysMade  atomic.Uint64
)

func newKey() string { return keyPrefix() + strconv.FormatUint(keysMade.Add(1), 36) }

// Environment returns what a command submitted by this process inherits.
func Environment() (*protocol.Environment, error) { return environment(true) }

func environment(withVars bool) (*protocol.Environment, error) {
	// umask(2) can only read by writing, which would race with the program's other goroutines.
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return nil, fmt.Errorf("read the umask: %w", err)
	}
	env := new(protocol.Environment)
	_, line, _ := bytes.Cut(status, []byte("\nUmask:"))
	if _, err := fmt.Sscanf(string(line), "%o", &env.Umask); err != nil {
		return nil, fmt.Errorf("read the umask: %w", err)
	}
	if withVars {
		env.Vars = os.Environ()
	}
	return env, nil
}
