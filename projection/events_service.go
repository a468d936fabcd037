package projection

import (
	"slices"
	"time"

	"github.com/stint/stint/projection/codec"
)

// ServiceStarted is the first event of each run of the service.
type ServiceStarted struct {
	Build string
	Pid   int
	// Paused holds every queue until it is resumed.
	Paused bool
	// Crashed means that the run before did not stop cleanly.
	Crashed bool
}

// Fields implements codec.Record.
func (e *ServiceStarted) Fields(c *codec.Coder) {
	codec.String(c, &e.Build)
	codec.Int(c, &e.Pid)
	codec.Bool(c, &e.Paused)
	codec.Bool(c, &e.Crashed)
}

// Type implements Body.
func (*ServiceStarted) Type() Type { return TypeServiceStarted }

func (e *ServiceStarted) apply(s *State, seq uint64, now Time) error {
	s.noteStart(e, seq, now)
	s.Up, s.Paused = true, e.Paused
	s.interests.Clear()
	for _, queue := range s.queues {
		queue.Released = false
	}
	return nil
}

// ServiceStopped is the last event of a run that stopped cleanly.
type ServiceStopped struct{}

// Fields implements codec.Record.
func (*ServiceStopped) Fields(*codec.Coder) {}

// Type implements Body.
func (*ServiceStopped) Type() Type { return TypeServiceStopped }

func (*ServiceStopped) apply(s *State, _ uint64, _ Time) error {
	s.Up = false
	return nil
}

// ClockStepped records that the wall clock is now Skew ahead of log time.
type ClockStepped struct {
	Skew time.Duration
	// Step is how far it jumped.
	Step time.Duration
}

// Fields implements codec.Record.
func (e *ClockStepped) Fields(c *codec.Coder) {
	codec.Int(c, &e.Skew)
	codec.Int(c, &e.Step)
}

// Type implements Body.
func (*ClockStepped) Type() Type { return TypeClockStepped }

func (e *ClockStepped) apply(s *State, _ uint64, now Time) error {
	kept := s.clocks[max(len(s.clocks)+1-maxClockSteps, 0):]
	s.clocks = append(slices.Clip(kept), ClockStep{At: now, Skew: e.Skew})
	if s.index != nil {
		s.index.timeSchedules()
	}
	return nil
}

// QueueSet replaces a queue's settings.
type QueueSet struct {
	Queue    string
	Settings QueueSettings
	// Release lifts the pause that the service started with, for this queue.
	Release bool
	By      string
}

// Fields implements codec.Record.
func (e *QueueSet) Fields(c *codec.Coder) {
	codec.Name(c, &e.Queue)
	c.Record(&e.Settings)
	codec.Bool(c, &e.Release)
	codec.Name(c, &e.By)
}

// Type implements Body.
func (*QueueSet) Type() Type { return TypeQueueSet }

func (e *QueueSet) apply(s *State, _ uint64, now Time) error {
	queue := s.queue(e.Queue)
	s.past.noteQueue(now, queue)
	if e.Settings.Rate != queue.Rate || e.Settings.RatePer != queue.RatePer {
		queue.Paced = 0
	}
	grantsBefore := queue.Grants
	queue.QueueSettings, queue.Released = e.Settings, queue.Released || e.Release
	queue.Grants = slices.Clone(e.Settings.Grants)
	if s.index != nil {
		s.index.regrant(grantsBefore, queue.Grants)
		s.index.offerQueue(queue)
	}
	return nil
}

// WorkersChanged records that the first worker with an interest came, or that the last one went.
type WorkersChanged struct {
	Interest
	Present bool
}

// Fields implements codec.Record.
func (e *WorkersChanged) Fields(c *codec.Coder) {
	c.Record(&e.Interest)
	codec.Bool(c, &e.Present)
}

// Type implements Body.
func (*WorkersChanged) Type() Type { return TypeWorkersChanged }

func (e *WorkersChanged) apply(s *State, _ uint64, now Time) error {
	_, was := s.interests.Get(e.key())
	s.past.note(undo{At: now, Was: was, Interest: new(e.Interest)})
	if e.Present {
		s.interests.Set(e.key(), e.Interest)
	} else {
		s.interests.Delete(e.key())
	}
	return nil
}
