// Package query answers questions from a state and the events that it names.
// The live service and the offline tools share it, so they show a moment alike.
package query

import (
	"errors"
	"fmt"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
)

// Storage is a live store or a read-only archive.
type Storage interface {
	Cursor() *store.Cursor
	Outputs() *store.Outputs
	Events(from uint64, visit func(projection.Event) error) error
}

// Bodies reads events by sequence number. An event is valid until the next call.
type Bodies interface {
	Event(seq uint64) (projection.Event, error)
}

// View is one actor's view of one moment, for one goroutine.
type View struct {
	state   *projection.State
	actor   projection.Actor
	storage Storage
	// A listing reads two runs of the log side by side, and each keeps its own place.
	admissions, outcomes Bodies

	lastClass *projection.Class
	lastHolds []string
}

// New returns a view of a state, which must not change while the view is used.
func New(state *projection.State, storage Storage, actor projection.Actor) *View {
	return &View{state: state, actor: actor, storage: storage, admissions: storage.Cursor(), outcomes: storage.Cursor()}
}

// Body reads an event that must be of the type B.
func Body[B projection.Body](bodies Bodies, seq uint64) (body B, err error) {
	event, err := bodies.Event(seq)
	if errors.Is(err, eventlog.ErrGone) {
		return body, fmt.Errorf("%w: event %d, which a retained job needs, is missing; run `stint repair`", eventlog.ErrDamaged, seq)
	}
	if err != nil {
		return body, err
	}
	body, ok := event.Body.(B)
	if !ok {
		return body, fmt.Errorf("%w: event %d is %s, not %s; run `stint verify`", eventlog.ErrDamaged, seq, event.Body.Type(), body.Type())
	}
	return body, nil
}

// Content is the part of a job that stays in the log. Payload is valid until the next read.
type Content struct {
	Key, Label, Schedule string
	Payload              []byte
}

// ReadContent reads a job's content, following a retry or a scheduled job to its origin.
func ReadContent(bodies Bodies, job *projection.Job) (Content, error) {
	submitted, err := Body[*projection.Submitted](bodies, job.Seq)
	if err != nil {
		return Content{}, err
	}
	content := Content{Key: submitted.Key, Label: submitted.Label, Schedule: submitted.Origin.Schedule, Payload: submitted.Payload}
	if job.Body == 0 {
		return content, nil
	}
	origin, err := bodies.Event(job.Body)
	switch body := origin.Body.(type) {
	case *projection.Submitted:
		content.Label, content.Payload = body.Label, body.Payload
	case *projection.ScheduleAdded:
		content.Label, content.Payload = body.Label, body.Payload
	default:
		err = errors.Join(err, fmt.Errorf("%w: event %d has no payload for job %d", eventlog.ErrDamaged, job.Body, job.ID))
	}
	return content, err
}

// WalkBack visits a job's events from the latest to the first, as far as they are kept, until visit returns false.
func WalkBack(bodies Bodies, job *projection.Job, visit func(projection.Event) bool) error {
	for seq := job.LastSeq(); seq != 0; {
		event, err := bodies.Event(seq)
		switch {
		case errors.Is(err, eventlog.ErrGone) && seq > job.Seq:
			// The story has a hole. Its outcome and its beginning are kept as long as the job is.
			if seq > job.Outcome && job.Outcome != 0 {
				seq = job.Outcome
			} else {
				seq = job.Seq
			}
		case err != nil:
			return err
		default:
			if seq = event.Link().Prev; !visit(event) {
				return nil
			}
		}
	}
	return nil
}

// Named gives any error the name under which a client gets it.
func Named(err error) *protocol.Error {
	if refusal, ok := errors.AsType[*projection.Refusal](err); ok {
		return &protocol.Error{Code: protocol.Code(refusal.Code), Message: refusal.Message}
	}
	if errors.Is(err, eventlog.ErrDamaged) {
		return protocol.AsError(err, protocol.Damaged)
	}
	return protocol.AsError(err, protocol.Unavailable)
}

// State returns the name of a phase.
func State(phase projection.Phase) protocol.State { return protocol.State(phase.String()) }

// Answer says how a job stands.
func Answer(job *projection.Job) protocol.Answer {
	return protocol.Answer{ID: job.ID, State: State(job.Phase), Attempt: job.Attempt, CancelRequested: job.Flags.Has(projection.FlagCancel)}
}

// Instance returns the name under which a worker instance is shown.
func Instance(instance uint64) string {
	if instance == 0 {
		return ""
	}
	return fmt.Sprintf("%016x", instance)
}
