package sequencer

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"math/bits"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/kinds"
	"github.com/stint/stint/service/protocol"
)

// checker does the checking and hashing of jobs, outside the lock. Jobs tend to come
// with the policy of the one before, so it remembers what it made of the last.
type checker struct {
	coder codec.Coder
	// written is a Spec as it was written, less its key and payload. policy is the last one that was valid.
	written, policy []byte
	policyHash      uint64
	class           projection.Class
	kind            kinds.Kind
	// jobs is lent to one submission at a time.
	jobs []projection.Submission
}

var checkers = sync.Pool{New: func() any { return new(checker) }}

// checkPolicy leaves the spec's class, but for its owner, in k.class.
func (k *checker) checkPolicy(spec *protocol.Spec) *protocol.Error {
	spec.Queue = cmp.Or(spec.Queue, protocol.DefaultQueue)
	key, libraryKey, payload := spec.Key, spec.LibraryKey, spec.Payload
	spec.Key, spec.LibraryKey, spec.Payload = "", false, nil
	k.written = k.coder.Encode(k.written[:0], spec)
	spec.Key, spec.LibraryKey, spec.Payload = key, libraryKey, payload
	if bytes.Equal(k.written, k.policy) {
		return nil
	}
	if refusal := checkPolicy(spec); refusal != nil {
		return refusal
	}
	k.written, k.policy, k.policyHash = k.policy, k.written, xxhash.Sum64(k.written)
	k.kind, _ = kinds.Lookup(spec.Kind)
	k.class = projection.Class{
		Queue: spec.Queue, Kind: spec.Kind, Attempts: uint16(spec.Attempts), Priority: int16(spec.Priority),
		Idempotent: spec.Idempotent || k.kind.Idempotent, RetryDelay: spec.RetryDelay, RetryMax: spec.RetryMax, Timeout: spec.Timeout,
		Group: spec.Group, GroupLimit: uint32(spec.GroupLimit), MaxMemory: spec.MaxMemory,
	}
	return nil
}

// checkJob checks all that can be known of a job without the state, and leaves its class in k.class.
func (s *Sequencer) checkJob(k *checker, owner string, spec *protocol.Spec) *protocol.Error {
	refusal := spec.CheckSize()
	if refusal == nil {
		refusal = k.checkPolicy(spec)
	}
	if refusal == nil && k.kind.Check != nil {
		refusal = k.kind.Check(spec.Payload)
	}
	if refusal == nil && spec.Kind == protocol.KindCommand && s.options.CheckCommand != nil {
		refusal = s.options.CheckCommand(owner, spec)
	}
	k.class.Owner = owner
	return refusal
}

// prepare checks and fingerprints a submit. The submission borrows from k and from request.
func (s *Sequencer) prepare(k *checker, call Call, request *protocol.Submit) *submission {
	k.jobs = slices.Grow(k.jobs[:0], len(request.Jobs))[:len(request.Jobs)]
	b := &submission{request: request, jobs: k.jobs}
	b.call, b.at, b.answers.Jobs = call, -1, make([]protocol.Answer, len(request.Jobs))
	owner, environmentRefusal := call.Peer.Identity, checkEnvironment(request.Environment)
	for i := range request.Jobs {
		spec, job := &request.Jobs[i], &b.jobs[i]
		refusal := s.checkJob(k, owner, spec)
		if refusal == nil {
			refusal = checkKey(spec.Key)
		}
		if refusal == nil && spec.Kind == protocol.KindCommand {
			refusal = environmentRefusal
		}
		if *job = (projection.Submission{}); refusal != nil {
			b.answers.Jobs[i].Err = refusal
			continue
		}
		job.Class, job.Key, job.LibraryKey, job.Payload, job.Label = k.class, spec.Key, spec.LibraryKey, spec.Payload, spec.Label
		job.KeyHash, job.Print = projection.HashKey(owner, spec.Key), k.policyHash^bits.RotateLeft64(xxhash.Sum64(spec.Payload), 1)
		job.Admin, job.Delay, job.Within, job.After, job.AfterKeys = call.Peer.Admin, spec.Delay, spec.Deadline, spec.After, spec.AfterKeys
		b.bytes += spec.Size()
	}
	if request.Environment != nil {
		b.environment = environmentKey{owner: owner, umask: request.Environment.Umask, vars: sha256.Sum256([]byte(strings.Join(request.Environment.Vars, "\x00")))}
	}
	return b
}

// own copies what the unsettled part of a submission borrows, so that it can wait.
func (b *submission) own() {
	request := *b.request
	request.Jobs, b.jobs, b.request = slices.Clone(request.Jobs), slices.Clone(b.jobs), &request
	for i := b.next; i < len(b.jobs); i++ {
		job := &b.jobs[i]
		job.Payload, job.After, job.AfterKeys = bytes.Clone(job.Payload), slices.Clone(job.After), slices.Clone(job.AfterKeys)
		request.Jobs[i].Payload = nil
	}
}

func checkEnvironment(environment *protocol.Environment) *protocol.Error {
	if environment == nil {
		return nil
	}
	for _, variable := range environment.Vars {
		if strings.IndexByte(variable, 0) >= 0 {
			return invalid("the environment has a NUL byte")
		}
	}
	if size := environmentSize(environment.Vars); size > protocol.MaxEnvironment {
		return protocol.Errorf(protocol.TooLarge, "the environment is %d bytes, and may be at most %d", size, protocol.MaxEnvironment)
	}
	return checkRange("the umask", int(environment.Umask), 0, 0o777)
}

func environmentSize(vars []string) (size uint64) {
	for _, variable := range vars {
		size += uint64(len(variable)) + 16
	}
	return size
}
