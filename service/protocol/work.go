package protocol

import (
	"time"

	"github.com/stint/stint/projection/codec"
)

// Outcome is how an attempt ended.
type Outcome string

// The outcomes that a worker reports.
const (
	OutcomeSucceeded Outcome = "succeeded"
	// OutcomeTemporary is a failure that another attempt might not meet.
	OutcomeTemporary Outcome = "temporary_failure"
	OutcomePermanent Outcome = "permanent_failure"
	// OutcomeStopped says that the attempt stopped because of a cancel or the deadline.
	OutcomeStopped Outcome = "stopped"
	// OutcomeReleased hands back an attempt that was never touched.
	OutcomeReleased Outcome = "released"
	// OutcomeLost says that nobody knows whether the attempt took effect.
	OutcomeLost Outcome = "lost"
)

// The outcomes that only a resolve gives.
const (
	OutcomeResolvedNotApplied Outcome = "resolved_not_applied"
	OutcomeResolvedSucceeded  Outcome = "resolved_succeeded"
	OutcomeResolvedFailed     Outcome = "resolved_failed"
)

// Work reports attempts that ended and then claims new ones. Either half may be
// empty. The reply is Assigned.
type Work struct {
	// Instance is a random id, made once for each worker.
	Instance string
	// Epoch is that of the instance's latest Attach. A claim with an older one gets nothing.
	Epoch uint64
	// Reports say how attempts ended.
	Reports []Report
	// Max is how many attempts to claim, at most MaxBatch.
	Max int
	// Kinds lists what the worker can run. A claim needs at least one.
	Kinds []string
	// Queues is empty for every queue.
	Queues []string
	// Within is how long the claim may wait for a job. A request with reports never
	// waits, so that their answers are not held back.
	Within time.Duration
}

// Op implements Request.
func (*Work) Op() Op { return OpWork }

// Fields implements Message.
func (m *Work) Fields(c *codec.Coder) {
	codec.Name(c, &m.Instance)
	codec.Uint(c, &m.Epoch)
	codec.List(c, &m.Reports, MaxBatch, codec.Struct)
	codec.Int(c, &m.Max)
	codec.List(c, &m.Kinds, MaxBatch, codec.Name)
	codec.List(c, &m.Queues, MaxBatch, codec.Name)
	codec.Int(c, &m.Within)
}

// Report says how an attempt ended.
type Report struct {
	ID      uint64
	Attempt uint32
	Outcome Outcome
	// Result is kept only for a success, and is at most MaxPayload bytes.
	Result []byte
	// Reason is cut to MaxNote bytes.
	Reason   string
	ExitCode *int
	// Stdout and Stderr sum up the output that was written before this report.
	Stdout, Stderr StreamSum
}

// Fields implements Message.
func (m *Report) Fields(c *codec.Coder) {
	codec.Uint(c, &m.ID)
	codec.Uint(c, &m.Attempt)
	codec.Name(c, &m.Outcome)
	codec.Bytes(c, &m.Result)
	codec.String(c, &m.Reason)
	codec.Optional(c, &m.ExitCode, codec.Int)
	c.Record(&m.Stdout)
	c.Record(&m.Stderr)
}

// Idle says why a claim got nothing.
type Idle string

// The reasons for an empty claim.
const (
	// IdleEmpty means that there is no job for this worker.
	IdleEmpty Idle = "empty"
	// IdleWaiting means that there are jobs, and each waits for a time, a parent or a limit.
	IdleWaiting Idle = "waiting"
	// IdleStopped means that the queue is paused or the service is stopping.
	IdleStopped Idle = "stopped"
)

// Assigned is the reply to Work.
type Assigned struct {
	// Reports answers each report, in order.
	Reports []Answer
	// Jobs are the attempts that the worker now holds.
	Jobs []Assignment
	// Idle is set when a claim got nothing.
	Idle Idle
	// Waited is how long the service held the claim before it started these attempts and their leases.
	Waited time.Duration
}

// Fields implements Message.
func (m *Assigned) Fields(c *codec.Coder) {
	codec.List(c, &m.Reports, MaxBatch, codec.Struct)
	codec.List(c, &m.Jobs, MaxBatch, codec.Struct)
	codec.Name(c, &m.Idle)
	codec.Int(c, &m.Waited)
}

// Assignment is one attempt, handed to a worker.
type Assignment struct {
	ID      uint64
	Attempt uint32
	Kind    string
	Queue   string
	Owner   string
	Key     string
	Payload []byte
	// Idempotent says that the job is retried if this attempt is lost.
	Idempotent bool
	// Timeout and Deadline count from now, and are 0 for none. Passing the first is a
	// temporary failure; at the second the attempt should stop.
	Timeout, Deadline time.Duration
	Label             string
	// After lists the job's parents.
	After []uint64
	// Environment is set for a command. With CleanEnv it has no variables.
	Environment *Environment
	MaxMemory   int64
}

// Fields implements Message.
func (m *Assignment) Fields(c *codec.Coder) {
	codec.Uint(c, &m.ID)
	codec.Uint(c, &m.Attempt)
	codec.Name(c, &m.Kind)
	codec.Name(c, &m.Queue)
	codec.Name(c, &m.Owner)
	codec.String(c, &m.Key)
	codec.Bytes(c, &m.Payload)
	codec.Bool(c, &m.Idempotent)
	codec.Int(c, &m.Timeout)
	codec.Int(c, &m.Deadline)
	codec.Name(c, &m.Label)
	codec.List(c, &m.After, MaxParents, codec.Uint)
	codec.Optional(c, &m.Environment, codec.Struct)
	codec.Int(c, &m.MaxMemory)
}
