// Package oracle judges a recorded history: the events of a log, what clients
// asked and were told, and what workers really did. It restates Stint's rules
// from their description, and shares no logic with the state machine.
package oracle

import (
	"time"

	"github.com/stint/stint/service/protocol"
)

// History is a stretch of what happened. Any of its parts may be empty.
type History struct {
	// Events go on from those before, or from 1, and end where a commit does.
	Events []Event
	Calls  []Call
	Runs   []Run
}

// Options say what else may be assumed of a history.
type Options struct {
	// Complete says that Calls holds every request except the service's own runners', and
	// that the callers may see every job. Then an event that nobody asked for is a violation.
	Complete bool
	// NoOverlap makes it a violation for two runs of one job to overlap in time.
	NoOverlap bool
	// KeepKeys is how long a user's key must be honoured after its job ends.
	KeepKeys time.Duration
}

// Call is one request on one connection. A resend is another Call.
type Call struct {
	Request protocol.Request
	// Reply and Err are both nil if no answer came.
	Reply protocol.Message
	Err   *protocol.Error
	// The answer must be true of the log at some event from After to By. Zero is no bound.
	After, By uint64
}

// Run is one execution of a job's code, as the code itself saw it.
type Run struct {
	Job     uint64
	Attempt uint32
	// Effect says that the run did what must not be done twice.
	Effect       bool
	Began, Ended time.Time
}

// Instant is log time.
type Instant = time.Duration

// Event is one entry of the log. Type says which fields are set.
type Event struct {
	Seq  uint64
	Time Instant
	Type string

	Job     uint64
	Attempt uint32
	// Instance is the worker that starts an attempt or reports it; 0 if nobody reported.
	Instance uint64
	// OnRunner says that the attempt goes to one of the service's own runners.
	OnRunner bool
	Outcome  protocol.Outcome
	// State is what the event says the job has become.
	State  protocol.State
	Result []byte
	// Ready is when the job may start next.
	Ready Instant
	// Parent is the job whose failure cancels this one.
	Parent uint64
	// Terms are a submitted job's, or those of a new schedule's jobs.
	Terms *Terms

	// Name is a queue's, or a schedule's with its Owner.
	Name, Owner string
	Queue       QueueLimits
	Schedule    Schedule
	// Tick is the first tick that the event covers, and Skipped how many made no job.
	Tick    Instant
	Skipped uint64
}

// Terms are what a job was accepted with.
type Terms struct {
	Owner, Key, Queue, Kind string
	LibraryKey              bool
	// Payload is left out for a job that a retry or a schedule made.
	Payload            []byte
	Attempts, Priority int
	Idempotent         bool
	// FixedDelay is the wait before a retry, or 0 for a backoff.
	FixedDelay time.Duration
	Deadline   Instant
	After      []uint64
	Group      string
	GroupLimit int
	RetryOf    uint64
	Schedule   string
}

// QueueLimits are the settings that hold jobs back. Zero is no limit.
type QueueLimits struct {
	Paused                      bool
	Capacity, Concurrency, Rate int
	RatePer                     time.Duration
}

// Schedule is a schedule's settings, and the tick that comes next.
type Schedule struct {
	// Every is 0 for a cron schedule, whose ticks are in wall time.
	Every time.Duration
	// MayOverlap says that a tick may make a job while the last one is unfinished.
	MayOverlap      bool
	Paused, Removed bool
	Next            Instant
}

// Job is what the oracle expects a service to hold of a job.
type Job struct {
	ID uint64
	Terms
	Standing
	RetriedAs uint64
	Result    []byte
}

// Standing is the part of a job that every answer shows.
type Standing struct {
	State           protocol.State
	Attempt         uint32
	CancelRequested bool
}
