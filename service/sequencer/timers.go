package sequencer

import (
	"time"

	"github.com/stint/stint/projection"
)

const (
	// dueBudget bounds the due events in one commit, beyond one for each other event in it.
	// So a mass expiry or forgetting adds little to any request's wait, yet keeps pace with any load.
	dueBudget = 256
	// longestSleep is how soon a step of the wall clock, or the end of a suspend, is noticed.
	longestSleep = 5 * time.Second
)

// readClock sets the time of this step, and logs a step of the wall clock.
func (s *Sequencer) readClock() {
	elapsed, wall := s.options.Clock.Now()
	s.now = max(s.origin.Add(elapsed), s.state.Time, s.now)
	if step := s.state.LogTime(wall).Sub(s.now); step.Abs() > stepThreshold {
		s.emit(&projection.ClockStepped{Skew: s.state.Skew() + step, Step: step})
		if step < 0 {
			s.rewindSchedules()
		}
	}
}

func (s *Sequencer) applyDue() {
	for c := s.open; c.due < dueBudget+c.batch.Len()-c.due; {
		before := c.batch.Len()
		if event := decided(s.state.Due(s.now)); event != nil {
			s.emit(event)
		} else if s.stopping || !s.tickSchedule() {
			return
		}
		c.due += c.batch.Len() - before
	}
	s.open.overdue = true
}

// settle follows a step through: what it made due, whom it made room for, and what it let start.
func (s *Sequencer) settle() {
	s.applyDue()
	if s.admitWaiting() {
		s.applyDue()
	}
	s.dispatch()
	if s.stopping && s.state.Total().Phases[projection.Running] == 0 {
		s.markDrained()
	}
	next := min(s.parked.earliest(), s.nextSweep)
	if !s.stopping && !s.open.overdue {
		next = min(next, s.state.NextDue())
	}
	if next < s.wakeAt {
		s.wakeAt = min(max(next, s.now), s.now.Add(longestSleep))
		s.options.Clock.Alarm(s.wakeAt.Sub(s.now), s.ring)
	}
}

// clockTime is the time between steps.
func (s *Sequencer) clockTime() projection.Time {
	elapsed, _ := s.options.Clock.Now()
	return max(s.origin.Add(elapsed), s.now)
}

// excuseSlowSync renews every lease after a long sync. A heartbeat can wait for two
// in a row, one to be read and one to be answered, and be blamed for neither.
func (s *Sequencer) excuseSlowSync() {
	if now := s.clockTime(); now.Sub(s.takenAt) > s.options.Lease/6 {
		s.now = now
		s.renewAll()
	}
}

// ring is the alarm's step.
func (s *Sequencer) ring() {
	_ = s.step(func() { // a closed sequencer has no timers
		// If the service itself stood still, heartbeats are waiting unread, and no worker is to blame.
		// If its disk does, their answers are held back, and no worker sends the next.
		if s.wakeAt != projection.Never && s.now.Sub(s.wakeAt) > s.options.Lease/3 || s.takenAt != 0 && s.now.Sub(s.takenAt) > s.options.Lease/3 {
			s.renewAll()
		}
		s.wakeAt = projection.Never
		s.expireParked()
		if s.now >= s.nextSweep {
			s.sweep()
		}
	})
	s.Flush()
}
