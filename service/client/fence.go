package client

import (
	"context"
	"errors"
	"time"

	"github.com/stint/stint/service/protocol"
)

// A remote worker that hears nothing cannot tell a service that is down from one that is
// about to give its jobs to another worker. So it ends each idempotent attempt before the
// earliest moment at which its lease could end:
//
//	renewed             asked to stop    overdue    the lease ends, at the earliest
//	|------------------------|-------------|-----------|
//	0                       70%           85%        100%
//
// "Renewed" is when the last request that the service acknowledged for it was sent.
const (
	stopAtPercent    = 70
	overdueAtPercent = 85
	// fencedBeats is how many heartbeats such a worker sends in a lease. With fewer, much
	// of a lease could be gone before a cut even began.
	fencedBeats = 10
)

// ErrCutOff is why a handler's context ended, when a remote worker could not renew an idempotent attempt's lease.
var ErrCutOff = errors.New("it was cut off from the service, and its lease was about to end")

// fence is an attempt's lease, as far as the worker can be sure of it. session.mu guards it.
type fence struct {
	renewed time.Time
	lease   time.Duration
	timer   *time.Timer
	overdue context.Context
	expire  context.CancelFunc
}

func (s *Session) fenced() bool { return s.client.options.Remote && !s.options.AllowOverlap }

// fenceIn needs s.mu. The lease began no earlier than started.
func (s *Session) fenceIn(a *Attempt, started time.Time) {
	if a.Idempotent && s.fenced() {
		a.fence = &fence{renewed: started, lease: s.lease}
		a.fence.overdue, a.fence.expire = context.WithCancel(context.Background())
	}
}

// renewed takes in the answer to an Attach or Heartbeat that was sent then, and listed those attempts.
func (s *Session) renewed(listed []protocol.Held, sent time.Time, reply *protocol.Notices) (understood bool) {
	understood = s.obey(reply.Stop)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lease = reply.Lease
	for _, held := range listed {
		a := s.held[heldKey{held.ID, held.Attempt}]
		// Of an attempt that is stopping, the answer does not say whether it is still ours.
		if a != nil && a.fence != nil && a.stopped == nil && sent.After(a.fence.renewed) {
			a.fence.renewed, a.fence.lease = sent, reply.Lease
			if a.fence.timer != nil {
				a.checkFence()
			}
		}
	}
	return understood
}

// beatWithin is how long the service may hold a heartbeat. It needs s.mu.
func (s *Session) beatWithin() time.Duration {
	if s.fenced() {
		return s.lease / fencedBeats
	}
	return protocol.MaxWait
}

// checkFence does what is due, and sets the timer for what is next. It needs session.mu.
func (a *Attempt) checkFence() {
	f := a.fence
	until := func(percent int64) time.Duration {
		return time.Until(f.renewed.Add(time.Duration(int64(f.lease) / 100 * percent)))
	}
	next := until(stopAtPercent)
	if next <= 0 {
		a.stop(ErrCutOff)
		if next = until(overdueAtPercent); next <= 0 {
			f.expire()
			return
		}
	}
	if f.timer != nil {
		f.timer.Reset(next)
		return
	}
	f.timer = time.AfterFunc(next, func() {
		a.session.mu.Lock()
		defer a.session.mu.Unlock()
		if f.timer != nil {
			a.checkFence()
		}
	})
}

func (a *Attempt) liftFence() {
	a.session.mu.Lock()
	defer a.session.mu.Unlock()
	if timer := a.fence.timer; timer != nil {
		timer.Stop()
		a.fence.timer = nil
	}
}

// Overdue ends when an attempt that was cut off has had all the time it can have to stop, and
// another may be about to start. A handler that runs processes kills them then.
func (a *Attempt) Overdue() context.Context {
	if a.fence == nil {
		return context.Background()
	}
	return a.fence.overdue
}
