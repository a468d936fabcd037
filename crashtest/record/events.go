// Package record gathers a history for the oracle: calls from the wire, and events from a log.
package record

import (
	"bytes"
	"slices"

	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// Events reads a data directory's events from a sequence number on, which it must still keep.
func Events(dir string, from uint64) ([]oracle.Event, error) {
	reader, err := eventlog.OpenReader(dir)
	if err != nil {
		return nil, err
	}
	var events []oracle.Event
	var decoder projection.Decoder
	err = reader.Scan(from, func(seq uint64, data []byte) error {
		event, err := decoder.Decode(seq, data)
		if err == nil {
			events = append(events, Event(event))
		}
		return err
	})
	return events, err
}

// Event copies an event's fields into the oracle's words. It decides nothing.
func Event(event projection.Event) oracle.Event {
	e := oracle.Event{Seq: event.Seq, Time: oracle.Instant(event.Time), Type: event.Body.Type().String(), Job: event.Link().ID}
	switch body := event.Body.(type) {
	case *projection.Submitted:
		e.Terms, e.Ready = Terms(&body.Class), oracle.Instant(body.Ready)
		e.Terms.Key, e.Terms.LibraryKey, e.Terms.Payload = body.Key, body.LibraryKey, bytes.Clone(body.Payload)
		e.Terms.Deadline, e.Terms.After = oracle.Instant(body.Deadline), slices.Clone(body.After)
		e.Terms.RetryOf, e.Terms.Schedule = body.Origin.RetryOf, body.Origin.Schedule
	case *projection.Started:
		e.Attempt, e.Instance, e.OnRunner = body.Attempt, body.Instance, body.OnSlot
	case *projection.Ended:
		e.Attempt, e.Instance, e.Result, e.Ready = body.Attempt, body.Reporter, bytes.Clone(body.Result), oracle.Instant(body.Ready)
		e.Outcome, e.State = protocol.Outcome(body.Ending.String()), protocol.State(body.Phase.String())
	case *projection.Resumed:
		e.Attempt = body.Attempt
	case *projection.Orphaned:
		e.Parent = body.Parent
	case *projection.QueueSet:
		e.Name, e.Queue = body.Queue, Limits(body.Settings)
	case *projection.ScheduleAdded:
		e.Owner, e.Name, e.Terms = body.Class.Owner, body.Name, Terms(&body.Class)
		e.Terms.Payload = bytes.Clone(body.Payload)
		e.Schedule = Schedule(projection.Schedule{Plan: body.Plan, Next: body.Next})
	case *projection.ScheduleChanged:
		e.Owner, e.Name = body.Owner, body.Schedule
		e.Schedule = oracle.Schedule{Paused: body.Paused, Removed: body.Removed, Next: oracle.Instant(body.Next)}
	case *projection.ScheduleTicked:
		e.Owner, e.Name, e.Job, e.Tick, e.Skipped = body.Owner, body.Schedule, body.Job, oracle.Instant(body.Tick), body.Skipped
		e.Schedule.Next = oracle.Instant(body.Next)
	}
	return e
}

// Terms copies what a class says of a job.
func Terms(class *projection.Class) *oracle.Terms {
	terms := &oracle.Terms{
		Owner: class.Owner, Queue: class.Queue, Kind: class.Kind, Attempts: int(class.Attempts), Priority: int(class.Priority),
		Idempotent: class.Idempotent, Group: class.Group, GroupLimit: int(class.GroupLimit),
	}
	if class.RetryMax == 0 {
		terms.FixedDelay = class.RetryDelay
	}
	return terms
}

// Limits copies a queue's settings.
func Limits(s projection.QueueSettings) oracle.QueueLimits {
	return oracle.QueueLimits{Paused: s.Paused, Capacity: s.Capacity, Concurrency: s.Concurrency, Rate: s.Rate, RatePer: s.RatePer}
}

// Schedule copies a schedule's settings.
func Schedule(s projection.Schedule) oracle.Schedule {
	return oracle.Schedule{Every: s.Every, MayOverlap: s.Overlap || s.Missed == projection.MissedAll, Paused: s.Paused, Next: oracle.Instant(s.Next)}
}
