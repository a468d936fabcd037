package projection

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stint/stint/projection/codec"
)

// KindLost is the kind of a job whose payload was lost to damage, so that no worker takes it for the real one.
const KindLost = "lost"

// Repaired stands in for events that damage took. Only `stint repair` writes it.
// With a Link it is part of that job's story, and without one it marks the damage itself.
type Repaired struct {
	Link
	Why string
	// LastID, if set, withdraws every id up to it from use.
	LastID uint64
	// Standing, if set, replaces the job's.
	Standing *Standing
	// PayloadLost makes the job's kind KindLost.
	PayloadLost bool
	// OutputLost sets FlagOutputLost.
	OutputLost bool
}

// Standing is the part of a job that events change.
type Standing struct {
	Phase    Phase
	Flags    Flags
	At       Time
	Attempt  uint32
	Tries    uint16
	Ending   Ending
	Instance uint64
}

// Fields implements codec.Record.
func (e *Standing) Fields(c *codec.Coder) {
	codec.Uint(c, &e.Phase)
	codec.Uint(c, &e.Flags)
	codec.Int(c, &e.At)
	codec.Uint(c, &e.Attempt)
	codec.Uint(c, &e.Tries)
	codec.Uint(c, &e.Ending)
	codec.Uint(c, &e.Instance)
}

// lifelongFlags stay once they are set, and are no part of a Standing.
const lifelongFlags = FlagLibraryKey | FlagHasParents | FlagOutputLost

// Standing returns how the job stands.
func (j *Job) Standing() Standing {
	return Standing{j.Phase, j.Flags &^ lifelongFlags, j.At, j.Attempt, j.Tries, j.Ending, j.Instance}
}

func (j *Job) stand(s Standing) {
	j.Phase, j.Flags, j.At = s.Phase, j.Flags&lifelongFlags|s.Flags&^lifelongFlags, s.At
	j.Attempt, j.Tries, j.Ending, j.Instance = s.Attempt, s.Tries, s.Ending, s.Instance
}

// Fields implements codec.Record.
func (e *Repaired) Fields(c *codec.Coder) {
	c.Record(&e.Link)
	codec.String(c, &e.Why)
	codec.Uint(c, &e.LastID)
	codec.Optional(c, &e.Standing, codec.Struct)
	codec.Bool(c, &e.PayloadLost)
	codec.Bool(c, &e.OutputLost)
}

// Type implements Body.
func (*Repaired) Type() Type { return TypeRepaired }

func (e *Repaired) apply(s *State, seq uint64, _ Time) error {
	switch {
	case s.index != nil:
		return errors.New("a state that is being served cannot be repaired")
	case e.LastID > maxID:
		return fmt.Errorf("there can be no job %d", e.LastID)
	case e.Standing != nil && (e.Standing.Phase == 0 || e.Standing.Phase >= phaseCount || e.Standing.Ending >= endingCount):
		return errors.New("no job can stand like that")
	case e.ID == 0:
		s.LastID = max(s.LastID, e.LastID)
		return nil
	}
	var job Job
	if err := e.follow(s, &job); err != nil {
		return err
	}
	next := job
	if next.Last = seq; e.Standing != nil {
		next.stand(*e.Standing)
		next.Outcome = seq
	}
	if e.OutputLost {
		next.Flags |= FlagOutputLost
	}
	s.change(&job, &next)
	if e.PayloadLost {
		class := *job.Class
		class.Kind = KindLost
		s.jobs.reclass(job.ID, s.intern(&class))
	}
	return nil
}

// reclass numbers the page's classes afresh, so that there are never more than it has slots.
func (t *table) reclass(id uint64, class *Class) {
	p := t.writable(id / pageSize)
	var classes []*Class
	for slot := range uint64(pageSize) {
		if _, present := p.locate(slot); !present {
			continue
		}
		own := p.classes[p.classOf[slot]]
		if slot == id%pageSize {
			own = class
		}
		if !slices.Contains(classes, own) {
			classes = append(classes, own)
		}
		p.classOf[slot] = uint8(slices.Index(classes, own))
	}
	p.classes = classes
}

// Link returns the link that the job's next event must have.
func (j *Job) Link() Link { return j.link() }

// Relink ties an event about a job to another previous event.
func (e *Link) Relink(link Link) { *e = link }

// StandingBefore works out how a job must have stood for an event to follow, when
// the events before that one are lost. It reports false if the event does not say.
func (j *Job) StandingBefore(event Event) (Standing, bool) {
	s := j.Standing()
	s.Flags &^= FlagResumable
	s.At = min(s.At, event.Time)
	// Every attempt that is known of counts, as far as the event leaves room for.
	tries := func(attempts uint32, most uint16) uint16 { return uint16(min(attempts, uint32(most))) }
	switch e := event.Body.(type) {
	case *Started:
		s.Phase, s.Attempt, s.Tries = Accepted, e.Attempt-1, tries(e.Attempt-1, j.Attempts-1)
	case *Resumed:
		s.Phase, s.Attempt, s.Tries, s.Ending = Unknown, e.Attempt, tries(e.Attempt, j.Attempts), EndLost
		s.Flags |= FlagResumable
	case *Ended:
		if s.Phase, s.Attempt, s.Ending = Running, e.Attempt, 0; e.Ending.Resolved() {
			s.Phase, s.Ending = Unknown, EndLost
		}
		if s.At = event.Time.Add(-e.Ran); e.Reporter != 0 {
			s.Instance = e.Reporter
		}
		if e.Phase == Canceled {
			s.Flags |= FlagCancel
		}
		trial := *j
		for _, s.Tries = range []uint16{tries(e.Attempt, j.Attempts), max(j.Attempts-1, 1), j.Attempts} {
			if trial.stand(s); trial.phaseAfter(e.Ending, max(event.Time, e.Ready)) == e.Phase {
				return s, true
			}
		}
		return s, false
	case *CancelRequested:
		s.Phase = Accepted
		return s, e.Phase == Canceled
	case *DeadlinePassed, *Orphaned:
		s.Phase = Accepted
	default:
		return s, false
	}
	return s, true
}
