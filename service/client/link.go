package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/stint/stint/service/protocol"
)

// errLost marks a connection that ended with a request unanswered.
var errLost = errors.New("the connection to the service was lost")

// link is one connection, shared by all calls until it breaks.
type link struct {
	conn   net.Conn
	writer *protocol.Writer
	ended  atomic.Pointer[result] // written under mu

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

var calls = sync.Pool{New: func() any { return &call{done: make(chan result, 1)} }}

func newLink(conn net.Conn) *link {
	return &link{conn: conn, writer: protocol.NewWriter(conn), pending: map[uint64]*call{}}
}

func (l *link) usable() bool { return l.ended.Load() == nil }

func (l *link) roundTrip(ctx context.Context, request protocol.Request, reply protocol.Message) result {
	if err := ctx.Err(); err != nil {
		return result{err: err}
	}
	c, _ := calls.Get().(*call)
	c.reply = reply
	defer func() { c.reply = nil; calls.Put(c) }()

	l.mu.Lock()
	if ended := l.ended.Load(); ended != nil {
		l.mu.Unlock()
		return result{err: ended.err}
	}
	l.lastID++
	id := l.lastID
	l.pending[id] = c
	l.mu.Unlock()

	var giveUp result
	if err := l.writer.Queue(request.Op(), id, request); err != nil {
		giveUp = result{err: err}
	} else {
		l.writer.Flush()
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

func (l *link) take(id uint64) *call {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.pending[id]
	delete(l.pending, id)
	return c
}

// read hands replies to their calls until the connection or alive ends, and then fails the rest.
func (l *link) read(alive context.Context) {
	defer context.AfterFunc(alive, func() { _ = l.conn.Close() })()
	decoder := protocol.NewReplyDecoder()
	framer := protocol.Framer{Wanted: func(protocol.Op) bool { return true }, Handle: func(h protocol.Header, body []byte) error {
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
	}}
	var err error
	if socket, ok := l.conn.(*net.UnixConn); ok {
		err = framer.ReadSocket(socket)
	} else {
		err = framer.ReadAll(l.conn)
	}
	_ = l.conn.Close()

	end := result{err: fmt.Errorf("%w (%w)", errLost, err), unsure: true}
	if refusal, ok := errors.AsType[*Error](err); ok {
		end = result{err: refusal}
	} else if alive.Err() != nil {
		end.err = ErrClosed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended.Store(&end)
	for id, c := range l.pending {
		delete(l.pending, id)
		c.done <- end
	}
}
