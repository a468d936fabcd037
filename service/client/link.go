package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/stint/stint/service/protocol"
)

// errLost marks a connection that ended with a request unanswered.
var errLost = errors.New("the connection to the service was lost")

// link is one connection, shared by all calls until it breaks.
type link struct {
	writer *protocol.Writer
	framer protocol.Framer
	// socket is set for a local connection, which the poller reads. Any other has a goroutine.
	socket *protocol.Polled
	ended  atomic.Pointer[result] // written under mu
	// alive is the Client's, and release tells it that the link has ended.
	alive   context.Context
	release func()

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]*call
}

// call is a request awaiting its reply. Whoever takes it out of pending sends on done.
type call struct {
	reply protocol.Message
	done  chan result
}

// result is the end of one round trip.
type result struct {
	err error
	// unsure means that the service may have acted on the request although it failed.
	unsure bool
}

var (
	calls    = sync.Pool{New: func() any { return &call{done: make(chan result, 1)} }}
	decoders = sync.Pool{New: func() any { return protocol.NewReplyDecoder() }}
)

func newLink(alive context.Context, conn io.WriteCloser, release func()) *link {
	l := &link{writer: protocol.NewWriter(conn), alive: alive, release: release, pending: map[uint64]*call{}}
	l.framer = protocol.Framer{Wanted: func(protocol.Op) bool { return true }, Handle: l.receive}
	return l
}

// streamLink reads conn on a goroutine, until it or alive ends.
func streamLink(alive context.Context, conn net.Conn, release func()) *link {
	l := newLink(alive, conn, release)
	go func() {
		defer context.AfterFunc(alive, func() { _ = conn.Close() })()
		err := l.framer.ReadAll(conn)
		_ = conn.Close()
		l.end(err)
	}()
	return l
}

func (l *link) usable() bool {
	if l.socket != nil {
		polling.catchUp()
	}
	return l.ended.Load() == nil
}

func (l *link) roundTrip(ctx context.Context, request protocol.Request, reply protocol.Message) result {
	if err := ctx.Err(); err != nil {
		return result{err: err}
	}
	c, _ := calls.Get().(*call)
	c.reply = reply
	defer func() { c.reply = nil; calls.Put(c) }()

	id := l.enlist(c)
	if id == 0 {
		return result{err: l.ended.Load().err}
	}
	var giveUp result
	if err := l.writer.Queue(request.Op(), id, request); err != nil {
		giveUp = result{err: err}
	} else {
		if l.writer.Flush(); l.socket != nil {
			polling.attend(c.done)
		}
		select {
		case r := <-c.done:
			return r
		case <-ctx.Done():
			giveUp = result{err: ctx.Err(), unsure: true}
		}
	}
	if l.take(id) == nil {
		return <-c.done
	}
	return giveUp
}

// enlist returns the id for the call's request, or 0 if the link has ended.
func (l *link) enlist(c *call) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended.Load() != nil {
		return 0
	}
	l.lastID++
	l.pending[l.lastID] = c
	l.expect(1)
	return l.lastID
}

func (l *link) take(id uint64) *call {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.pending[id]
	if c != nil {
		delete(l.pending, id)
		l.expect(-1)
	}
	return c
}

func (l *link) expect(replies int) {
	if l.socket != nil {
		polling.expected.Add(int64(replies))
	}
}

// receive hands a reply to its call.
func (l *link) receive(h protocol.Header, body []byte) error {
	decoder, _ := decoders.Get().(*protocol.Decoder)
	defer decoders.Put(decoder)
	c := l.take(h.ID)
	switch {
	case h.Op == protocol.OpError:
		refusal := new(Error)
		if err := decoder.Decode(body, refusal); err != nil {
			refusal = protocol.Errorf(ErrOutcomeUnknown, "malformed error from the service: %v", err)
		}
		if h.ID == 0 { // the service refuses the whole connection, and read none of it
			return refusal
		}
		if c != nil {
			c.done <- result{err: refusal, unsure: refusal.Code == ErrOutcomeUnknown}
		}
	case c != nil:
		if _, plain := c.reply.(*protocol.Answers); !plain {
			body = bytes.Clone(body) // the reply's byte slices become the caller's
		}
		var r result
		if err := decoder.Decode(body, c.reply); err != nil {
			r = result{err: fmt.Errorf("malformed reply from the service: %w", err), unsure: true}
		}
		c.done <- r
	}
	return nil
}

// end fails the calls that are left when the connection has closed.
func (l *link) end(cause error) {
	defer l.release()
	end := result{err: fmt.Errorf("%w (%w)", errLost, cause), unsure: true}
	if refusal, ok := errors.AsType[*Error](cause); ok {
		end = result{err: refusal}
	} else if l.alive.Err() != nil {
		end.err = ErrClosed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended.Store(&end)
	l.expect(-len(l.pending))
	for id, c := range l.pending {
		delete(l.pending, id)
		c.done <- end
	}
}
