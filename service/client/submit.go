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
	answers := make([]Answer, len(jobs))
	order, cycles := protocol.ParentsFirst(jobs)
	for i, refusal := range cycles {
		answers[i] = Answer{Key: jobs[i].Key, Err: refusal}
	}
	sending := make([]Spec, 0, len(order))
	positions := order[:0]
	for _, i := range order {
		job := jobs[i]
		if job.Key == "" {
			job.Key, job.LibraryKey = newKey(), true
		}
		answers[i].Key = job.Key
		if answers[i].Err = job.CheckSize(); answers[i].Err == nil {
			sending, positions = append(sending, job), append(positions, i)
		}
	}
	for len(sending) > 0 {
		request := protocol.Submit{Jobs: sending[:fitting(sending)]}
		for _, option := range options {
			option(&request)
		}
		got, err := c.offer(ctx, &request)
		if err != nil {
			for n, i := range positions {
				failure := *protocol.AsError(err, ErrUnavailable)
				if n >= len(request.Jobs) {
					failure = Error{Code: ErrUnavailable, Message: "not sent, because an earlier part of the batch failed"}
				}
				if failure.Code == ErrOutcomeUnknown {
					failure.Key = answers[i].Key
				}
				answers[i].Err = &failure
			}
			return answers, answers[positions[0]].Err
		}
		for n, answer := range got {
			answer.Key = sending[n].Key
			answer.Duplicate = answer.Duplicate && !sending[n].LibraryKey
			answers[positions[n]] = answer
		}
		sending, positions = sending[len(got):], positions[len(got):]
	}
	return answers, nil
}

// offer sends one request. When it waits for room, it answers only the jobs before
// the first that is still refused as full, and the caller offers the rest again.
func (c *Client) offer(ctx context.Context, request *protocol.Submit) ([]Answer, error) {
	if slices.ContainsFunc(request.Jobs, func(job Spec) bool { return job.Kind == protocol.KindCommand }) {
		var err error
		inherit := slices.ContainsFunc(request.Jobs, func(job Spec) bool { return !job.CleanEnv })
		if request.Environment, err = environment(inherit); err != nil {
			return nil, err
		}
	}
	again := request.WaitForRoom > 0
	if deadline, ok := ctx.Deadline(); ok && again && time.Until(deadline) < 2*request.WaitForRoom {
		// End early enough to hear a definite "full" rather than leave the outcome unknown.
		left := time.Until(deadline)
		request.WaitForRoom, again = max(left-min(left/4, 250*time.Millisecond), 1), false
		request.WaitForRoom = min(request.WaitForRoom, protocol.MaxWait)
	}
	var reply protocol.Answers
	var firstSent time.Time
	r := c.resend(ctx, c.options.ResendFor, func(l *link) result {
		if firstSent.IsZero() {
			firstSent = time.Now()
		} else {
			request.ResentAfter = time.Since(firstSent)
		}
		return l.roundTrip(ctx, request, &reply)
	})
	if err := r.explain(true); err != nil {
		return nil, err
	}
	if len(reply.Jobs) != len(request.Jobs) {
		return nil, protocol.Errorf(ErrOutcomeUnknown, "the service gave %d answers for %d jobs", len(reply.Jobs), len(request.Jobs))
	}
	if full := slices.IndexFunc(reply.Jobs, func(a Answer) bool { return a.Err != nil && a.Err.Code == ErrFull }); again && full >= 0 {
		_ = c.sleep(ctx, 20*time.Millisecond) // in case the service could not hold the request; the next try sees ctx
		return reply.Jobs[:full], nil
	}
	return reply.Jobs, nil
}

// fitting returns how many of jobs go in the next request: at least one.
func fitting(jobs []Spec) int {
	size := 0
	for i := range jobs {
		if size += jobs[i].Size(); i == protocol.MaxBatch || i > 0 && size > frameBudget {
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
