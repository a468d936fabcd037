package inspect

import (
	"time"

	"github.com/stint/stint/service/protocol"
)

// Bounds on an Incident.
const (
	longestWaits = 5
	// mostReasons are told apart; jobs that fail for yet others are counted together.
	mostReasons = 1000
)

// An Incident sums up a window of the log.
type Incident struct {
	// Since and Until are the times of the window's first and last events.
	Since    time.Time `json:"since,omitzero"`
	Until    time.Time `json:"until,omitzero"`
	FirstSeq uint64    `json:"first_seq"`
	LastSeq  uint64    `json:"last_seq"`

	Submitted int `json:"submitted"`
	Started   int `json:"started"`
	// Jobs counts those that ended in the window, and those that were unfinished at its end.
	Jobs protocol.Counts `json:"jobs"`

	Crashes     []Crash          `json:"crashes"`
	CleanStops  int              `json:"clean_stops"`
	LostWorkers []*LostWorker    `json:"lost_workers"`
	Unknown     []*Doubt         `json:"unknown_jobs"`
	Repeats     []*Repeat        `json:"ran_more_than_once"`
	LateReports []protocol.Event `json:"late_reports"`
	Failures    []*Failure       `json:"failures"`
	Waits       []Wait           `json:"longest_waits"`
	Repairs     []protocol.Event `json:"repairs"`
}

// A Crash is a run of the service that did not stop cleanly.
type Crash struct {
	Seq       uint64    `json:"seq"`
	LastAlive time.Time `json:"last_event_at"`
	Restarted time.Time `json:"restarted_at"`
	Build     string    `json:"build"`
	// Running is how many attempts were under way.
	Running int `json:"running"`
}

// A LostWorker is a worker process that lost attempts.
type LostWorker struct {
	Worker   string    `json:"worker"`
	Instance string    `json:"instance"`
	Time     time.Time `json:"time"`
	Cause    string    `json:"cause"`
	Jobs     []uint64  `json:"jobs"`
}

// A Doubt is a job that was unknown at some time in the window. State is the one at its end.
type Doubt struct {
	ID    uint64         `json:"id"`
	Since time.Time      `json:"since"`
	State protocol.State `json:"state"`
}

// A Repeat is a job that started again in the window.
type Repeat struct {
	ID       uint64         `json:"id"`
	Attempts uint32         `json:"attempts"`
	State    protocol.State `json:"state"`
	// AfterLoss means that an earlier attempt was lost, so that it may have taken effect too.
	AfterLoss bool `json:"after_lost_attempt"`
	// LateSuccess means that it did: its worker said so, too late to count.
	LateSuccess bool `json:"late_success"`
}

// A Failure is the jobs that failed or expired for one reason.
type Failure struct {
	Reason string   `json:"reason"`
	Count  int      `json:"count"`
	Jobs   []uint64 `json:"jobs"`
}

// A Wait is the time from when a job was ready until it started, or until the window's end.
type Wait struct {
	ID      uint64            `json:"id"`
	Queue   string            `json:"queue"`
	Waited  protocol.Duration `json:"waited"`
	Started bool              `json:"started"`
}
