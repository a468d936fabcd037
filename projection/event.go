package projection

import (
	"fmt"

	"github.com/stint/stint/projection/codec"
)

// Event is one transition. In the log it is a msgpack array: the type's number,
// the time, and then the body's fields. Its sequence number is its position.
type Event struct {
	Seq  uint64
	Time Time
	Body Body
}

// Body is what happened: a pointer to one of the structs that Type lists.
type Body interface {
	codec.Record
	Type() Type
	// apply changes s, or returns why it cannot and changes nothing.
	apply(s *State, seq uint64, now Time) error
}

// Type numbers the kinds of event. Numbers are never reused.
type Type uint8

// The event types.
const (
	TypeServiceStarted Type = iota + 1
	TypeServiceStopped
	TypeClockStepped
	TypeEnvironmentStored
	TypeSubmitted
	TypeStarted
	TypeEnded
	TypeResumed
	TypeCancelRequested
	TypeDeadlinePassed
	TypeOrphaned
	TypeReportRefused
	TypeForgotten
	TypeQueueSet
	TypeWorkersChanged
	TypeScheduleAdded
	TypeScheduleChanged
	TypeScheduleTicked
	TypeRepaired
	typeCount
)

var eventTypes = [typeCount]struct {
	name    string
	newBody func() Body
}{
	TypeServiceStarted:    {"service_started", func() Body { return new(ServiceStarted) }},
	TypeServiceStopped:    {"service_stopped", func() Body { return new(ServiceStopped) }},
	TypeClockStepped:      {"clock_stepped", func() Body { return new(ClockStepped) }},
	TypeEnvironmentStored: {"environment_stored", func() Body { return new(EnvironmentStored) }},
	TypeSubmitted:         {"submitted", func() Body { return new(Submitted) }},
	TypeStarted:           {"started", func() Body { return new(Started) }},
	TypeEnded:             {"ended", func() Body { return new(Ended) }},
	TypeResumed:           {"resumed", func() Body { return new(Resumed) }},
	TypeCancelRequested:   {"cancel_requested", func() Body { return new(CancelRequested) }},
	TypeDeadlinePassed:    {"deadline_passed", func() Body { return new(DeadlinePassed) }},
	TypeOrphaned:          {"orphaned", func() Body { return new(Orphaned) }},
	TypeReportRefused:     {"report_refused", func() Body { return new(ReportRefused) }},
	TypeForgotten:         {"forgotten", func() Body { return new(Forgotten) }},
	TypeQueueSet:          {"queue_set", func() Body { return new(QueueSet) }},
	TypeWorkersChanged:    {"workers_changed", func() Body { return new(WorkersChanged) }},
	TypeScheduleAdded:     {"schedule_added", func() Body { return new(ScheduleAdded) }},
	TypeScheduleChanged:   {"schedule_changed", func() Body { return new(ScheduleChanged) }},
	TypeScheduleTicked:    {"schedule_ticked", func() Body { return new(ScheduleTicked) }},
	TypeRepaired:          {"repaired", func() Body { return new(Repaired) }},
}

// Types lists every event type.
func Types() []Type {
	types := make([]Type, 0, typeCount)
	for t := Type(1); t < typeCount; t++ {
		types = append(types, t)
	}
	return types
}

func (t Type) String() string {
	if t == 0 || t >= typeCount {
		return fmt.Sprintf("type %d", uint8(t))
	}
	return eventTypes[t].name
}

// Link returns the job that the event is about, or the zero Link.
func (e Event) Link() Link {
	switch body := e.Body.(type) {
	case *Submitted:
		return Link{ID: body.ID}
	case interface{ link() Link }:
		return body.link()
	}
	return Link{}
}

// envelope is an Event as the codec sees it.
type envelope struct {
	Event
	bodies *[typeCount]Body // to decode into
}

func (e *envelope) Fields(c *codec.Coder) {
	var t Type
	if !c.Decoding() {
		t = e.Body.Type()
	}
	codec.Uint(c, &t)
	codec.Int(c, &e.Time)
	if c.Decoding() {
		if t == 0 || t >= typeCount {
			c.Fail(fmt.Errorf("unknown event %s", t))
			return
		}
		if e.bodies[t] == nil {
			e.bodies[t] = eventTypes[t].newBody()
		}
		e.Body = e.bodies[t]
	}
	e.Body.Fields(c)
}

// Encoder turns events into bytes. The zero value is ready.
type Encoder struct {
	coder    codec.Coder
	envelope envelope
	buf      []byte
}

// Encode returns the event's bytes, which are valid until the next call.
func (e *Encoder) Encode(event Event) []byte {
	e.envelope.Event = event
	e.buf = e.coder.Encode(e.buf[:0], &e.envelope)
	return e.buf
}

// Decoder turns bytes into events. The zero value is ready.
type Decoder struct {
	coder    codec.Coder
	envelope envelope
	bodies   [typeCount]Body
}

// Decode returns an event whose body aliases data and is valid until the next call.
func (d *Decoder) Decode(seq uint64, data []byte) (Event, error) {
	d.envelope.Seq, d.envelope.bodies = seq, &d.bodies
	if err := d.coder.Decode(data, &d.envelope); err != nil {
		return Event{}, fmt.Errorf("event %d does not decode %w", seq, err)
	}
	return d.envelope.Event, nil
}
