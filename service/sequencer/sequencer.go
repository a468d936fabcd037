// Package sequencer is the one writer: it puts requests in order, lets the state
// machine decide them, commits the events in groups, and only then lets answers out.
//
// It has no goroutine of its own. A request is decided under one lock by the goroutine
// that brought it, and Flush commits on the caller's goroutine when no commit is under
// way. So a lone request pays one sync and no hand-off, and while one commit is being
// synced the next one fills.
package sequencer

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/metrics"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// Log is all that the sequencer knows of storage.
type Log interface {
	// Commit returns when the batch is durable. It is never called again after an error.
	Commit(*eventlog.Batch) error
	// Bodies returns a new reader of committed events.
	Bodies() query.Bodies
	// Forgot is told of jobs whose forgetting is durable.
	Forgot(ids []uint64)
}

// Options configures a Sequencer. The functions may be nil.
type Options struct {
	Limits projection.Limits
	Lease  time.Duration
	// Slots bounds the attempts on the service's own runners.
	Slots int
	// MaxOutput bounds the output of one attempt.
	MaxOutput int64
	// Identity is the service's own user's.
	Identity string
	Logger   zerolog.Logger
	// IsAdmin says who is an administrator, for what a schedule does in its owner's absence.
	IsAdmin func(identity string) bool
	// CheckCommand refuses a command that cannot be run for this owner, as it asks.
	CheckCommand func(owner string, spec *protocol.Spec) *protocol.Error
	// CheckDisk refuses so many more bytes when the disk is nearly full. It must be quick.
	CheckDisk func(bytes int) *protocol.Error
	// NeedRunner is told, under the lock, of each accepted job of a built-in kind. It must not block.
	NeedRunner func(owner, kind string)

	// Clock, Jitter and Go default to the real ones. A simulation replaces them.
	Clock  Clock
	Jitter func() float64
	Go     func(func())
}

// Sequencer owns the state. Its methods are safe for any goroutine.
type Sequencer struct {
	options Options
	log     Log
	bodies  sync.Pool // of query.Bodies
	failed  chan error

	mu      sync.Mutex
	state   *projection.State
	encoder projection.Encoder
	// now is the time of the step in progress.
	now      projection.Time
	origin   projection.Time // log time when the clock's elapsed time was 0
	started  projection.Time
	wakeAt   projection.Time // what the clock's alarm is set for
	stopping bool
	drained  chan struct{} // closed when stopping with no attempt running
	// closed, once set, answers every request.
	closed *protocol.Error

	committer
	sessions
	dispatcher
	watchers
	parked      parking
	roomWaiters map[roomLine][]*submission // first come first
	roomTurns   uint64
	// roomMade means that something has happened that may let a waiting submission in.
	roomMade     bool
	reporting    projection.Ended // reused for each report
	environments map[environmentKey]storedEnvironment
	calendars    calendars

	// Outcomes may be read only inside Inspect.
	Outcomes metrics.Owners
}

// New takes over a recovered state. Nothing happens until Start.
func New(state *projection.State, log Log, options Options) *Sequencer {
	if options.Clock == nil {
		options.Clock = NewSystemClock()
	}
	if options.Jitter == nil {
		options.Jitter = rand.Float64
	}
	if options.Go == nil {
		options.Go = func(work func()) { go work() }
	}
	state.Serve(options.Limits)
	s := &Sequencer{
		options: options, log: log, state: state, failed: make(chan error, 1), wakeAt: projection.Never,
		drained: make(chan struct{}), roomWaiters: map[roomLine][]*submission{}, calendars: calendars{},
		environments: map[environmentKey]storedEnvironment{},
	}
	s.bodies.New = func() any { return log.Bodies() }
	s.committer.init(&s.mu)
	s.sessions.init()
	s.dispatcher.init()
	s.watchers.init()
	return s
}

// Start logs that the service is up, gives running attempts fresh leases, and begins timers
// and dispatch. It returns once that is durable.
func (s *Sequencer) Start(build string, pid int, paused bool) error {
	// The time spent down can be known only from the wall clock, and never counts backwards.
	elapsed, wall := s.options.Clock.Now()
	s.origin = max(s.state.Time, s.state.LogTime(wall)).Add(-elapsed)
	return s.await(func() {
		s.started = s.now
		s.emit(&projection.ServiceStarted{Build: build, Pid: pid, Paused: paused, Crashed: s.state.Up})
		s.recoverSessions()
		s.state.Backlogs(s.needRunner)
	})
}

// Failed yields the error that ended the sequencer's work. Every waiting request has had its answer by then.
func (s *Sequencer) Failed() <-chan error { return s.failed }

// step runs work under the lock at one instant, with all that is due done before and after it.
// It returns the refusal of a sequencer that has closed. What work adds leaves at the next Flush.
func (s *Sequencer) step(work func()) *protocol.Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaitRoomInCommit()
	if s.closed != nil {
		return s.closed
	}
	s.readClock()
	if s.now >= s.wakeAt {
		s.applyDue()
	}
	if work(); s.closed == nil {
		s.settle()
	}
	return nil
}

// await is step for callers inside the service: it returns once all that work saw is durable.
func (s *Sequencer) await(work func()) error {
	done := make(Waiter, 1)
	if refusal := s.step(func() {
		work()
		s.answer(Call{Peer: &Peer{Sink: done}}, &protocol.Done{})
	}); refusal != nil {
		return refusal
	}
	s.Flush()
	if refusal, failed := (<-done).(*protocol.Error); failed {
		return refusal
	}
	return nil
}

// Inspect calls look with the live state, and returns once that state is durable. look must
// be quick, and must keep nothing but copies, such as a frozen state.
func (s *Sequencer) Inspect(look func(*projection.State)) error {
	return s.await(func() { look(s.state) })
}

// Freeze returns a copy of the state that never changes, once it is durable.
func (s *Sequencer) Freeze() (frozen *projection.State, err error) {
	err = s.await(func() { frozen = s.state.Freeze() })
	return frozen, err
}

// emit applies an event and adds it to the open commit.
func (s *Sequencer) emit(body projection.Body) {
	event := projection.Event{Seq: s.state.Seq + 1, Time: s.now, Body: body}
	if err := s.state.Apply(event); err != nil {
		panic(fmt.Sprintf("sequencer: the state machine refuses its own decision %+v: %v", event.Link(), err))
	}
	s.open.batch.Append(s.encoder.Encode(event))
	s.observe(event)
}

// decided is for a Decide that can fail only if the sequencer broke an invariant, such as time's order.
func decided[E any](event E, err error) E {
	if err != nil {
		panic(fmt.Sprintf("sequencer: %v", err))
	}
	return event
}

// observe keeps leases, waiters and the service's log in step with an event.
func (s *Sequencer) observe(event projection.Event) {
	s.wakeFollowers()
	switch body := event.Body.(type) {
	case *projection.Submitted:
		s.needRunner(body.Class.Owner, body.Class.Kind)
		s.Outcomes.Accepted(body.Class.Owner)
		s.note(event, body.ID, body.Class.Queue, body.Class.Kind, 0, projection.Accepted)
	case *projection.Forgotten:
		s.open.forgotten, s.roomMade = append(s.open.forgotten, body.ID), true
	case *projection.QueueSet:
		s.roomMade = true
	default:
		if job, ok := s.state.Job(event.Link().ID); ok {
			s.track(&job)
			s.Outcomes.Changed(event, &job)
			s.wakeWatchers(&job)
			if job.Phase == projection.Accepted {
				s.needRunner(job.Owner, job.Kind)
			}
			s.note(event, job.ID, job.Queue, job.Kind, job.Attempt, job.Phase)
		}
	}
}

// Handle decides a request. Its answer goes to the peer's Sink after a later Flush.
// It keeps nothing of a Submit or a Work, nor any request's bytes. It reports false for a request that is not the sequencer's.
func (s *Sequencer) Handle(call Call, request protocol.Request) bool {
	var work func()
	var refusal *protocol.Error
	switch r := request.(type) {
	case *protocol.Submit:
		k, _ := checkers.Get().(*checker)
		defer checkers.Put(k)
		submission := s.prepare(k, call, r)
		work = func() { s.submit(submission) }
	case *protocol.Work:
		refusal, work = checkWork(r), func() { s.work(call, r) }
	case *protocol.Attach:
		refusal, work = checkAttach(r), func() { s.attach(call, r) }
	case *protocol.Heartbeat:
		refusal, work = checkName("worker instance", r.Instance), func() { s.heartbeat(call, r) }
	case *protocol.SetProgress:
		refusal, work = checkProgress(r), func() { s.setProgress(call, r) }
	case *protocol.Wait:
		work = func() { s.wait(call, r) }
	case *protocol.Cancel:
		work = func() { s.cancel(call, r) }
	case *protocol.Retry:
		work = func() { s.retry(call, r) }
	case *protocol.Resolve:
		refusal, work = checkResolve(r), func() { s.resolve(call, r) }
	case *protocol.SetQueue:
		refusal, work = checkSetQueue(r), func() { s.setQueue(call, r) }
	case *protocol.ChangeSchedule:
		work = func() { s.changeSchedule(call, r) }
	default:
		return false
	}
	if refusal == nil {
		refusal = s.step(work)
	}
	if refusal != nil {
		call.send(refusal)
		call.Peer.Sink.Flush()
	}
	return true
}

var errStopping = protocol.Errorf(protocol.Stopping, "the service is stopping and takes no new jobs")

// refuseNewJobs returns why no job of so many bytes is taken now, or nil.
func (s *Sequencer) refuseNewJobs(bytes int) *protocol.Error {
	switch {
	case s.stopping:
		return errStopping
	case s.options.CheckDisk == nil:
		return nil
	}
	return s.options.CheckDisk(bytes)
}
