package sequencer

import (
	"fmt"
	"slices"
	"sync"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// inlineClaim is the size up to which a claim's payloads are read by the goroutine that
// sends a commit's answers. A larger one would hold the others up.
const inlineClaim = 512 << 10

var claims = sync.Pool{New: func() any { return new(claim) }}

func (s *Sequencer) answerClaim(c *claim) {
	s.open.replies = append(s.open.replies, reply{call: c.call, claim: c})
}

// handOver completes and sends the answer to a claim whose events are durable.
func (s *Sequencer) handOver(c *claim) {
	switch sink := c.call.Peer.Sink; {
	case len(c.stale) > 0:
		s.options.Go(func() { s.settleStale(c) })
	case c.bytes > inlineClaim:
		s.options.Go(func() {
			sink.Throttle(func() { s.sendClaim(c) })
			sink.Flush()
		})
	default:
		s.sendClaim(c)
	}
}

func (s *Sequencer) sendClaim(c *claim) {
	if len(c.jobs) > 0 {
		bodies, _ := s.bodies.Get().(query.Bodies)
		defer s.bodies.Put(bodies)
		c.reply.Jobs = slices.Grow(c.reply.Jobs, len(c.jobs))[:len(c.jobs)]
		for i := range c.jobs {
			if err := c.assign(&c.reply.Jobs[i], &c.jobs[i], bodies); err != nil {
				// An accepted job cannot be read back. Going on would turn damage into lost attempts.
				s.fail(fmt.Errorf("read job %d: %w", c.jobs[i].ID, err), []reply{{call: c.call}})
				return
			}
		}
	}
	c.call.send(&c.reply)
	// One that was parked may still be named by whoever is finishing it.
	if c.call.Peer.Encodes && c.leave == nil && c.bytes <= inlineClaim {
		*c = claim{jobs: c.jobs[:0], payloads: c.payloads[:0], reply: protocol.Assigned{Reports: c.reply.Reports[:0], Jobs: c.reply.Jobs[:0]}}
		claims.Put(c)
	}
}

func (c *claim) assign(a *protocol.Assignment, job *assigned, bodies query.Bodies) error {
	content, err := query.ReadContent(bodies, &job.Job)
	if err != nil {
		return err
	}
	*a = protocol.Assignment{
		ID: job.ID, Attempt: job.Attempt, Kind: job.Kind, Queue: job.Queue, Owner: job.Owner, Key: content.Key,
		Payload: c.keep(content.Payload), Idempotent: job.Idempotent, Timeout: job.Timeout, Label: content.Label,
		After: job.parents, MaxMemory: job.MaxMemory,
	}
	if job.Deadline != 0 {
		a.Deadline = job.Deadline.Sub(job.At)
	}
	if job.Env != 0 {
		stored, err := query.Body[*projection.EnvironmentStored](bodies, job.Env)
		if err != nil {
			return err
		}
		a.Environment = &protocol.Environment{Vars: slices.Clone(stored.Vars), Umask: stored.Umask}
	}
	return nil
}

// keep copies a payload out of the reader's buffer.
func (c *claim) keep(payload []byte) []byte {
	if len(payload) == 0 {
		return nil
	}
	if len(c.payloads)+len(payload) > cap(c.payloads) {
		c.payloads = make([]byte, 0, max(min(c.bytes, inlineClaim), len(payload)))
	}
	c.payloads = append(c.payloads, payload...)
	return slices.Clip(c.payloads[len(c.payloads)-len(payload):])
}
