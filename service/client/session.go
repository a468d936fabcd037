package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/stint/stint/service/protocol"
)

// SessionOptions says what a worker takes.
type SessionOptions struct {
	// Kinds lists the kinds to claim. A Worker takes them from its handlers.
	Kinds []string
	// Queues lists the queues to claim from. The default is all of them.
	Queues []string
	// Name appears in each job's history. The default is "host:pid".
	Name string
	// Runner is for the runner that a service starts: its attempts take the service's slots.
	Runner bool
	// AllowOverlap lets a remote worker's idempotent attempts go on while it is cut off from the
	// service, which may start them again elsewhere. By default they are stopped: see ErrCutOff.
	AllowOverlap bool
	// OnDisconnect, if set, is called each time the service goes out of reach.
	OnDisconnect func(error)
}

// Session is one worker instance, for programs that drive claims and reports
// themselves; most want a Worker. It keeps the leases of what it holds, and
// settles with the service after every lost reply. It is safe for many goroutines.
type Session struct {
	client   *Client
	options  SessionOptions
	instance string
	alive    context.Context
	close    context.CancelCauseFunc
	finished chan struct{} // closed when the heartbeats have ended
	settling chan struct{} // a lock around Attach

	mu   sync.Mutex
	held map[heldKey]*Attempt
	// epoch rises at the moment that held is listed for an Attach. Jobs claimed in an
	// earlier epoch and not yet in held are released by that Attach, so they must be dropped.
	epoch uint64
	// attached is the connection on which the current epoch was settled, if any.
	attached *link
	// unsure means that the service may have started attempts that never reached us.
	unsure    bool
	interrupt context.CancelFunc // ends the waiting heartbeat
	lease     time.Duration      // as the service last gave it
}

type heldKey struct {
	id      uint64
	attempt uint32
}

// NewSession makes a worker instance.
func (c *Client) NewSession(options SessionOptions) (*Session, error) {
	if len(options.Kinds) == 0 {
		return nil, protocol.Errorf(ErrInvalid, "a worker needs at least one kind")
	}
	host, _ := os.Hostname() // the pid alone is still a name
	options.Name = cmp.Or(options.Name, fmt.Sprintf("%s:%d", host, os.Getpid()))
	if !c.join() {
		return nil, ErrClosed
	}
	s := &Session{
		client: c, options: options, instance: rand.Text()[:16], held: map[heldKey]*Attempt{},
		finished: make(chan struct{}), settling: make(chan struct{}, 1), interrupt: func() {},
	}
	s.alive, s.close = context.WithCancelCause(c.alive)
	go func() {
		defer c.joined.Done()
		defer close(s.finished)
		s.beat()
	}()
	return s, nil
}

// Close hands back any attempt that was started for this session but never reached it,
// trying until ctx ends, and stops the heartbeats. Attempts that were claimed and not
// reported are lost when their leases end.
func (s *Session) Close(ctx context.Context) error {
	s.mu.Lock()
	unsure := s.unsure
	s.mu.Unlock()
	var err error
	if unsure {
		err = s.client.resend(ctx, forever, func(l *link) result {
			_, r := s.settle(ctx, l)
			return r
		}).explain(false)
	}
	s.close(ErrClosed)
	<-s.finished
	return err
}

// Exchanged is the answer to reports and a claim.
type Exchanged struct {
	// Reports answers each report, in order.
	Reports []Answer
	// Attempts must each be reported. Until then the session renews their leases.
	Attempts []*Attempt
	// Idle says why a claim got nothing.
	Idle protocol.Idle
}

// Claim takes up to limit jobs, waiting up to within for the first.
func (s *Session) Claim(ctx context.Context, limit int, within time.Duration) (Exchanged, error) {
	return s.exchange(ctx, &protocol.Work{Max: limit, Within: within})
}

// ReportAndClaim says how attempts ended and takes up to limit new jobs, in one
// request and one sync. It does not wait for jobs. It tries until ctx ends.
func (s *Session) ReportAndClaim(ctx context.Context, reports []Report, limit int) (Exchanged, error) {
	return s.exchange(ctx, &protocol.Work{Reports: reports, Max: limit})
}

func (s *Session) exchange(ctx context.Context, request *protocol.Work) (Exchanged, error) {
	if s.alive.Err() != nil {
		return Exchanged{}, ErrClosed
	}
	request.Instance, request.Max = s.instance, min(request.Max, protocol.MaxBatch)
	if request.Max > 0 {
		request.Kinds, request.Queues = s.options.Kinds, s.options.Queues
	}
	var reply protocol.Assigned
	var sent time.Time
	r := s.client.resend(ctx, forever, func(l *link) (r result) {
		if request.Epoch, r = s.settle(ctx, l); r.err != nil {
			return result{err: r.err}
		}
		if s.fenced() {
			sent = time.Now()
		}
		r = l.roundTrip(ctx, request, &reply)
		if r.unsure && request.Max > 0 {
			s.doubt()
		}
		return r
	})
	if r.err != nil {
		return Exchanged{}, r.explain(len(request.Reports) > 0)
	}

	got := Exchanged{Reports: reply.Reports, Idle: reply.Idle}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, answer := range reply.Reports {
		// After a malformed report the attempt is still ours, and can be reported properly.
		if answer.Err == nil || !errors.Is(answer.Err, ErrInvalid) && !errors.Is(answer.Err, ErrTooLarge) {
			delete(s.held, heldKey{request.Reports[i].ID, request.Reports[i].Attempt})
		}
	}
	if len(reply.Jobs) > 0 && request.Epoch != s.epoch {
		got.Idle = protocol.IdleWaiting
		return got, nil
	}
	attempts, now := make([]Attempt, len(reply.Jobs)), time.Now()
	got.Attempts = make([]*Attempt, len(attempts))
	for i := range attempts {
		a := &attempts[i]
		a.Assignment, a.session, a.received = reply.Jobs[i], s, now
		s.held[heldKey{a.ID, a.Attempt}], got.Attempts[i] = a, a
		s.fenceIn(a, sent.Add(reply.Waited))
	}
	return got, nil
}

// doubt notes that a claim went unanswered, and has the heartbeat loop settle that at once.
func (s *Session) doubt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attached, s.unsure = nil, true
	s.interrupt()
}
