package projection

import (
	"iter"
	"maps"
	"slices"

	"github.com/stint/stint/projection/codec"
)

// Bounds on the chronicle. The oldest entries go first.
const (
	maxOutages = 1024
	maxUndos   = 4096
)

// chronicle is what the state remembers of the service's own past, so that a job's
// story can say why it waited without a scan of the log. Entries are never changed in place.
type chronicle struct {
	outages []Outage
	undos   []undo
}

// Outage is the time between two runs of the service.
type Outage struct {
	// Seq is the ServiceStarted event that ended it, and To that event's time.
	Seq uint64
	// From is the time of the event before: the clean stop, or the last sign of life.
	From, To Time
	Crashed  bool
	// Build is the one that came up.
	Build string
}

// Fields implements codec.Record.
func (o *Outage) Fields(c *codec.Coder) {
	codec.Uint(c, &o.Seq)
	codec.Int(c, &o.From)
	codec.Int(c, &o.To)
	codec.Bool(c, &o.Crashed)
	codec.Name(c, &o.Build)
}

// undo holds what an event replaced: a queue's settings, whether an interest was
// present, or else whether the service had started paused.
type undo struct {
	At       Time
	Was      bool
	Interest *Interest
	Queue    *Queue
}

// Fields implements codec.Record.
func (u *undo) Fields(c *codec.Coder) {
	codec.Int(c, &u.At)
	codec.Bool(c, &u.Was)
	codec.Optional(c, &u.Interest, codec.Struct)
	codec.Optional(c, &u.Queue, codec.Struct)
}

// bounded appends past the end of what any frozen state shares, and drops the oldest entry.
func bounded[T any](entries []T, entry T, bound int) []T {
	return append(entries[max(len(entries)+1-bound, 0):], entry)
}

func (c *chronicle) note(u undo) { c.undos = bounded(c.undos, u, maxUndos) }

func (c *chronicle) noteQueue(now Time, q *Queue) {
	c.note(undo{At: now, Queue: &Queue{Name: q.Name, QueueSettings: q.QueueSettings, Released: q.Released}})
}

// noteStart records the outage that a start ends, and all that the start is about to reset.
func (s *State) noteStart(e *ServiceStarted, seq uint64, now Time) {
	if seq > 1 {
		s.past.outages = bounded(s.past.outages, Outage{Seq: seq, From: s.Time, To: now, Crashed: e.Crashed, Build: e.Build}, maxOutages)
	}
	if s.Paused != e.Paused {
		s.past.note(undo{At: now, Was: s.Paused})
	}
	s.interests.Scan(func(_ string, interest Interest) bool {
		s.past.note(undo{At: now, Was: true, Interest: &interest})
		return true
	})
	for _, name := range slices.Sorted(maps.Keys(s.queues)) {
		if queue := s.queues[name]; queue.Released {
			s.past.noteQueue(now, queue)
		}
	}
}

// Outages returns the latest outages, oldest first. The caller must not change them.
func (s *State) Outages() []Outage { return s.past.outages }

// ClockSteps returns the latest steps of the wall clock, oldest first. The caller must not change them.
func (s *State) ClockSteps() []ClockStep { return s.clocks }

// ChronicleFrom returns the time from which Outages and Conditions leave nothing out.
func (s *State) ChronicleFrom() (from Time) {
	if len(s.past.outages) == maxOutages {
		from = s.past.outages[0].From
	}
	if len(s.past.undos) == maxUndos {
		from = max(from, s.past.undos[0].At)
	}
	return from
}

// Condition is how things stood for the jobs of a class, from From until just before To.
type Condition struct {
	From, To         Time
	Paused, NoWorker bool
	Settings         QueueSettings
}

// Conditions yields how things stood for a class, from the present back to ChronicleFrom.
func (s *State) Conditions(class *Class) iter.Seq[Condition] {
	return func(yield func(Condition) bool) {
		queue, _ := s.Queue(class.Queue)
		then := New()
		then.Paused, then.queues[class.Queue] = s.Paused, &queue
		s.interests.Scan(func(key string, interest Interest) bool {
			then.interests.Set(key, interest)
			return true
		})
		to := Never
		reach := func(from Time) bool {
			condition := Condition{from, to, then.QueuePaused(&queue), !then.HasWorker(class), queue.QueueSettings}
			to = min(to, from)
			return from >= condition.To || yield(condition)
		}
		for _, u := range slices.Backward(s.past.undos) {
			if !reach(u.At) {
				return
			}
			switch {
			case u.Queue != nil && u.Queue.Name == class.Queue:
				queue = *u.Queue
			case u.Interest != nil && u.Was:
				then.interests.Set(u.Interest.key(), *u.Interest)
			case u.Interest != nil:
				then.interests.Delete(u.Interest.key())
			case u.Queue == nil:
				then.Paused = u.Was
			}
		}
		reach(s.ChronicleFrom())
	}
}
