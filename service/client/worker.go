package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stint/stint/service/protocol"
)

// exchangers is how many report-and-claim requests a worker keeps in flight: with two,
// one fills while the other is being synced.
const exchangers = 2

// WorkerOptions configures a Worker.
type WorkerOptions struct {
	SessionOptions
	// Concurrency bounds the handlers that run at once. The default is 1.
	Concurrency int
	// Linger is how long Run, on its way out, waits for a service that is down, in order
	// to hand back a job that may have been started for it. The default is 2 seconds.
	Linger time.Duration
}

// Worker claims jobs and runs a handler for each.
type Worker struct {
	client   *Client
	options  WorkerOptions
	handlers map[string]Handler
}

// NewWorker returns a worker with no handlers yet.
func (c *Client) NewWorker(options WorkerOptions) *Worker {
	options.Concurrency = min(max(options.Concurrency, 1), protocol.MaxHeld)
	options.Linger = cmp.Or(options.Linger, 2*time.Second)
	return &Worker{client: c, options: options, handlers: map[string]Handler{}}
}

// Handle sets the handler of a kind. Call it before Run.
func (w *Worker) Handle(kind string, handler Handler) { w.handlers[kind] = handler }

// Run works until ctx ends, riding out restarts of the service. It then claims no more,
// lets running handlers finish undisturbed, reports them and returns nil. It returns an
// error if the service refuses the worker, or ErrClosed if the Client is closed.
func (w *Worker) Run(ctx context.Context) error {
	if !w.client.join() {
		return ErrClosed
	}
	defer w.client.joined.Done()
	options := w.options.SessionOptions
	options.Kinds = slices.Sorted(maps.Keys(w.handlers))
	session, err := w.client.NewSession(options)
	if err != nil {
		return err
	}
	r := &shift{Worker: w, session: session, free: make(chan struct{}, w.options.Concurrency), ended: make(chan Report, w.options.Concurrency)}
	r.release(w.options.Concurrency)
	r.claiming, r.stop = context.WithCancelCause(ctx)
	defer context.AfterFunc(w.client.alive, func() { r.stop(ErrClosed) })()

	var reporters sync.WaitGroup
	for range exchangers {
		reporters.Go(r.report)
	}
	r.claim()
	r.unreported.Wait()
	close(r.ended)
	reporters.Wait()

	lingering, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.options.Linger)
	defer cancel()
	_ = session.Close(lingering) // if this fails, the lease settles it
	if w.client.alive.Err() != nil {
		r.lastWords(lingering)
		return ErrClosed
	}
	if refusal := context.Cause(r.claiming); !errors.Is(refusal, context.Cause(ctx)) {
		return refusal
	}
	return nil
}

// shift is one Run. Each unit of concurrency is in free, reserved by a claim, or with an attempt until it is reported.
type shift struct {
	*Worker
	session    *Session
	claiming   context.Context
	stop       context.CancelCauseFunc
	free       chan struct{}
	ended      chan Report
	unreported sync.WaitGroup

	mu       sync.Mutex
	stranded []Report // what Close kept from being sent
}

func (r *shift) release(units int) {
	for range units {
		r.free <- struct{}{}
	}
}

// claim waits for jobs on behalf of all idle units.
func (r *shift) claim() {
	for {
		select {
		case <-r.free:
		case <-r.claiming.Done():
			return
		}
		units := 1 + len(r.free) // nobody else takes from free
		for range units - 1 {
			<-r.free
		}
		got, err := r.session.Claim(r.claiming, units, time.Minute)
		r.start(got.Attempts, units)
		if err != nil {
			r.stop(err)
			return
		}
		if got.Idle == protocol.IdleStopped {
			_ = r.client.sleep(r.claiming, 100*time.Millisecond) // a stopping service answers at once
		}
	}
}

func (r *shift) start(attempts []*Attempt, units int) {
	r.unreported.Add(len(attempts))
	for _, a := range attempts {
		go func() {
			if r.claiming.Err() != nil {
				r.ended <- a.Ended(protocol.OutcomeReleased, "")
				return
			}
			r.ended <- a.Run(r.handlers[a.Kind])
		}()
	}
	r.release(units - len(attempts))
}

// report sends whatever has ended, and claims as many jobs in the same request.
func (r *shift) report() {
	var reports []Report
	for first := range r.ended {
		reports = r.gather(append(reports[:0], first))
		wanted := len(reports)
		if r.claiming.Err() != nil {
			wanted = 0
		}
		got, err := r.session.ReportAndClaim(r.session.alive, reports, wanted)
		if err != nil {
			r.stop(err)
			r.mu.Lock()
			r.stranded = append(r.stranded, reports...)
			r.mu.Unlock()
		}
		r.session.drop(reports)
		r.start(got.Attempts, len(reports))
		r.unreported.Add(-len(reports))
	}
}

// gather adds the reports that are already waiting, as far as they fit a request.
func (r *shift) gather(reports []Report) []Report {
	for size := 0; size < frameBudget && len(reports) < protocol.MaxBatch; {
		select {
		case next, open := <-r.ended:
			if !open {
				return reports
			}
			reports, size = append(reports, next), size+len(next.Result)+len(next.Reason)
		default:
			return reports
		}
	}
	return reports
}

// drop gives up attempts for good, so that one whose report was refused is lost rather than held for ever.
func (s *Session) drop(reports []Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range reports {
		delete(s.held, heldKey{reports[i].ID, reports[i].Attempt})
	}
}

// lastWords reports what ended during Close, on a connection of its own, so that work
// which was done is not left unknown. If that fails, the leases settle it.
func (r *shift) lastWords(ctx context.Context) {
	if len(r.stranded) == 0 {
		return
	}
	c, err := Dial(ctx, r.client.options)
	if err != nil {
		return
	}
	defer c.Close()
	for reports := range slices.Chunk(r.stranded, frameBudget/protocol.MaxPayload) {
		if c.call(ctx, 0, &protocol.Work{Instance: r.session.instance, Reports: reports}, &protocol.Assigned{}) != nil {
			return
		}
	}
}
