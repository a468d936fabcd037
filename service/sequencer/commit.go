package sequencer

import (
	"fmt"
	"sync"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

const (
	// fullCommit is the size at which requests wait for the next commit.
	fullCommit = 2 << 20
	// fullReplies is the same for answers, which need not have events.
	fullReplies = 16384
	// overfullCommit is the size at which even one request stops adding to it.
	overfullCommit = 64 << 20
)

// commit is a group of events, and what may happen once they and all before them are durable.
type commit struct {
	mark      crashpoint.Mark
	batch     eventlog.Batch
	replies   []reply
	forgotten []uint64
	notes     []note
	// due counts the events that no request asked for, and overdue means that more are left for the next commit.
	due     int
	overdue bool
}

// reply is an answer that waits for its commit.
type reply struct {
	call   Call
	answer protocol.Message
	// claim, instead of answer, is one that needs bodies from the log first.
	claim *claim
}

type committer struct {
	open *commit
	// committing means that some goroutine will take open without being asked.
	committing bool
	taken      sync.Cond       // signals that open was replaced
	takenAt    projection.Time // of the commit that is being synced, or 0
	spare      sync.Pool       // of *commit
	noteBudget
}

func (c *committer) init(mu *sync.Mutex) {
	c.open, c.taken.L = new(commit), mu
	c.spare.New = func() any { return new(commit) }
}

func (c *commit) empty() bool { return c.batch.Len() == 0 && len(c.replies) == 0 }

// answer holds an answer back until everything that it could depend on is durable.
func (s *Sequencer) answer(call Call, answer protocol.Message) {
	s.open.replies = append(s.open.replies, reply{call: call, answer: answer})
}

func (s *Sequencer) refuse(call Call, err error) { s.answer(call, query.Named(err)) }

// awaitRoomInCommit is the back-pressure on those who bring events faster than the disk takes them.
func (s *Sequencer) awaitRoomInCommit() {
	for (s.open.batch.Size() > fullCommit || len(s.open.replies) >= fullReplies) && s.closed == nil {
		if !s.committing {
			s.committing = true
			s.options.Go(s.commitOpen)
		}
		s.taken.Wait()
	}
}

// Flush sees to it that what has been handled so far is committed and answered. If no
// commit is under way it does so itself, and takes as long as one sync.
func (s *Sequencer) Flush() {
	s.mu.Lock()
	lead := !s.committing && !s.open.empty()
	s.committing = s.committing || lead
	s.mu.Unlock()
	if lead {
		s.commitOpen()
	}
}

// commitOpen is run by whoever set committing. It starts the next commit before it sends
// this one's answers, so that the disk is never idle while they go out.
func (s *Sequencer) commitOpen() {
	s.mu.Lock()
	c := s.open
	s.open, _ = s.spare.Get().(*commit)
	s.takenAt = s.clockTime()
	s.taken.Broadcast()
	s.mu.Unlock()

	if c.batch.Len() > 0 {
		if err := s.log.Commit(&c.batch); err != nil {
			s.fail(fmt.Errorf("commit: %w", err), c.replies)
			return
		}
		c.mark = crashpoint.Latest()
	}

	s.mu.Lock()
	s.excuseSlowSync()
	s.takenAt = 0
	if c.overdue && s.closed == nil {
		s.settle()
	}
	more := !s.open.empty()
	s.committing = more
	s.mu.Unlock()
	if more {
		s.options.Go(s.commitOpen)
	}
	s.deliver(c)
}

func (s *Sequencer) deliver(c *commit) {
	crashpoint.HitFor("reply.before", c.mark)
	for i, r := range c.replies {
		if r.claim != nil {
			s.handOver(r.claim)
		} else {
			r.call.send(r.answer)
		}
		if i+1 == len(c.replies) || c.replies[i+1].call.Peer != r.call.Peer {
			r.call.Peer.Sink.Flush()
		}
	}
	crashpoint.HitFor("reply.after", c.mark)
	if len(c.forgotten) > 0 {
		s.log.Forgot(c.forgotten)
	}
	s.writeNotes(c.notes)
	if c.batch.Size() <= 2*fullCommit {
		clear(c.replies)
		c.batch.Reset()
		c.mark = crashpoint.Mark{}
		c.replies, c.forgotten, c.notes, c.due, c.overdue = c.replies[:0], nil, c.notes[:0], 0, false
		s.spare.Put(c)
	}
}

// Fail ends the sequencer's work because storage has failed elsewhere.
func (s *Sequencer) Fail(err error) { s.fail(err, nil) }

// fail answers everyone who waits. The state is ahead of a log that can no longer be
// trusted, so nothing more is decided, written or shown.
func (s *Sequencer) fail(err error, unanswered []reply) {
	s.mu.Lock()
	s.close(protocol.Errorf(protocol.Unavailable, "the service's storage has failed: %v", err))
	unanswered = append(unanswered, s.open.replies...)
	s.open = new(commit)
	s.mu.Unlock()

	refusal := &protocol.Error{Code: protocol.OutcomeUnknown, Message: "the service's storage has failed: " + err.Error(), Cause: err}
	for _, r := range unanswered {
		r.call.send(refusal)
		r.call.Peer.Sink.Flush()
	}
	select {
	case s.failed <- err:
	default:
	}
}
