package sequencer

import (
	"cmp"
	"strings"
	"sync"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/kinds"
	"github.com/stint/stint/service/protocol"
	"github.com/zeebo/xxh3"
)

// printer makes fingerprints of requests as they were written.
type printer struct {
	coder codec.Coder
	buf   []byte
	spec  protocol.Spec
}

var printers = sync.Pool{New: func() any { return new(printer) }}

func (p *printer) of(message protocol.Message, payload []byte) uint64 {
	p.buf = p.coder.Encode(p.buf[:0], message)
	return xxh3.HashSeed(p.buf, xxh3.Hash(payload))
}

func (p *printer) ofSpec(spec *protocol.Spec) uint64 {
	p.spec = *spec
	p.spec.Key, p.spec.LibraryKey, p.spec.Payload = "", false, nil
	return p.of(&p.spec, spec.Payload)
}

// checkJob checks all that can be known of a job without the state, and returns its class.
func (s *Sequencer) checkJob(owner string, spec *protocol.Spec) (projection.Class, *protocol.Error) {
	spec.Queue = cmp.Or(spec.Queue, protocol.DefaultQueue)
	refusal := checkSpec(spec)
	kind, builtIn := kinds.Lookup(spec.Kind)
	if refusal == nil && builtIn {
		refusal = kind.Check(spec.Payload)
	}
	if refusal == nil && spec.Kind == protocol.KindCommand && s.options.CheckCommand != nil {
		refusal = s.options.CheckCommand(owner, spec)
	}
	return projection.Class{
		Owner: owner, Queue: spec.Queue, Kind: spec.Kind, Attempts: uint16(spec.Attempts), Priority: int16(spec.Priority),
		Idempotent: spec.Idempotent || kind.Idempotent, RetryDelay: spec.RetryDelay, RetryMax: spec.RetryMax, Timeout: spec.Timeout,
		Group: spec.Group, GroupLimit: uint32(spec.GroupLimit), MaxMemory: spec.MaxMemory,
	}, refusal
}

// prepare does the checking and hashing of a submit, outside the lock.
func (s *Sequencer) prepare(call Call, request *protocol.Submit) *submission {
	b := &submission{request: request, prints: make([]prepared, len(request.Jobs))}
	b.call, b.at, b.answers.Jobs = call, -1, make([]protocol.Answer, len(request.Jobs))
	p, _ := printers.Get().(*printer)
	defer printers.Put(p)
	owner := call.Peer.Identity
	environmentRefusal := checkEnvironment(request.Environment)
	for i := range request.Jobs {
		spec, ready := &request.Jobs[i], &b.prints[i]
		var refusal *protocol.Error
		switch ready.class, refusal = s.checkJob(owner, spec); {
		case refusal != nil:
		case spec.Key == "":
			refusal = invalid("a job needs a key, so that it can be sent again safely")
		case spec.Kind == protocol.KindCommand:
			refusal = environmentRefusal
		}
		if b.answers.Jobs[i].Err = refusal; refusal == nil {
			ready.key, ready.print = projection.HashKey(owner, spec.Key), p.ofSpec(spec)
			b.bytes += spec.Size()
		}
	}
	if request.Environment != nil {
		b.environment = environmentKey{owner: owner, umask: request.Environment.Umask, vars: xxh3.HashString128(strings.Join(request.Environment.Vars, "\x00"))}
	}
	return b
}

// prepared is what prepare worked out for one job.
type prepared struct {
	class projection.Class
	key   projection.KeyHash
	print uint64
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
