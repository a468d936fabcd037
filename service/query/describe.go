package query

import (
	"fmt"
	"strings"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// Describe shows an event. Its job's owner, queue and kind come from state, and are
// left empty if state does not have the job. An event with no owner is for administrators.
func Describe(state *projection.State, event projection.Event) protocol.Event {
	shown := protocol.Event{Seq: event.Seq, Time: state.Wall(event.Time), Type: event.Body.Type().String(), Job: event.Link().ID}
	if job, ok := state.Job(shown.Job); ok {
		shown.Owner, shown.Queue, shown.Kind = job.Owner, job.Queue, job.Kind
	}
	readyAt := func(ready projection.Time) {
		if ready > event.Time {
			shown.Ready = state.Wall(ready)
		}
	}
	switch e := event.Body.(type) {
	case *projection.Submitted:
		shown.State, shown.Owner, shown.Queue, shown.Kind = protocol.Accepted, e.Class.Owner, e.Class.Queue, e.Class.Kind
		shown.Key, shown.Schedule = e.Key, e.Origin.Schedule
		if readyAt(e.Ready); e.Origin.RetryOf != 0 {
			shown.Detail = fmt.Sprintf("retry of job %d", e.Origin.RetryOf)
		}
	case *projection.Started:
		shown.State, shown.Attempt, shown.Worker, shown.Instance = protocol.Running, e.Attempt, e.Worker, Instance(e.Instance)
	case *projection.Ended:
		shown.State, shown.Attempt, shown.Outcome, shown.Instance = State(e.Phase), e.Attempt, protocol.Outcome(e.Ending.String()), Instance(e.Reporter)
		if shown.ExitCode, shown.By, shown.Detail = e.ExitCode, e.By, e.Reason; e.Phase == projection.Accepted {
			readyAt(e.Ready)
		}
	case *projection.Resumed:
		shown.State, shown.Attempt = protocol.Running, e.Attempt
	case *projection.CancelRequested:
		if shown.By = e.By; e.Phase.Final() {
			shown.State = State(e.Phase)
		}
	case *projection.DeadlinePassed:
		shown.State = protocol.Expired
	case *projection.Orphaned:
		shown.State, shown.Detail = protocol.Canceled, fmt.Sprintf("its parent, job %d, %s", e.Parent, ended(e.ParentPhase))
	case *projection.ReportRefused:
		shown.Attempt, shown.Outcome, shown.Worker, shown.Instance = e.Attempt, protocol.Outcome(e.Ending.String()), e.Worker, Instance(e.Instance)
	case *projection.Repaired:
		if shown.Detail = e.Why; e.Standing != nil {
			shown.State, shown.Attempt = State(e.Standing.Phase), e.Standing.Attempt
		}
	default:
		describeSetting(&shown, event.Body)
	}
	return shown
}

// describeSetting covers the events that are about no one job.
func describeSetting(shown *protocol.Event, body projection.Body) {
	switch e := body.(type) {
	case *projection.ServiceStarted:
		if shown.Detail = fmt.Sprintf("build %s, pid %d", e.Build, e.Pid); e.Crashed {
			shown.Detail += ", after a crash"
		}
		if e.Paused {
			shown.Detail += ", with every queue paused"
		}
	case *projection.ClockStepped:
		shown.Detail = fmt.Sprintf("the wall clock stepped by %s", e.Step.Round(time.Millisecond))
	case *projection.EnvironmentStored:
		shown.Detail = fmt.Sprintf("%d variables", len(e.Vars))
	case *projection.QueueSet:
		shown.Queue, shown.By, shown.Detail = e.Queue, e.By, queueSettings(&e.Settings)
	case *projection.WorkersChanged:
		if shown.Owner, shown.Queue, shown.Kind, shown.Detail = e.Identity, e.Queue, e.Kind, "the last worker left"; e.Present {
			shown.Detail = "a worker came"
		}
	case *projection.ScheduleAdded:
		shown.Owner, shown.Queue, shown.Kind, shown.Schedule = e.Class.Owner, e.Class.Queue, e.Class.Kind, e.Name
		if shown.Detail = strings.TrimSpace(e.Cron + " " + e.Zone); e.Every > 0 {
			shown.Detail = "every " + e.Every.String()
		}
	case *projection.ScheduleChanged:
		shown.Owner, shown.Schedule, shown.By = e.Owner, e.Schedule, e.By
		switch {
		case e.Removed:
			shown.Detail = "removed"
		case e.Paused:
			shown.Detail = "paused"
		case e.By == "":
			shown.Detail = "moved with the wall clock"
		default:
			shown.Detail = "resumed"
		}
	case *projection.ScheduleTicked:
		if shown.Owner, shown.Schedule, shown.Job = e.Owner, e.Schedule, e.Job; e.Skipped > 0 {
			shown.Detail = fmt.Sprintf("skipped %d: %s", e.Skipped, e.Why)
		}
	}
}

func queueSettings(q *projection.QueueSettings) string {
	words := []string{"active"}
	if q.Paused {
		words[0] = "paused"
	}
	add := func(set bool, format string, args ...any) {
		if set {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	add(q.Capacity > 0, "capacity %d", q.Capacity)
	add(q.CapacityBytes > 0, "capacity %d bytes", q.CapacityBytes)
	add(q.Concurrency > 0, "concurrency %d", q.Concurrency)
	add(q.Rate > 0, "rate %d in %s", q.Rate, q.RatePer)
	add(q.Attempts > 0, "attempts %d", q.Attempts)
	add(q.RetryDelay > 0, "retry delay %s", q.RetryDelay)
	add(q.RetryMax > 0, "retry max %s", q.RetryMax)
	add(q.Timeout > 0, "timeout %s", q.Timeout)
	add(q.NoRunner, "kept from the runner")
	add(len(q.Grants) > 0, "granted to %s", strings.Join(q.Grants, " "))
	return strings.Join(words, ", ")
}
