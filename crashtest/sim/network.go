package sim

import (
	"slices"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/sequencer"
)

// link is a client's way to the service. Messages on it may be lost, repeated,
// late and out of order, and may arrive after the client has left for another connection.
type link struct {
	w     *world
	actor projection.Actor
	pid   int
	// brief makes each request a peer of its own, as HTTP does.
	brief bool
	// conn is nil while there is none.
	conn *connection
	// dead means that the client's process has ended.
	dead bool
	// cutUntil is when a partition heals. Until then no new request gets through.
	cutUntil time.Duration
}

type connection struct {
	service *service
	peer    *sequencer.Peer
	// ended means that the service has seen the connection end.
	ended   bool
	pending []*pending
}

// pending is a call whose caller still waits.
type pending struct{ then func(protocol.Message) }

func (l *link) newPeer() *sequencer.Peer {
	return &sequencer.Peer{Actor: l.actor, Pid: l.pid, Sink: l.w.service, Brief: l.brief}
}

// call sends a request. then is called once, later: with the answer, or with nil if none came.
func (l *link) call(request protocol.Request, then func(protocol.Message)) {
	w := l.w
	if !w.service.up || w.now < l.cutUntil {
		w.after(w.upTo(time.Second), func() { then(nil) })
		return
	}
	if l.conn == nil {
		l.conn = &connection{service: w.service, peer: l.newPeer()}
	}
	c, p := l.conn, &pending{then}
	c.pending = append(c.pending, p)
	settle := func(answer protocol.Message) {
		if at := slices.Index(c.pending, p); at >= 0 {
			c.pending = slices.Delete(c.pending, at, at+1)
			then(answer)
		}
	}
	giveUp := func() {
		if slices.Contains(c.pending, p) && l.conn == c && w.chance(0.5) {
			l.hangUp()
		}
		settle(nil)
	}
	deliver := func(reply func(protocol.Message)) {
		if c.ended || !c.service.up {
			return
		}
		e := &exchange{peer: c.peer, request: request, reply: reply}
		if l.brief {
			e.peer = l.newPeer()
		}
		c.service.serve(e)
	}
	w.carry(giveUp, func() {
		deliver(func(answer protocol.Message) { w.carry(giveUp, func() { settle(answer) }) })
	})
	// The requests that are rare, and would do most harm if a repeat counted, are repeated most.
	if op := request.Op(); w.fails(0.01) || (op == protocol.OpAttach || op == protocol.OpResolve) && w.fails(0.1) {
		w.Seen["repeated message"]++
		w.after(w.upTo(pick(w.dice, 5*time.Millisecond, latest)), func() { deliver(func(protocol.Message) {}) })
	}
}

// carry takes a message one way. A caller gives up on one that is lost, and may on one that is late.
func (w *world) carry(giveUp, arrive func()) {
	switch {
	case w.fails(0.004):
		w.Seen["lost message"]++
		w.after(w.upTo(lease), giveUp)
	case w.fails(0.008):
		w.Seen["late message"]++
		w.after(w.upTo(latest), arrive)
		w.after(w.upTo(latest), giveUp)
	default:
		w.after(w.upTo(2*time.Millisecond), arrive)
	}
}

// hangUp ends the connection for the client now, and for the service when it notices.
func (l *link) hangUp() {
	w, c := l.w, l.conn
	if c == nil {
		return
	}
	w.Seen["disconnect"]++
	for _, p := range c.pending {
		w.after(w.upTo(20*time.Millisecond), func() { p.then(nil) })
	}
	l.conn, c.pending = nil, nil
	w.after(w.upTo(pick(w.dice, 5*time.Millisecond, latest)), func() {
		if c.ended = true; !c.service.up {
			return
		}
		if c.service.sequencer.Disconnect(c.peer) && l.dead {
			c.service.sequencer.Died(c.peer)
		}
	})
}
