package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/sequencer"
)

// service is one run of the sequencer. It is that sequencer's Clock, and the Sink of all its peers.
type service struct {
	w         *world
	sequencer *sequencer.Sequencer
	// live is the sequencer's own state, which is safe to read since there is one goroutine.
	live *projection.State
	// booted is the world's time at the start, and origin the log time of the world's time 0.
	booted time.Duration
	origin projection.Time

	up, stopping, crashed, commitFailed bool
	// tasks counts the sequencer's goroutines that have yet to run.
	tasks int
	// alarm is when the alarm is due, while alarmSet.
	alarm    time.Duration
	alarmSet bool
	alarms   int
	// unanswered has the calls by their id, which is their place in the history.
	unanswered map[uint64]*exchange
}

// exchange is a call that the service has read.
type exchange struct {
	peer    *sequencer.Peer
	request protocol.Request
	reply   func(protocol.Message)
}

func (w *world) boot() {
	s := &service{w: w, live: w.disk.recover(), booted: w.now, unanswered: map[uint64]*exchange{}}
	w.service = s
	s.sequencer = sequencer.New(s.live, w.disk, sequencer.Options{
		Limits: w.limits, Lease: lease, Slots: w.slots, Identity: admin, Logger: zerolog.Nop(),
		IsAdmin: func(identity string) bool { return identity == admin },
		Clock:   s, Jitter: w.Float64, Go: s.spawn,
	})
	if err := s.sequencer.Start("sim", 1, w.fails(0.03)); !s.crashed {
		w.must(err)
		s.up = true
	}
}

// Now implements sequencer.Clock.
func (s *service) Now() (time.Duration, time.Time) { return s.w.now - s.booted, s.w.wall() }

// Alarm implements sequencer.Clock. Like a real one, it rings a little late.
func (s *service) Alarm(d time.Duration, ring func()) {
	s.alarms++
	s.alarm, s.alarmSet = s.w.now+d, true
	this := s.alarms
	s.w.after(d+s.w.sometimes(0.5, 2*time.Millisecond), func() {
		if s.alarms == this {
			s.alarmSet = false
			ring()
		}
	})
}

func (s *service) spawn(work func()) {
	s.tasks++
	s.w.after(s.w.upTo(time.Millisecond), func() {
		work()
		s.tasks--
	})
}

// idle reports whether no commit is under way, so that a method that waits for one can lead it.
func (s *service) idle() bool { return s.tasks == 0 && !s.w.disk.syncing }

func (s *service) whenIdle(action func()) {
	if s.idle() {
		action()
	} else {
		s.w.after(10*time.Millisecond, func() { s.whenIdle(action) })
	}
}

// serve is the server's part: it hands a request to the sequencer, and commits now or after a few more.
func (s *service) serve(e *exchange) {
	w := s.w
	id := uint64(len(w.history.Calls))
	w.history.Calls = append(w.history.Calls, oracle.Call{Request: e.request, After: w.disk.seq()})
	s.unanswered[id] = e
	if add, ok := e.request.(*protocol.AddSchedule); ok {
		s.whenIdle(func() {
			if _, err := s.sequencer.AddSchedule(e.peer.Actor, add); err != nil {
				s.Send(add.Op(), id, query.Named(err))
			} else {
				s.Send(add.Op(), id, &protocol.Schedule{Name: add.Name})
			}
		})
		return
	}
	if !s.sequencer.Handle(sequencer.Call{Peer: e.peer, Op: e.request.Op(), ID: id}, e.request) {
		w.failf("the sequencer does not take a %T", e.request)
	}
	if w.chance(0.8) {
		s.sequencer.Flush()
	} else {
		s.spawn(s.sequencer.Flush)
	}
}

// Send implements sequencer.Sink.
func (s *service) Send(op protocol.Op, id uint64, answer protocol.Message) {
	w, e := s.w, s.unanswered[id]
	if e == nil || e.request.Op() != op {
		w.failf("a %T is answered twice, or as another kind", w.history.Calls[id].Request)
	}
	delete(s.unanswered, id)
	call := &w.history.Calls[id]
	call.By = w.disk.seq()
	if refusal, refused := answer.(*protocol.Error); refused {
		call.Err = refusal
		w.Seen[string(refusal.Code)]++
	} else {
		call.Reply = answer
	}
	switch reply := answer.(type) {
	case *protocol.Answers:
		w.countRefusals(reply.Jobs)
	case *protocol.Assigned:
		w.countRefusals(reply.Reports)
		w.unveil(e.peer.Identity, reply.Reports)
	}
	if !s.crashed {
		e.reply(answer)
	}
}

// Flush implements sequencer.Sink.
func (*service) Flush() {}

// Throttle implements sequencer.Sink.
func (*service) Throttle(work func()) { work() }

func (w *world) countRefusals(answers []protocol.Answer) {
	for _, answer := range answers {
		if answer.Err != nil {
			w.Seen[string(answer.Err.Code)]++
		}
	}
}

// unveil is for the oracle, which takes it that callers see every job. To a worker
// whose grant was revoked, a stale attempt is not_found.
func (w *world) unveil(identity string, reports []protocol.Answer) {
	for i := range reports {
		if identity == contractor && reports[i].Err != nil && reports[i].Err.Code == protocol.NotFound {
			reports[i].Err = protocol.Errorf(protocol.Stale, "%s", reports[i].Err.Message)
		}
	}
}

// crash ends the service at once. Its answers from here on reach nobody, but must still be given.
func (s *service) crash() {
	if s.crashed || !s.up && !s.w.disk.syncing {
		return
	}
	s.crashed = true
	s.sequencer.Fail(errCrashed)
	s.down()
}

func (s *service) beginStop() {
	s.whenIdle(func() {
		if !s.up || s.stopping {
			return
		}
		s.stopping = true
		var cancelBy *projection.Actor
		if s.w.chance(0.1) {
			cancelBy = &projection.Actor{Identity: admin, Admin: true}
			s.w.history.Calls = append(s.w.history.Calls, oracle.Call{Request: &protocol.Stop{Cancel: true}})
		}
		if err := s.sequencer.BeginStop(cancelBy); !s.crashed {
			s.w.must(err)
		}
		s.w.after(s.w.upTo(lease), func() { s.whenIdle(s.stop) })
	})
}

func (s *service) stop() {
	if !s.up {
		return
	}
	if err := s.sequencer.Stop(); !s.crashed {
		s.w.must(err)
		s.crashed = true // nothing more can happen to it
		s.down()
	}
}

// down breaks every connection, and plans the next start.
func (s *service) down() {
	w := s.w
	s.up = false
	for _, o := range w.owners {
		o.link.hangUp()
	}
	for _, k := range w.workers {
		k.link.hangUp()
	}
	w.after(20*time.Millisecond+w.upTo(pick(w.dice, lease/10, 3*lease)), func() {
		s.whenIdle(func() {
			s.checkAllAnswered()
			w.boot()
		})
	})
}

func (s *service) checkAllAnswered() {
	for _, id := range slices.Sorted(maps.Keys(s.unanswered)) {
		// One of these may still be waiting for its turn to be refused.
		if request := s.unanswered[id].request; request.Op() != protocol.OpAddSchedule {
			s.w.failf("the service has ended, and never answered %T%+v", request, request)
		}
	}
}
