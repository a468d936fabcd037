package projection

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stint/stint/projection/codec"
)

// maxID leaves the top 16 bits of an id free for the index.
const maxID = 1<<48 - 1

// EnvironmentStored holds what commands inherit. Many jobs may name one.
type EnvironmentStored struct {
	Vars  []string
	Umask uint32
}

// Fields implements codec.Record.
func (e *EnvironmentStored) Fields(c *codec.Coder) {
	codec.List(c, &e.Vars, codec.MaxElements, codec.String)
	codec.Uint(c, &e.Umask)
}

// Type implements Body.
func (*EnvironmentStored) Type() Type { return TypeEnvironmentStored }

func (*EnvironmentStored) apply(*State, uint64, Time) error { return nil }

// Submitted accepts a job.
type Submitted struct {
	ID    uint64
	Class Class
	Key   string
	// KeyHash is HashKey of the owner and Key, stored so that a fold need not hash.
	KeyHash KeyHash
	Print   uint64
	Payload []byte
	// LibraryKey means that no user chose the key.
	LibraryKey bool
	Label      string
	// Ready is 0 for at once, and Deadline 0 for none.
	Ready, Deadline Time
	Env, EnvSize    uint64
	// After is sorted.
	After  []uint64
	Origin Origin
}

// Origin is where a job that the service made has its payload and label from.
type Origin struct {
	Body      uint64
	Size      uint32
	LabelHash uint32
	RetryOf   uint64
	Schedule  string
}

// Fields implements codec.Record.
func (e *Origin) Fields(c *codec.Coder) {
	codec.Uint(c, &e.Body)
	codec.Uint(c, &e.Size)
	codec.Uint(c, &e.LabelHash)
	codec.Uint(c, &e.RetryOf)
	codec.Name(c, &e.Schedule)
}

// Fields implements codec.Record.
func (e *Submitted) Fields(c *codec.Coder) {
	codec.Uint(c, &e.ID)
	c.Record(&e.Class)
	codec.String(c, &e.Key)
	codec.Array(c, e.KeyHash[:])
	codec.Uint(c, &e.Print)
	codec.Bytes(c, &e.Payload)
	codec.Bool(c, &e.LibraryKey)
	codec.Name(c, &e.Label)
	codec.Int(c, &e.Ready)
	codec.Int(c, &e.Deadline)
	codec.Uint(c, &e.Env)
	codec.Uint(c, &e.EnvSize)
	codec.List(c, &e.After, codec.MaxElements, codec.Uint)
	c.Record(&e.Origin)
}

// Type implements Body.
func (*Submitted) Type() Type { return TypeSubmitted }

func (e *Submitted) apply(s *State, seq uint64, now Time) error {
	if err := e.check(s, seq); err != nil {
		return err
	}
	job := Job{
		ID: e.ID, Class: s.intern(&e.Class),
		Core: Core{
			KeyHash: e.KeyHash, LabelHash: HashLabel(e.Label), Print: e.Print, Seq: seq,
			Created: now, At: max(now, e.Ready), Size: uint32(len(e.Payload)), Phase: Accepted,
		},
		Links: Links{Deadline: e.Deadline, Body: e.Origin.Body, Env: e.Env, EnvSize: e.EnvSize, RetryOf: e.Origin.RetryOf},
	}
	if e.Origin.Body != 0 {
		job.Size, job.LabelHash = e.Origin.Size, e.Origin.LabelHash
	}
	if e.LibraryKey {
		job.Flags |= FlagLibraryKey
	}
	if len(e.After) > 0 {
		job.Flags |= FlagHasParents
		s.parents.Set(e.ID, slices.Clone(e.After))
	}
	if job.RetryOf != 0 {
		original, _ := s.Job(job.RetryOf)
		original.RetriedAs = e.ID
		s.change(&original, &original)
	}
	s.LastID = e.ID
	s.change(&Job{}, &job)
	return nil
}

func (e *Submitted) check(s *State, seq uint64) error {
	switch {
	case e.ID != s.LastID+1 || e.ID > maxID:
		return fmt.Errorf("job %d cannot follow job %d", e.ID, s.LastID)
	case e.Class.Attempts == 0 || e.Class.Group != "" && e.Class.GroupLimit == 0:
		return errors.New("the job could never start")
	case e.Env >= seq || e.Origin.Body >= seq:
		return errors.New("the job names a later event")
	case s.index != nil && s.index.keys.find(&s.jobs, e.KeyHash, s.LastID) != 0:
		return fmt.Errorf("key %q is taken", e.Key)
	}
	for i, id := range e.After {
		if s.jobs.core(id) == nil || i > 0 && id <= e.After[i-1] {
			return fmt.Errorf("parent %d is missing or out of order", id)
		}
	}
	if id := e.Origin.RetryOf; id != 0 {
		if original, _ := s.Job(id); !original.Phase.Final() || original.RetriedAs != 0 {
			return fmt.Errorf("job %d cannot be retried", id)
		}
	}
	return nil
}

// Forgotten drops a finished job, with its key and its output.
type Forgotten struct {
	Link
}

// Type implements Body.
func (*Forgotten) Type() Type { return TypeForgotten }

func (e *Forgotten) apply(s *State, _ uint64, _ Time) error {
	var job Job
	if err := e.follow(s, &job); err != nil {
		return err
	}
	if !job.Phase.Final() {
		return wrongPhase(&job)
	}
	gone := job
	gone.Phase = 0
	s.change(&job, &gone)
	if job.Flags.Has(FlagHasParents) {
		s.parents.Delete(job.ID)
	}
	if queue := s.queue(job.Queue); queue.Tally.Jobs() == 0 && !queue.Released && queue.isDefault() {
		delete(s.queues, job.Queue)
		s.lastQueue = nil
	}
	return nil
}
