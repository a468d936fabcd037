package protocol

import (
	"time"

	"github.com/stint/stint/projection/codec"
)

// The built-in kinds, and the queue of a job that names none.
const (
	KindCommand  = "command"
	KindChecksum = "checksum"
	KindDouble   = "double"
	DefaultQueue = "default"
)

// NoDelay as a RetryDelay retries at once. Zero would mean the default.
const NoDelay = time.Nanosecond

// Spec describes a job to submit. Only Kind is required.
type Spec struct {
	// Kind says which workers can run the job.
	Kind string
	// Payload is at most MaxPayload bytes. For a command it is a Command's Payload.
	Payload []byte
	// Key makes a repeated submit return the first job. By default the library makes one.
	Key string
	// Queue defaults to DefaultQueue.
	Queue string
	// LibraryKey marks a key that was made only to cover resends, and is kept for minutes.
	LibraryKey bool
	// Label is free text to filter by.
	Label string
	// Priority orders ready jobs, higher first, from -32768 to 32767.
	Priority int
	// Idempotent says that running the job twice does no harm, so a lost attempt is retried.
	Idempotent bool
	// Attempts bounds the tries. The default is the queue's, else 3 if Idempotent, else 1.
	Attempts int
	// RetryDelay is the fixed wait before a retry. The default is the queue's, else
	// a backoff with jitter from 1 second to 5 minutes.
	RetryDelay time.Duration
	// RetryMax turns RetryDelay into the first step of a backoff that doubles up to this.
	RetryMax time.Duration
	// Timeout bounds each attempt. The default is the queue's, else none.
	Timeout time.Duration
	// Delay holds the job back for this long. NotBefore is the same as an instant.
	Delay     time.Duration
	NotBefore time.Time
	// Deadline is how long after acceptance an attempt may still start. DeadlineAt is
	// the same as an instant. The default is no deadline.
	Deadline   time.Duration
	DeadlineAt time.Time
	// CleanEnv keeps the submitter's environment from a command.
	CleanEnv bool
	// After and AfterKeys name jobs of the same owner that must succeed first.
	After     []uint64
	AfterKeys []string
	// Group names jobs of one owner, in any queue, of which GroupLimit run at a time. The default limit is 1.
	Group      string
	GroupLimit int
	// MaxMemory bounds a command's memory in bytes. The default is no bound.
	MaxMemory int64
}

// Fields implements Message.
func (m *Spec) Fields(c *codec.Coder) {
	codec.Name(c, &m.Kind)
	codec.Bytes(c, &m.Payload)
	codec.String(c, &m.Key)
	codec.Name(c, &m.Queue)
	codec.Bool(c, &m.LibraryKey)
	codec.Name(c, &m.Label)
	codec.Int(c, &m.Priority)
	codec.Bool(c, &m.Idempotent)
	codec.Int(c, &m.Attempts)
	codec.Int(c, &m.RetryDelay)
	codec.Int(c, &m.RetryMax)
	codec.Int(c, &m.Timeout)
	codec.Int(c, &m.Delay)
	codec.Time(c, &m.NotBefore)
	codec.Int(c, &m.Deadline)
	codec.Time(c, &m.DeadlineAt)
	codec.Bool(c, &m.CleanEnv)
	codec.List(c, &m.After, MaxParents, codec.Uint)
	codec.List(c, &m.AfterKeys, MaxParents, codec.String)
	codec.Name(c, &m.Group)
	codec.Int(c, &m.GroupLimit)
	codec.Int(c, &m.MaxMemory)
}

// Environment is what a command inherits from its submitter. It is never compared.
type Environment struct {
	Vars  []string
	Umask uint32
}

// Fields implements Message.
func (m *Environment) Fields(c *codec.Coder) {
	codec.List(c, &m.Vars, codec.MaxElements, codec.String)
	codec.Uint(c, &m.Umask)
}

// Submit offers jobs. The reply is Answers, one for each job, in order.
type Submit struct {
	Jobs []Spec
	// Environment serves every command in Jobs, and is stored once.
	Environment *Environment
	// WaitForRoom holds a job that finds its queue full, and those behind it, up to this long.
	WaitForRoom time.Duration
	// ResentAfter is the time since this request was first sent. Past the time for which
	// library-made keys are kept, the service answers outcome_unknown rather than risk a second job.
	ResentAfter time.Duration
}

// Op implements Request.
func (*Submit) Op() Op { return OpSubmit }

// Fields implements Message.
func (m *Submit) Fields(c *codec.Coder) {
	codec.List(c, &m.Jobs, MaxBatch, codec.Struct)
	codec.Optional(c, &m.Environment, codec.Struct)
	codec.Int(c, &m.WaitForRoom)
	codec.Int(c, &m.ResentAfter)
}

// Answer says what a request did to one job.
type Answer struct {
	ID    uint64 `json:"id,omitempty"`
	State State  `json:"state,omitempty"`
	// Duplicate means that an earlier request had already done this.
	Duplicate       bool   `json:"duplicate"`
	Attempt         uint32 `json:"attempt"`
	CancelRequested bool   `json:"cancel_requested"`
	// Err is why this job was refused. Other jobs of the request are not affected.
	Err *Error `json:"-"`
	// Key is filled in by the library for a submit.
	Key string `json:"key,omitempty"`
}

// Fields implements Message.
func (m *Answer) Fields(c *codec.Coder) {
	codec.Uint(c, &m.ID)
	codec.Name(c, &m.State)
	codec.Bool(c, &m.Duplicate)
	codec.Uint(c, &m.Attempt)
	codec.Bool(c, &m.CancelRequested)
	codec.Optional(c, &m.Err, codec.Struct)
}

// Answers is the reply to a request about several jobs.
type Answers struct {
	Jobs []Answer
}

// Fields implements Message.
func (m *Answers) Fields(c *codec.Coder) {
	codec.List(c, &m.Jobs, MaxBatch, codec.Struct)
}
