package protocol

import (
	"time"

	"github.com/stint/stint/projection/codec"
)

// Show asks for one job, by ID or else by the caller's Key. The reply is a Job.
type Show struct {
	ID  uint64
	Key string
	// Env asks for a command's stored environment.
	Env bool
}

// Op implements Request.
func (*Show) Op() Op { return OpShow }

// Fields implements Message.
func (m *Show) Fields(c *codec.Coder) {
	codec.Uint(c, &m.ID)
	codec.String(c, &m.Key)
	codec.Bool(c, &m.Env)
}

// Filter selects jobs. An empty field selects all.
type Filter struct {
	States []State
	Queue  string
	Label  string
	// Since selects jobs submitted at or after it.
	Since time.Time
	Kind  string
	Owner string
	Group string
}

// Fields implements Message.
func (m *Filter) Fields(c *codec.Coder) {
	codec.List(c, &m.States, MaxBatch, codec.Name)
	codec.Name(c, &m.Queue)
	codec.Name(c, &m.Label)
	codec.Time(c, &m.Since)
	codec.Name(c, &m.Kind)
	codec.Name(c, &m.Owner)
	codec.Name(c, &m.Group)
}

// List asks for a page of the jobs that the caller may see. The reply is a Page.
type List struct {
	Filter Filter
	// From is the id to begin at, or 0 for the first page.
	From uint64
	// Limit bounds the page. The service may send fewer, and sends at most MaxBatch.
	Limit int
	// Newest lists by falling id.
	Newest bool
	// IDsOnly fills Page.IDs instead of Page.Jobs, which is much cheaper.
	IDsOnly bool
	// Through leaves out later ids, so that a listing under load has an end. 0 is no bound.
	Through uint64
}

// Op implements Request.
func (*List) Op() Op { return OpList }

// Fields implements Message.
func (m *List) Fields(c *codec.Coder) {
	c.Record(&m.Filter)
	codec.Uint(c, &m.From)
	codec.Int(c, &m.Limit)
	codec.Bool(c, &m.Newest)
	codec.Bool(c, &m.IDsOnly)
	codec.Uint(c, &m.Through)
}

// Page is part of a listing.
type Page struct {
	Jobs []Job    `json:"jobs"`
	IDs  []uint64 `json:"-"`
	// Next is the From of the next page, or 0 after the last.
	Next uint64 `json:"next,omitempty"`
	// LastID is the highest id given out so far.
	LastID uint64 `json:"-"`
}

// Fields implements Message.
func (m *Page) Fields(c *codec.Coder) {
	codec.List(c, &m.Jobs, MaxBatch, codec.Struct)
	codec.List(c, &m.IDs, MaxBatch, codec.Uint)
	codec.Uint(c, &m.Next)
	codec.Uint(c, &m.LastID)
}

// GetResult asks for a succeeded job's result. The reply is a Result.
type GetResult struct {
	ID uint64
	// Child lets a worker on a granted queue read a parent of this running job.
	Child uint64
}

// Op implements Request.
func (*GetResult) Op() Op { return OpResult }

// Fields implements Message.
func (m *GetResult) Fields(c *codec.Coder) {
	codec.Uint(c, &m.ID)
	codec.Uint(c, &m.Child)
}

// Result is what a job returned. For a command it is empty: its output is read apart.
type Result struct {
	Data []byte
}

// Fields implements Message.
func (m *Result) Fields(c *codec.Coder) {
	codec.Bytes(c, &m.Data)
}

// Wait is answered when every job is final or unknown, or after Within. The
// reply is Answers, with each job's state at that moment.
type Wait struct {
	IDs    []uint64
	Within time.Duration
}

// Op implements Request.
func (*Wait) Op() Op { return OpWait }

// Fields implements Message.
func (m *Wait) Fields(c *codec.Coder) {
	codec.List(c, &m.IDs, MaxBatch, codec.Uint)
	codec.Int(c, &m.Within)
}

// ReadOutput asks for part of an attempt's output. The reply is an Output.
type ReadOutput struct {
	ID uint64
	// Attempt is 0 for the latest.
	Attempt uint32
	// StdoutAt and StderrAt are the offsets to read from.
	StdoutAt, StderrAt int64
	// Limit bounds the bytes of each stream. 0 means MaxChunk.
	Limit int
	// Within is how long to wait for news when there is nothing to send and more may come.
	Within time.Duration
}

// Op implements Request.
func (*ReadOutput) Op() Op { return OpReadOutput }

// Fields implements Message.
func (m *ReadOutput) Fields(c *codec.Coder) {
	codec.Uint(c, &m.ID)
	codec.Uint(c, &m.Attempt)
	codec.Int(c, &m.StdoutAt)
	codec.Int(c, &m.StderrAt)
	codec.Int(c, &m.Limit)
	codec.Int(c, &m.Within)
}

// Output is part of an attempt's output.
type Output struct {
	// Attempt is the one that was read, or 0 if none has started.
	Attempt        uint32
	Stdout, Stderr []byte
	// StdoutSum and StderrSum give each stream's whole size so far.
	StdoutSum, StderrSum StreamSum
	// Ended means that the attempt is over, or that the job ended without it.
	Ended bool
	// Sealed means that the sums are those in the attempt's report, checksums included.
	Sealed bool
	// State and Latest are the job's state and its latest attempt.
	State  State
	Latest uint32
}

// Fields implements Message.
func (m *Output) Fields(c *codec.Coder) {
	codec.Uint(c, &m.Attempt)
	codec.Bytes(c, &m.Stdout)
	codec.Bytes(c, &m.Stderr)
	c.Record(&m.StdoutSum)
	c.Record(&m.StderrSum)
	codec.Bool(c, &m.Ended)
	codec.Bool(c, &m.Sealed)
	codec.Name(c, &m.State)
	codec.Uint(c, &m.Latest)
}

// StreamSum is the size and CRC32C of an output stream.
type StreamSum struct {
	Size int64
	CRC  uint32
}

// Fields implements Message.
func (m *StreamSum) Fields(c *codec.Coder) {
	codec.Int(c, &m.Size)
	codec.Uint(c, &m.CRC)
}
