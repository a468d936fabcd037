package record

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/protocol"
)

// Wire records the requests and answers that cross its connections. It sits below
// the client library, so it sees every resend. The zero value is ready.
type Wire struct {
	mu      sync.Mutex
	calls   []*oracle.Call
	garbled error
	// passed holds the unanswered calls that the service has surely read, since it answered a later one.
	passed map[*oracle.Call]bool
}

// Watch returns a connection that records what crosses conn. Return it from client.Options.Connect.
func (w *Wire) Watch(conn net.Conn) net.Conn {
	return &watched{Conn: conn, wire: w, waiting: map[uint64]*oracle.Call{}}
}

// Take returns the calls since the last Take, in the order sent. Answers that come later are dropped.
func (w *Wire) Take() ([]oracle.Call, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	calls := make([]oracle.Call, len(w.calls))
	for i, call := range w.calls {
		calls[i] = *call
	}
	w.calls, w.passed = nil, nil
	return calls, w.garbled
}

// Ignored returns a request since the last Take that the service read and has not answered, or nil.
func (w *Wire) Ignored() protocol.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	for call := range w.passed {
		return call.Request
	}
	return nil
}

type watched struct {
	net.Conn
	wire           *Wire
	sent, received []byte // the beginnings of frames
	waiting        map[uint64]*oracle.Call
	unread         []*oracle.Call // those sent after every answered one, in order
}

// Write records first: whatever the service may have seen is on record.
func (c *watched) Write(p []byte) (int, error) {
	c.split(&c.sent, p, c.request)
	return c.Conn.Write(p)
}

func (c *watched) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.split(&c.received, p[:n], c.reply)
	return n, err
}

func (c *watched) split(stream *[]byte, more []byte, frame func(protocol.Header, []byte) error) {
	c.wire.mu.Lock()
	defer c.wire.mu.Unlock()
	for *stream = append(*stream, more...); c.wire.garbled == nil; {
		h, complete, refusal := protocol.ParseHeader(*stream)
		if refusal != nil {
			c.wire.garbled = refusal
		}
		end := protocol.HeaderSize + h.Length
		if !complete || len(*stream) < end {
			return
		}
		if err := frame(h, bytes.Clone((*stream)[protocol.HeaderSize:end])); err != nil {
			c.wire.garbled = fmt.Errorf("frame %d, of kind %d: %w", h.ID, h.Op, err)
		}
		*stream = (*stream)[end:]
	}
}

func (c *watched) request(h protocol.Header, body []byte) error {
	request, refusal := protocol.DecodeRequest(new(codec.Coder), h.Op, body)
	if refusal != nil {
		return refusal
	}
	c.waiting[h.ID] = &oracle.Call{Request: request}
	c.wire.calls, c.unread = append(c.wire.calls, c.waiting[h.ID]), append(c.unread, c.waiting[h.ID])
	return nil
}

func (c *watched) reply(h protocol.Header, body []byte) error {
	call := c.waiting[h.ID]
	delete(c.waiting, h.ID)
	c.noteAnswer(call)
	switch {
	case h.ID == 0: // the whole connection is refused
		return nil
	case call == nil:
		return errors.New("it answers no request, or one for the second time")
	case h.Op == protocol.OpError:
		call.Err = new(protocol.Error)
		return protocol.NewReplyDecoder().Decode(body, call.Err)
	}
	call.Reply = newReply(h.Op)
	return protocol.NewReplyDecoder().Decode(body, call.Reply)
}

func (c *watched) noteAnswer(call *oracle.Call) {
	if c.wire.passed == nil {
		c.wire.passed = map[*oracle.Call]bool{}
	}
	read := slices.Index(c.unread, call) + 1
	for _, earlier := range c.unread[:read] {
		c.wire.passed[earlier] = true
	}
	c.unread = c.unread[read:]
	delete(c.wire.passed, call)
}

// newReply returns Done, which skips every field, for the replies that the oracle does not read.
func newReply(op protocol.Op) protocol.Message {
	switch op {
	case protocol.OpSubmit, protocol.OpWait, protocol.OpCancel, protocol.OpRetry:
		return new(protocol.Answers)
	case protocol.OpResolve:
		return new(protocol.Answer)
	case protocol.OpWork:
		return new(protocol.Assigned)
	case protocol.OpShow:
		return new(protocol.Job)
	case protocol.OpList:
		return new(protocol.Page)
	case protocol.OpResult:
		return new(protocol.Result)
	case protocol.OpSetQueue:
		return new(protocol.Queue)
	case protocol.OpAddSchedule:
		return new(protocol.Schedule)
	default:
		return new(protocol.Done)
	}
}
