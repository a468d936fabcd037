package projection

import (
	"fmt"
	"math"
	"time"

	"github.com/stint/stint/projection/codec"
)

// Link ties an event to its job, and to that job's previous event. Following Prev
// gives a job's story without a scan of the log.
type Link struct {
	ID, Prev uint64
}

// Fields implements codec.Record.
func (e *Link) Fields(c *codec.Coder) {
	codec.Uint(c, &e.ID)
	codec.Uint(c, &e.Prev)
}

func (e *Link) link() Link { return *e }

func (e *Link) follow(s *State, job *Job) error {
	if !s.jobs.load(e.ID, job) {
		return fmt.Errorf("there is no job %d", e.ID)
	}
	if e.Prev != job.LastSeq() {
		return fmt.Errorf("job %d's previous event is %d, not %d", e.ID, job.LastSeq(), e.Prev)
	}
	return nil
}

func wrongPhase(job *Job) error {
	return fmt.Errorf("job %d is %s, at attempt %d", job.ID, job.Phase, job.Attempt)
}

// finish ends a job that has no attempt running.
func (j *Job) finish(phase Phase, seq uint64, now Time) {
	j.Phase, j.At, j.Last, j.Outcome = phase, now, seq, seq
	j.Flags &^= FlagResumable
}

// Started begins an attempt.
type Started struct {
	Link
	Attempt  uint32
	Instance uint64
	Worker   string
	// OnSlot means that the worker is one of the service's own runners.
	OnSlot bool
}

// Fields implements codec.Record.
func (e *Started) Fields(c *codec.Coder) {
	c.Record(&e.Link)
	codec.Uint(c, &e.Attempt)
	codec.Uint(c, &e.Instance)
	codec.Name(c, &e.Worker)
	codec.Bool(c, &e.OnSlot)
}

// Type implements Body.
func (*Started) Type() Type { return TypeStarted }

func (e *Started) apply(s *State, seq uint64, now Time) error {
	var job Job
	if err := e.follow(s, &job); err != nil {
		return err
	}
	switch {
	case job.Phase != Accepted || e.Attempt != job.Attempt+1 || e.Attempt == 0 || job.Tries >= job.Attempts:
		return wrongPhase(&job)
	case now < job.At || job.pastDeadline(now):
		return fmt.Errorf("job %d may not start at %d", job.ID, now)
	}
	if queue := s.queue(job.Queue); queue.Rate > 0 {
		queue.Paced = max(queue.Paced, now).Add(queue.interval())
	}
	next := job
	next.Phase, next.At, next.Last, next.Attempt, next.Instance, next.Ending = Running, now, seq, e.Attempt, e.Instance, 0
	next.Tries++
	if next.Flags &^= FlagResumable | FlagOnSlot; e.OnSlot {
		next.Flags |= FlagOnSlot
	}
	s.change(&job, &next)
	return nil
}

func (j *Job) pastDeadline(t Time) bool { return j.Deadline != 0 && t >= j.Deadline }

// OutputSum is the size and CRC32C of an output stream.
type OutputSum struct {
	Size int64
	CRC  uint32
}

// Fields implements codec.Record.
func (o *OutputSum) Fields(c *codec.Coder) {
	codec.Int(c, &o.Size)
	codec.Uint(c, &o.CRC)
}

// Ended ends an attempt, by a report, a loss or a resolve, and says what became of the job.
type Ended struct {
	Link
	Attempt uint32
	Ending  Ending
	Phase   Phase
	// Ran is the time since the attempt started or resumed; it is 0 for a resolve.
	Ran time.Duration
	// Reporter is the instance that reported. It is 0 if the service or a person ended the attempt.
	Reporter uint64
	Result   []byte
	// Reason is the worker's reason, the cause of the loss, or the resolve's note.
	Reason         string
	ExitCode       *int
	Stdout, Stderr OutputSum
	// Ready is the next ready time, if Phase is Accepted.
	Ready Time
	// By is who resolved.
	By string
}

// Fields implements codec.Record.
func (e *Ended) Fields(c *codec.Coder) {
	c.Record(&e.Link)
	codec.Uint(c, &e.Attempt)
	codec.Uint(c, &e.Ending)
	codec.Uint(c, &e.Phase)
	codec.Int(c, &e.Ran)
	codec.Uint(c, &e.Reporter)
	codec.Bytes(c, &e.Result)
	codec.String(c, &e.Reason)
	codec.Optional(c, &e.ExitCode, codec.Int)
	c.Record(&e.Stdout)
	c.Record(&e.Stderr)
	codec.Int(c, &e.Ready)
	codec.Name(c, &e.By)
}

// Type implements Body.
func (*Ended) Type() Type { return TypeEnded }

func (e *Ended) apply(s *State, seq uint64, now Time) error {
	var job Job
	if err := e.follow(s, &job); err != nil {
		return err
	}
	from := Running
	if e.Ending.Resolved() {
		from = Unknown
	}
	switch {
	case job.Phase != from || e.Attempt != job.Attempt || e.Reporter != 0 && e.Reporter != job.Instance:
		return wrongPhase(&job)
	case e.Ending == 0 || e.Ending >= endingCount || e.Phase != job.phaseAfter(e.Ending, max(now, e.Ready)):
		return fmt.Errorf("job %d cannot be %s after the ending %q", job.ID, e.Phase, e.Ending)
	}
	next := job
	next.Phase, next.At, next.Last, next.Outcome, next.Ending = e.Phase, now, seq, seq, e.Ending
	next.Stored += int64(len(e.Result)) + e.Stdout.Size + e.Stderr.Size
	if !e.Ending.counts() {
		next.Tries--
	}
	switch {
	case e.Phase.Final():
		next.Flags &^= FlagResumable
	case e.Ending == EndLost && e.Reporter == 0:
		next.Flags |= FlagResumable
	}
	if e.Phase == Accepted {
		next.At = e.Ready
	}
	s.change(&job, &next)
	return nil
}

// phaseAfter is the table that decides a job when its attempt ends. The first row
// that fits wins. nextStart is the earliest that another attempt could start.
func (j *Job) phaseAfter(ending Ending, nextStart Time) Phase {
	cancel := j.Flags.Has(FlagCancel)
	switch {
	case ending == EndSucceeded || ending == EndResolvedSucceeded:
		return Succeeded
	case ending == EndStopped && cancel:
		return Canceled
	case ending == EndStopped:
		return Expired
	case ending == EndLost && !j.Idempotent:
		return Unknown
	case ending == EndPermanent || ending == EndResolvedFailed:
		return Failed
	case ending.counts() && j.Tries >= j.Attempts:
		return Failed
	case cancel:
		return Canceled
	case j.pastDeadline(nextStart):
		return Expired
	case j.Attempt == math.MaxUint32: // the number never wraps
		return Failed
	}
	return Accepted
}

// Resumed records that a lost attempt's worker came back in time.
type Resumed struct {
	Link
	Attempt uint32
}

// Fields implements codec.Record.
func (e *Resumed) Fields(c *codec.Coder) {
	c.Record(&e.Link)
	codec.Uint(c, &e.Attempt)
}

// Type implements Body.
func (*Resumed) Type() Type { return TypeResumed }

func (e *Resumed) apply(s *State, seq uint64, now Time) error {
	var job Job
	if err := e.follow(s, &job); err != nil {
		return err
	}
	if !job.Flags.Has(FlagResumable) || e.Attempt != job.Attempt {
		return wrongPhase(&job)
	}
	next := job
	next.Phase, next.At, next.Last, next.Ending = Running, now, seq, 0
	next.Flags &^= FlagResumable
	if !job.Ending.counts() {
		next.Tries++
	}
	s.change(&job, &next)
	return nil
}

// MaxRefusedReports bounds the stale reports that are logged for one job.
const MaxRefusedReports = 8

// ReportRefused records a stale report. It changes nothing but the job's story.
type ReportRefused struct {
	Link
	Attempt  uint32
	Ending   Ending
	Instance uint64
	Worker   string
}

// Fields implements codec.Record.
func (e *ReportRefused) Fields(c *codec.Coder) {
	c.Record(&e.Link)
	codec.Uint(c, &e.Attempt)
	codec.Uint(c, &e.Ending)
	codec.Uint(c, &e.Instance)
	codec.Name(c, &e.Worker)
}

// Type implements Body.
func (*ReportRefused) Type() Type { return TypeReportRefused }

func (e *ReportRefused) apply(s *State, seq uint64, _ Time) error {
	var job Job
	if err := e.follow(s, &job); err != nil {
		return err
	}
	job.Last = seq
	job.Refused++
	s.change(&job, &job)
	return nil
}
