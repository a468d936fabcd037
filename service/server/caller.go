package server

import (
	"bytes"
	"context"
	"sync/atomic"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/sequencer"
)

const (
	// maxBusy bounds one caller's requests that are served outside the sequencer. Later ones are not read meanwhile.
	maxBusy = 16
	// maxFollowers bounds one caller's requests that wait for output or events.
	maxFollowers = 1024
)

// caller routes one peer's requests.
type caller struct {
	server    *Server
	peer      *sequencer.Peer
	alive     context.Context
	cancel    context.CancelFunc
	busy      chan struct{}
	followers *atomic.Int32
}

func (s *Server) newCaller(ctx context.Context, peer *sequencer.Peer) caller {
	c := caller{server: s, peer: peer, busy: make(chan struct{}, maxBusy), followers: new(atomic.Int32)}
	c.alive, c.cancel = context.WithCancel(ctx)
	return c
}

// route starts a request on its way. The request's bytes are not used after it returns.
func (c *caller) route(call sequencer.Call, request protocol.Request) {
	if attach, ok := request.(*protocol.Attach); ok && c.peer.Pid == 0 {
		attach.Runner = false // only a process on this machine may take its slots
	}
	if c.server.options.Sequencer.Handle(call, request) {
		return
	}
	switch r := request.(type) {
	case *protocol.WriteOutput:
		r.Data = bytes.Clone(r.Data)
	case *protocol.AddSchedule:
		r.Job.Payload = bytes.Clone(r.Job.Payload)
	}
	send := func(answer protocol.Message, err error) {
		if err != nil {
			answer = query.Named(err)
		}
		c.peer.Sink.Send(call.Op, call.ID, answer)
		c.peer.Sink.Flush()
	}
	if follower := c.follower(request); follower != nil {
		if c.followers.Add(1) > maxFollowers {
			c.followers.Add(-1)
			send(nil, protocol.Errorf(protocol.Unavailable, "a connection may follow %d things at a time", maxFollowers))
			return
		}
		go func() {
			defer c.followers.Add(-1)
			c.follow(follower, send)
		}()
		return
	}
	c.busy <- struct{}{}
	go func() {
		defer func() { <-c.busy }()
		if r, ok := request.(*protocol.WriteOutput); ok {
			send(&protocol.Done{}, c.writeOutput(r))
			return
		}
		c.peer.Sink.Throttle(func() { send(c.answer(request)) })
	}()
}

// Do serves one request for a transport that has no frames. The request must not be changed
// afterwards. If ctx ends first, a request that waits is answered as things stand or as unavailable.
func (s *Server) Do(ctx context.Context, actor projection.Actor, request protocol.Request) (protocol.Message, *protocol.Error) {
	answered := make(sequencer.Waiter, 1)
	c := s.newCaller(ctx, &sequencer.Peer{Actor: actor, Sink: answered, Brief: true})
	defer c.cancel()
	defer context.AfterFunc(s.closing, c.cancel)()
	c.route(sequencer.Call{Peer: c.peer, Op: request.Op()}, request)
	s.options.Sequencer.Flush()
	var answer protocol.Message
	select {
	case answer = <-answered:
	case <-c.alive.Done():
		s.options.Sequencer.Disconnect(c.peer)
		answer = <-answered
	}
	if refusal, failed := answer.(*protocol.Error); failed {
		return nil, refusal
	}
	return answer, nil
}
