package protocol

import (
	"time"

	"github.com/stint/stint/projection/codec"
)

// Held names an attempt that a worker holds: it got it, and has no answer to a report of it.
type Held struct {
	ID      uint64 `json:"id"`
	Attempt uint32 `json:"attempt"`
	// Stopping means that the worker already knows that it should stop this attempt.
	Stopping bool `json:"stopping,omitempty"`
}

// Fields implements Message.
func (m *Held) Fields(c *codec.Coder) {
	codec.Uint(c, &m.ID)
	codec.Uint(c, &m.Attempt)
	codec.Bool(c, &m.Stopping)
}

// Attach settles what an instance holds, first and after any claim whose reply it
// missed. Attempts that the service gave it and that it does not list are released,
// and its waiting claims end. The worker must drop the jobs in any later reply to a
// claim of an earlier epoch. The reply is Notices.
type Attach struct {
	Instance string
	// Epoch rises with each Attach. One that does not rise releases nothing.
	Epoch uint64
	Held  []Held
	// Name is for people, such as "host:pid".
	Name string
	// Pid, if it is the peer's, lets the service see at once that the worker died.
	Pid int
	// Runner marks a runner that the service started. Its attempts take the service's slots.
	Runner bool
}

// Op implements Request.
func (*Attach) Op() Op { return OpAttach }

// Fields implements Message.
func (m *Attach) Fields(c *codec.Coder) {
	codec.Name(c, &m.Instance)
	codec.Uint(c, &m.Epoch)
	codec.List(c, &m.Held, MaxHeld, codec.Struct)
	codec.String(c, &m.Name)
	codec.Int(c, &m.Pid)
	codec.Bool(c, &m.Runner)
}

// Heartbeat renews the leases of the listed attempts. It is answered as soon as one
// of the instance's attempts should stop, or else after Within or a third of a lease,
// whichever is less. The reply is Notices.
type Heartbeat struct {
	Instance string
	Held     []Held
	Within   time.Duration
}

// Op implements Request.
func (*Heartbeat) Op() Op { return OpHeartbeat }

// Fields implements Message.
func (m *Heartbeat) Fields(c *codec.Coder) {
	codec.Name(c, &m.Instance)
	codec.List(c, &m.Held, MaxHeld, codec.Struct)
	codec.Int(c, &m.Within)
}

// StopCause says why an attempt should stop.
type StopCause string

// The causes.
const (
	StopCanceled StopCause = "canceled"
	StopDeadline StopCause = "deadline"
	StopTimeout  StopCause = "timeout"
	// StopStale means that the attempt is no longer this instance's. No report of it will count.
	StopStale StopCause = "stale"
)

// Notice asks a worker to stop an attempt.
type Notice struct {
	ID      uint64    `json:"id"`
	Attempt uint32    `json:"attempt"`
	Cause   StopCause `json:"cause"`
}

// Fields implements Message.
func (m *Notice) Fields(c *codec.Coder) {
	codec.Uint(c, &m.ID)
	codec.Uint(c, &m.Attempt)
	codec.Name(c, &m.Cause)
}

// Notices is the reply to Attach and Heartbeat.
type Notices struct {
	Stop []Notice
	// Lease is how long an attempt lasts after its start or its last heartbeat.
	Lease time.Duration
}

// Fields implements Message.
func (m *Notices) Fields(c *codec.Coder) {
	codec.List(c, &m.Stop, codec.MaxElements, codec.Struct)
	codec.Int(c, &m.Lease)
}

// Stream is one of an attempt's two outputs.
type Stream uint8

// The streams.
const (
	Stdout Stream = 1
	Stderr Stream = 2
)

// WriteOutput stores output at an offset. The reply, Done, means that it is on disk.
// Sending bytes again is harmless; a gap is refused.
type WriteOutput struct {
	Instance string
	ID       uint64
	Attempt  uint32
	Stream   Stream
	Offset   int64
	// Data is at most MaxChunk bytes.
	Data []byte
}

// Op implements Request.
func (*WriteOutput) Op() Op { return OpWriteOutput }

// Fields implements Message.
func (m *WriteOutput) Fields(c *codec.Coder) {
	codec.Name(c, &m.Instance)
	codec.Uint(c, &m.ID)
	codec.Uint(c, &m.Attempt)
	codec.Uint(c, &m.Stream)
	codec.Int(c, &m.Offset)
	codec.Bytes(c, &m.Data)
}

// SetProgress says how far a running attempt is. The reply is Done.
type SetProgress struct {
	ID       uint64
	Attempt  uint32
	Progress Progress
}

// Op implements Request.
func (*SetProgress) Op() Op { return OpSetProgress }

// Fields implements Message.
func (m *SetProgress) Fields(c *codec.Coder) {
	codec.Uint(c, &m.ID)
	codec.Uint(c, &m.Attempt)
	c.Record(&m.Progress)
}
