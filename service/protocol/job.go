package protocol

import (
	"time"

	"github.com/stint/stint/projection/codec"
)

// State is where a job is in its life.
type State string

// The states.
const (
	Accepted  State = "accepted"
	Running   State = "running"
	Unknown   State = "unknown"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Canceled  State = "canceled"
	Expired   State = "expired"
)

// States lists every state, the unfinished ones first.
var States = []State{Accepted, Running, Unknown, Succeeded, Failed, Canceled, Expired}

// Final reports whether the state can never change.
func (s State) Final() bool { return s == Succeeded || s == Failed || s == Canceled || s == Expired }

// Settled reports whether waiting is over: the state is final, or unknown.
func (s State) Settled() bool { return s.Final() || s == Unknown }

// Duration is a time.Duration that JSON shows as text, such as "1m30s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// Job is what a query shows of a job.
type Job struct {
	ID              uint64 `json:"id"`
	Key             string `json:"key"`
	Owner           string `json:"owner"`
	Queue           string `json:"queue"`
	Kind            string `json:"kind"`
	State           State  `json:"state"`
	Attempt         uint32 `json:"attempt"`
	CancelRequested bool   `json:"cancel_requested"`
	// Reason says why the job is in its state, when that is not obvious.
	Reason string `json:"reason,omitempty"`
	// ExitCode is set for a command that ended: 128 + the signal if one killed it.
	ExitCode   *int   `json:"exit_code,omitempty"`
	Label      string `json:"label,omitempty"`
	Priority   int    `json:"priority"`
	Attempts   int    `json:"attempts"`
	Idempotent bool   `json:"idempotent"`

	Submitted time.Time `json:"submitted_at"`
	// Ready is when an accepted job became, or becomes, ready to start.
	Ready time.Time `json:"ready_at,omitzero"`
	// Started is when the latest attempt started.
	Started  time.Time `json:"started_at,omitzero"`
	Finished time.Time `json:"finished_at,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	Timeout  Duration  `json:"timeout,omitempty"`

	Argv        []string `json:"argv,omitempty"`
	Dir         string   `json:"dir,omitempty"`
	PayloadSize int      `json:"payload_bytes"`
	ResultSize  int      `json:"result_bytes,omitempty"`

	RetryOf    uint64   `json:"retry_of,omitempty"`
	RetriedAs  uint64   `json:"retried_as,omitempty"`
	After      []uint64 `json:"after,omitempty"`
	Group      string   `json:"group,omitempty"`
	GroupLimit int      `json:"group_limit,omitempty"`
	Schedule   string   `json:"schedule,omitempty"`
	MaxMemory  int64    `json:"max_memory,omitempty"`

	// The rest is filled in by Show only.

	// Progress is the running attempt's latest word. It is not stored.
	Progress *Progress `json:"progress,omitempty"`
	// History has the latest attempts, oldest first, as far as events are kept.
	History []Attempt `json:"history,omitempty"`
	// Env is a command's environment, only when it was asked for.
	Env []string `json:"env,omitempty"`
}

// Fields implements Message.
func (m *Job) Fields(c *codec.Coder) {
	codec.Uint(c, &m.ID)
	codec.String(c, &m.Key)
	codec.Name(c, &m.Owner)
	codec.Name(c, &m.Queue)
	codec.Name(c, &m.Kind)
	codec.Name(c, &m.State)
	codec.Uint(c, &m.Attempt)
	codec.Bool(c, &m.CancelRequested)
	codec.String(c, &m.Reason)
	codec.Optional(c, &m.ExitCode, codec.Int)
	codec.Name(c, &m.Label)
	codec.Int(c, &m.Priority)
	codec.Int(c, &m.Attempts)
	codec.Bool(c, &m.Idempotent)
	codec.Time(c, &m.Submitted)
	codec.Time(c, &m.Ready)
	codec.Time(c, &m.Started)
	codec.Time(c, &m.Finished)
	codec.Time(c, &m.Deadline)
	codec.Int(c, &m.Timeout)
	codec.List(c, &m.Argv, codec.MaxElements, codec.String)
	codec.String(c, &m.Dir)
	codec.Int(c, &m.PayloadSize)
	codec.Int(c, &m.ResultSize)
	codec.Uint(c, &m.RetryOf)
	codec.Uint(c, &m.RetriedAs)
	codec.List(c, &m.After, codec.MaxElements, codec.Uint)
	codec.Name(c, &m.Group)
	codec.Int(c, &m.GroupLimit)
	codec.Name(c, &m.Schedule)
	codec.Int(c, &m.MaxMemory)
	codec.Optional(c, &m.Progress, codec.Struct)
	codec.List(c, &m.History, codec.MaxElements, codec.Struct)
	codec.List(c, &m.Env, codec.MaxElements, codec.String)
}

// Attempt is one try of a job.
type Attempt struct {
	Number   uint32    `json:"attempt"`
	Worker   string    `json:"worker"`
	Instance string    `json:"instance"`
	Started  time.Time `json:"started_at,omitzero"`
	Ended    time.Time `json:"ended_at,omitzero"`
	// Outcome is empty while the attempt runs.
	Outcome  Outcome `json:"outcome,omitempty"`
	Reason   string  `json:"reason,omitempty"`
	ExitCode *int    `json:"exit_code,omitempty"`
}

// Fields implements Message.
func (m *Attempt) Fields(c *codec.Coder) {
	codec.Uint(c, &m.Number)
	codec.Name(c, &m.Worker)
	codec.Name(c, &m.Instance)
	codec.Time(c, &m.Started)
	codec.Time(c, &m.Ended)
	codec.Name(c, &m.Outcome)
	codec.String(c, &m.Reason)
	codec.Optional(c, &m.ExitCode, codec.Int)
}

// Progress is how far a running attempt says it is.
type Progress struct {
	// Fraction is from 0 to 1, or nil if the attempt gave only text.
	Fraction *float64 `json:"fraction,omitempty"`
	Text     string   `json:"text,omitempty"`
}

// Fields implements Message.
func (m *Progress) Fields(c *codec.Coder) {
	codec.Optional(c, &m.Fraction, codec.Float)
	codec.String(c, &m.Text)
}
