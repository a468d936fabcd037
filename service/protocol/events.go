package protocol

import (
	"time"

	"github.com/stint/stint/projection/codec"
)

// ReadEvents asks for the events that the caller may see. The reply is Events.
type ReadEvents struct {
	// From is the first sequence number wanted. 0 means only what happens from now on.
	From uint64
	// Job, if set, asks instead for that job's latest MaxBatch events from From on, at once.
	Job uint64
	// Within is how long to wait when there is nothing new.
	Within time.Duration
}

// Op implements Request.
func (*ReadEvents) Op() Op { return OpEvents }

// Fields implements Message.
func (m *ReadEvents) Fields(c *codec.Coder) {
	codec.Uint(c, &m.From)
	codec.Uint(c, &m.Job)
	codec.Int(c, &m.Within)
}

// Events is a stretch of the log.
type Events struct {
	Events []Event `json:"events"`
	// Next is the From that continues it.
	Next uint64 `json:"next"`
}

// Fields implements Message.
func (m *Events) Fields(c *codec.Coder) {
	codec.List(c, &m.Events, MaxBatch, codec.Struct)
	codec.Uint(c, &m.Next)
}

// Event is what a query shows of one event. It never has a payload or an environment.
type Event struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	Type string    `json:"type"`
	Job  uint64    `json:"job,omitempty"`
	// State is the job's state after an event that changed it.
	State    State   `json:"state,omitempty"`
	Attempt  uint32  `json:"attempt,omitempty"`
	Owner    string  `json:"owner,omitempty"`
	Queue    string  `json:"queue,omitempty"`
	Kind     string  `json:"kind,omitempty"`
	Key      string  `json:"key,omitempty"`
	Worker   string  `json:"worker,omitempty"`
	Instance string  `json:"instance,omitempty"`
	Outcome  Outcome `json:"outcome,omitempty"`
	ExitCode *int    `json:"exit_code,omitempty"`
	// By is the identity that asked for the change.
	By string `json:"by,omitempty"`
	// Ready is when the job may start, if that is later than the event.
	Ready    time.Time `json:"ready_at,omitzero"`
	Schedule string    `json:"schedule,omitempty"`
	// Detail is the rest of the event in words: a reason, a note or a setting.
	Detail string `json:"detail,omitempty"`
}

// Fields implements Message.
func (m *Event) Fields(c *codec.Coder) {
	codec.Uint(c, &m.Seq)
	codec.Time(c, &m.Time)
	codec.Name(c, &m.Type)
	codec.Uint(c, &m.Job)
	codec.Name(c, &m.State)
	codec.Uint(c, &m.Attempt)
	codec.Name(c, &m.Owner)
	codec.Name(c, &m.Queue)
	codec.Name(c, &m.Kind)
	codec.String(c, &m.Key)
	codec.Name(c, &m.Worker)
	codec.Name(c, &m.Instance)
	codec.Name(c, &m.Outcome)
	codec.Optional(c, &m.ExitCode, codec.Int)
	codec.Name(c, &m.By)
	codec.Time(c, &m.Ready)
	codec.Name(c, &m.Schedule)
	codec.String(c, &m.Detail)
}
