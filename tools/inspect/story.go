// Package inspect explains what happened from a data directory's log: one job's
// story, a past moment, a window of time. It also checks, mends and copies a directory.
// Every state that it shows comes from the service's own Apply.
package inspect

import (
	"context"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// A Story is a job's life in plain sentences. Its text may hold any bytes that the
// job's owner chose, so whoever shows it must make it safe for a terminal or a page.
type Story struct {
	protocol.Job
	// Summary says in a sentence or two what became of the job.
	Summary string  `json:"summary"`
	Entries []Entry `json:"story"`
	// Next is what a person might do about it.
	Next []Advice `json:"next"`
	// Notes say what the story cannot tell.
	Notes []string `json:"notes,omitempty"`
	// Forgotten is when retention dropped the job, if it has.
	Forgotten time.Time `json:"forgotten_at,omitzero"`
}

// An Entry is one thing that happened.
type Entry struct {
	Time time.Time `json:"time"`
	// Seq is the event that it comes from, or 0 if it is worked out from several.
	Seq uint64 `json:"seq,omitempty"`
	// Type is an event's type, or "waited", "progress", "service_crashed" or "service_down".
	Type    string `json:"type"`
	Attempt uint32 `json:"attempt,omitempty"`
	Text    string `json:"text"`
	// Alarming marks what an investigator should not miss.
	Alarming bool `json:"alarming,omitempty"`
	// Stdout and Stderr are the attempt's last lines.
	Stdout []string `json:"stdout,omitempty"`
	Stderr []string `json:"stderr,omitempty"`
}

// Advice is a step to take, with the command that takes it.
type Advice struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"`
}

// Present is what the log does not say about the moment of telling. The zero value suits a past moment.
type Present struct {
	// Now is the time of telling. Zero stands for the time of the state's last event.
	Now time.Time
	// Down means that no service runs on the directory.
	Down bool
	// Progress is the running attempt's latest word, which only a live service has.
	Progress *protocol.Progress
}

// Explain tells a job's story up to the moment of state. Whoever has the storage sees
// every job. With an error that names damage, the story holds what could be read, or is nil.
func Explain(state *projection.State, storage query.Storage, id uint64, present Present) (*Story, error) {
	f, err := gather(newArchiveSource(state, storage), id)
	if f == nil {
		return nil, err
	}
	if f.Present = present; present.Now.IsZero() {
		f.Now = state.Wall(state.Time)
	}
	f.job.Progress = present.Progress
	f.addCircumstances(state, storage)
	return f.tell(), err
}

// ExplainLive tells the story of a job that the client may see. The service shows a
// user none of its own events, so this story leaves out past pauses, missing workers and crashes.
func ExplainLive(ctx context.Context, c *client.Client, id uint64) (*Story, error) {
	f, err := gather(clientSource{ctx, c}, id)
	if f == nil {
		return nil, err
	}
	f.Now = time.Now()
	f.notes = append(f.notes, "This comes from the service, and leaves out its past crashes and pauses. Whoever can read its directory sees those too.")
	return f.tell(), err
}
