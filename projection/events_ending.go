package projection

import (
	"fmt"
	"slices"

	"github.com/stint/stint/projection/codec"
)

// CancelRequested records a cancel. An accepted job is canceled by it.
type CancelRequested struct {
	Link
	By string
	// Phase is the job's afterwards.
	Phase Phase
}

// Fields implements codec.Record.
func (e *CancelRequested) Fields(c *codec.Coder) {
	c.Record(&e.Link)
	codec.Name(c, &e.By)
	codec.Uint(c, &e.Phase)
}

// Type implements Body.
func (*CancelRequested) Type() Type { return TypeCancelRequested }

func (e *CancelRequested) apply(s *State, seq uint64, now Time) error {
	var job Job
	if err := e.follow(s, &job); err != nil {
		return err
	}
	if job.Phase.Final() || job.Flags.Has(FlagCancel) || e.Phase != job.phaseAfterCancel() {
		return wrongPhase(&job)
	}
	next := job
	next.Last = seq
	next.Flags |= FlagCancel
	if e.Phase == Canceled {
		next.finish(Canceled, seq, now)
	}
	s.change(&job, &next)
	return nil
}

func (j *Job) phaseAfterCancel() Phase {
	if j.Phase == Accepted {
		return Canceled
	}
	return j.Phase
}

// DeadlinePassed expires a job that was waiting.
type DeadlinePassed struct {
	Link
}

// Type implements Body.
func (*DeadlinePassed) Type() Type { return TypeDeadlinePassed }

func (e *DeadlinePassed) apply(s *State, seq uint64, now Time) error {
	var job Job
	if err := e.follow(s, &job); err != nil {
		return err
	}
	if job.Phase != Accepted || !job.pastDeadline(now) {
		return wrongPhase(&job)
	}
	next := job
	next.finish(Expired, seq, now)
	s.change(&job, &next)
	return nil
}

// Orphaned cancels a job because a parent ended without succeeding.
type Orphaned struct {
	Link
	Parent uint64
	// ParentPhase is how the parent ended.
	ParentPhase Phase
}

// Fields implements codec.Record.
func (e *Orphaned) Fields(c *codec.Coder) {
	c.Record(&e.Link)
	codec.Uint(c, &e.Parent)
	codec.Uint(c, &e.ParentPhase)
}

// Type implements Body.
func (*Orphaned) Type() Type { return TypeOrphaned }

func (e *Orphaned) apply(s *State, seq uint64, now Time) error {
	var job Job
	if err := e.follow(s, &job); err != nil {
		return err
	}
	if job.Phase != Accepted {
		return wrongPhase(&job)
	}
	_, isParent := slices.BinarySearch(s.Parents(job.ID), e.Parent)
	if parent := s.jobs.core(e.Parent); !isParent || parent == nil || !parent.Phase.spoils() {
		return fmt.Errorf("job %d is no failed parent of job %d", e.Parent, job.ID)
	}
	next := job
	next.Flags |= FlagOrphaned
	next.finish(Canceled, seq, now)
	s.change(&job, &next)
	return nil
}

// spoils reports whether a parent in this phase dooms its children.
func (p Phase) spoils() bool { return p.Final() && p != Succeeded }
