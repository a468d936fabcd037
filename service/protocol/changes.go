package protocol

import "github.com/stint/stint/projection/codec"

// Cancel asks that jobs not run, or stop. The reply is Answers.
type Cancel struct {
	IDs []uint64
}

// Op implements Request.
func (*Cancel) Op() Op { return OpCancel }

// Fields implements Message.
func (m *Cancel) Fields(c *codec.Coder) {
	codec.List(c, &m.IDs, MaxBatch, codec.Uint)
}

// Retry makes a new job from each final one. The reply is Answers about the new jobs.
type Retry struct {
	IDs []uint64
}

// Op implements Request.
func (*Retry) Op() Op { return OpRetry }

// Fields implements Message.
func (m *Retry) Fields(c *codec.Coder) {
	codec.List(c, &m.IDs, MaxBatch, codec.Uint)
}

// Resolution is what a person found out about a lost attempt.
type Resolution string

// The resolutions.
const (
	AsNotApplied Resolution = "not-applied"
	AsSucceeded  Resolution = "succeeded"
	AsFailed     Resolution = "failed"
)

// Resolve settles an unknown job. It names the attempt, so that a resend cannot
// settle a later one. The reply is an Answer.
type Resolve struct {
	ID      uint64
	Attempt uint32
	As      Resolution
	Note    string
}

// Op implements Request.
func (*Resolve) Op() Op { return OpResolve }

// Fields implements Message.
func (m *Resolve) Fields(c *codec.Coder) {
	codec.Uint(c, &m.ID)
	codec.Uint(c, &m.Attempt)
	codec.Name(c, &m.As)
	codec.String(c, &m.Note)
}
