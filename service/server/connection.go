package server

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/metrics"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/sequencer"
)

const (
	// maxUnsent is the backlog of answers at which a connection's requests are no longer read.
	maxUnsent = 1 << 20
	// largeAnswers bounds the large answers that are being made for one connection.
	largeAnswers = 2
	// farewell is how long a peer has to take its last answers.
	farewell = time.Second
)

// connection is one peer on the framed protocol.
type connection struct {
	caller
	conn   transport
	framer protocol.Framer
	// polled means that the poller is reading, and must not be made to wait.
	polled     bool
	writer     *protocol.Writer
	decoder    codec.Coder
	large      chan struct{}
	unanswered sync.WaitGroup
}

func (s *Server) newConnection(conn transport, actor projection.Actor, pid int) *connection {
	c := &connection{conn: conn, writer: protocol.NewWriter(conn), large: make(chan struct{}, largeAnswers)}
	c.caller = s.newCaller(s.closing, &sequencer.Peer{Actor: actor, Pid: pid, Sink: c, Encodes: true})
	c.framer = protocol.Framer{Wanted: protocol.Op.Known, Handle: c.handle}
	return c
}

func (c *connection) serve() {
	defer context.AfterFunc(c.server.closing, c.hangUp)()
	if local, ok := c.conn.(*protocol.Polled); ok {
		c.server.poller.serve(c, local)
	}
	if refusal, bad := errors.AsType[*protocol.Error](c.framer.ReadAll(c)); bad {
		if refusal.Code == protocol.Unsupported { // a runner from before an upgrade has nowhere else to say it
			c.server.rareLog.Warn().Int("pid", c.peer.Pid).Str("identity", c.peer.Identity).Err(refusal).Msg("refused a client or runner")
		}
		c.unanswered.Add(1)
		c.Send(c.framer.Header.Op, c.framer.Header.ID, refusal)
	}
	c.cancel()
	c.hangUp()
	holding := c.server.options.Sequencer.Disconnect(c.peer)
	c.unanswered.Wait()
	c.writer.Flush()
	c.writer.WaitUnsent(0)
	_ = c.conn.Close() // there is nobody left to tell
	if holding {
		c.server.watchProcess(c.peer)
	}
}

// hangUp ends reading at once, and writing soon. Either fails only on a closed connection.
func (c *connection) hangUp() {
	_ = c.conn.CloseRead()
	_ = c.conn.SetWriteDeadline(time.Now().Add(farewell))
}

// Read commits before it reads, so that all the requests of one read share a sync.
func (c *connection) Read(p []byte) (int, error) {
	c.server.options.Sequencer.Flush()
	return c.conn.Read(p)
}

func (c *connection) handle(header protocol.Header, body []byte) error {
	backedUp := c.writer.Unsent() > maxUnsent
	if c.polled && (backedUp || len(c.busy) == cap(c.busy)) {
		return errWouldWait
	}
	if backedUp {
		c.server.options.Sequencer.Flush()
		c.writer.Flush()
		c.writer.WaitUnsent(maxUnsent)
	}
	c.unanswered.Add(1)
	request, refusal := protocol.DecodeRequest(&c.decoder, header.Op, body)
	if refusal != nil {
		c.Send(header.Op, header.ID, refusal)
		c.Flush()
		return nil
	}
	c.route(sequencer.Call{Peer: c.peer, Op: header.Op, ID: header.ID}, request)
	protocol.Recycle(request)
	return nil
}

// Send implements sequencer.Sink.
func (c *connection) Send(op protocol.Op, id uint64, answer protocol.Message) {
	defer c.unanswered.Done()
	if c.alive.Err() == nil { // a wait that ends because its peer has gone is no refusal
		c.server.options.Metrics.Answered(c.peer.Identity, metrics.Frames, answer)
	}
	if _, failed := answer.(*protocol.Error); failed {
		op = protocol.OpError
	}
	if tooLarge := c.writer.Queue(op, id, answer); tooLarge != nil {
		_ = c.writer.Queue(protocol.OpError, id, tooLarge) // this one is small
	}
}

// Flush implements sequencer.Sink.
func (c *connection) Flush() { c.writer.Flush() }

// Throttle implements sequencer.Sink.
func (c *connection) Throttle(work func()) {
	c.large <- struct{}{}
	defer func() { <-c.large }()
	c.writer.Flush()
	c.writer.WaitUnsent(maxUnsent)
	work()
}
