package sequencer

import (
	"time"

	"github.com/rs/zerolog"
	"github.com/stint/stint/projection"
)

// notesPerSecond bounds the service's log lines about jobs, unless its level is debug.
// The events are the full record; these lines are for a person watching.
const notesPerSecond = 100

// note is a line for the service's own log, written once its event is durable.
type note struct {
	seq, job    uint64
	what        projection.Type
	queue, kind string
	attempt     uint32
	phase       projection.Phase
	omitted     int
}

type noteBudget struct {
	since   projection.Time
	noted   [2]int // ordinary lines, and those about unknown jobs, which the others must not crowd out
	omitted int
}

func (s *Sequencer) note(event projection.Event, job uint64, queue, kind string, attempt uint32, phase projection.Phase) {
	if s.now.Sub(s.since) >= time.Second {
		s.since, s.noted = s.now, [2]int{}
	}
	noted := &s.noted[0]
	if phase == projection.Unknown {
		noted = &s.noted[1]
	}
	if *noted++; *noted > notesPerSecond && s.options.Logger.GetLevel() != zerolog.DebugLevel {
		s.omitted++
		return
	}
	s.open.notes = append(s.open.notes, note{event.Seq, job, event.Body.Type(), queue, kind, attempt, phase, s.omitted})
	s.omitted = 0
}

func (s *Sequencer) writeNotes(notes []note) {
	for _, n := range notes {
		level := zerolog.InfoLevel
		if n.phase == projection.Unknown {
			level = zerolog.WarnLevel
		}
		line := s.options.Logger.WithLevel(level).Uint64("job", n.job).Uint32("attempt", n.attempt).
			Stringer("state", n.phase).Str("queue", n.queue).Str("kind", n.kind).Uint64("seq", n.seq)
		if n.omitted > 0 {
			line.Int("lines_omitted", n.omitted)
		}
		line.Msg(n.what.String())
	}
}
