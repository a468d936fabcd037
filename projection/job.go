package projection

import (
	"crypto/sha256"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/stint/stint/projection/codec"
)

// Phase is a job's state.
type Phase uint8

// The phases. Zero stands for a job that does not exist.
const (
	Accepted Phase = iota + 1
	Running
	Unknown
	Succeeded
	Failed
	Canceled
	Expired
	phaseCount
)

var phaseNames = [phaseCount]string{"", "accepted", "running", "unknown", "succeeded", "failed", "canceled", "expired"}

func (p Phase) String() string {
	if p >= phaseCount {
		return "invalid"
	}
	return phaseNames[p]
}

// Final reports whether the phase can never change.
func (p Phase) Final() bool { return p >= Succeeded }

// Ending is how an attempt ended.
type Ending uint8

// The endings.
const (
	EndSucceeded Ending = iota + 1
	EndTemporary
	EndPermanent
	EndStopped
	EndReleased
	EndLost
	EndResolvedNotApplied
	EndResolvedSucceeded
	EndResolvedFailed
	endingCount
)

var endingNames = [endingCount]string{
	"", "succeeded", "temporary_failure", "permanent_failure", "stopped", "released", "lost",
	"resolved_not_applied", "resolved_succeeded", "resolved_failed",
}

func (e Ending) String() string {
	if e >= endingCount {
		return "invalid"
	}
	return endingNames[e]
}

// Resolved reports whether a person gave this ending.
func (e Ending) Resolved() bool { return e >= EndResolvedNotApplied }

// counts reports whether the attempt is one of the job's tries.
func (e Ending) counts() bool { return e != EndReleased && e != EndResolvedNotApplied }

// Flags are a job's yes-or-no facts.
type Flags uint8

// The flags.
const (
	// FlagCancel means that a cancel was requested.
	FlagCancel Flags = 1 << iota
	// FlagLibraryKey means that no user chose the key, so it need only outlast resends.
	FlagLibraryKey
	// FlagResumable means that the latest attempt's worker was lost, and still counts if it comes back.
	FlagResumable
	// FlagOnSlot means that the latest attempt went to one of the service's own runners.
	FlagOnSlot
	// FlagHasParents means that the job has an entry in State.Parents.
	FlagHasParents
	// FlagOrphaned means that the job was canceled because a parent did not succeed.
	FlagOrphaned
	// FlagOutputLost means that a repair found stored output that does not match its report.
	FlagOutputLost
)

// Has reports whether flag is set.
func (f Flags) Has(flag Flags) bool { return f&flag != 0 }

// Job is what State knows of a job. Its text and bytes stay in the events that it names.
// The three parts are stored apart, so that a job pays for Trail and Links only once it uses them.
type Job struct {
	ID uint64
	// Class is shared between jobs and never changes.
	*Class
	Core
	Trail
	Links
}

// Core is the part of a job that every job has. Snapshots hold its bytes as they lie in memory.
type Core struct {
	KeyHash   KeyHash
	LabelHash uint32
	// Print is the fingerprint of the request as written.
	Print uint64
	// Seq is the job's Submitted event.
	Seq     uint64
	Created Time
	// At is the ready time while accepted, the start or resumption while running, and else the end.
	At Time
	// Size is the length of the payload.
	Size  uint32
	Phase Phase
	Flags Flags
	_     [2]byte
}

// Trail is what has happened to a job since it was accepted. Snapshots hold it as they do Core.
type Trail struct {
	// Last is the job's latest event after Seq, or 0. Each such event names the one before.
	Last uint64
	// Outcome is the event that ended the latest attempt to end, or the job.
	Outcome uint64
	// Instance is the worker of the latest attempt.
	Instance uint64
	// Stored counts the bytes of the result and of all reported output.
	Stored int64
	// Attempt is the number of the latest attempt; Tries is how many count against Attempts.
	Attempt uint32
	Tries   uint16
	// Ending is that of the latest attempt, or 0 while it runs.
	Ending Ending
	// Refused counts the stale reports that were logged.
	Refused uint8
}

// Links is what few jobs have. Snapshots hold it as they do Core.
type Links struct {
	// Deadline is 0 for none.
	Deadline Time
	// Body is the event with the payload and label, if that is not Seq: a retry or a
	// scheduled job shares them with its origin.
	Body uint64
	// Env is the EnvironmentStored event of a command, and EnvSize its size.
	Env, EnvSize       uint64
	RetryOf, RetriedAs uint64
}

// LastSeq returns the job's latest event.
func (j *Job) LastSeq() uint64 { return max(j.Last, j.Seq) }

// BodySeq returns the event that has the job's payload and label.
func (j *Job) BodySeq() uint64 {
	if j.Body != 0 {
		return j.Body
	}
	return j.Seq
}

func (j *Job) link() Link { return Link{ID: j.ID, Prev: j.LastSeq()} }

// Class is what many jobs have in common: whose they are, where they run, and their policy.
type Class struct {
	Owner, Queue, Kind string
	Attempts           uint16
	Priority           int16
	Idempotent         bool
	// RetryDelay alone is a fixed delay. With RetryMax it is the first step of a
	// backoff. With neither, the default backoff applies.
	RetryDelay, RetryMax time.Duration
	Timeout              time.Duration
	Group                string
	GroupLimit           uint32
	MaxMemory            int64
}

// Fields implements codec.Record.
func (k *Class) Fields(c *codec.Coder) {
	codec.Name(c, &k.Owner)
	codec.Name(c, &k.Queue)
	codec.Name(c, &k.Kind)
	codec.Uint(c, &k.Attempts)
	codec.Int(c, &k.Priority)
	codec.Bool(c, &k.Idempotent)
	codec.Int(c, &k.RetryDelay)
	codec.Int(c, &k.RetryMax)
	codec.Int(c, &k.Timeout)
	codec.Name(c, &k.Group)
	codec.Uint(c, &k.GroupLimit)
	codec.Int(c, &k.MaxMemory)
}

// KeyHash stands for an owner's key: the first 96 bits of a SHA-256.
type KeyHash [12]byte

// HashKey returns the KeyHash of a key.
func HashKey(owner, key string) KeyHash {
	var room [128]byte
	sum := sha256.Sum256(append(append(append(room[:0], owner...), 0), key...))
	return KeyHash(sum[:len(KeyHash{})])
}

// HashLabel returns a value that rules out most jobs without reading their labels. It is 0 for no label.
func HashLabel(label string) uint32 {
	if label == "" {
		return 0
	}
	return uint32(xxhash.Sum64String(label)) | 1
}
