package sequencer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// Sink takes a peer's answers. Only Throttle may block.
type Sink interface {
	// Send queues the answer to a call, which may be a *protocol.Error. Each call gets
	// exactly one. The message is the Sink's to keep, unless its Peer Encodes.
	Send(op protocol.Op, id uint64, answer protocol.Message)
	Flush()
	// Throttle runs work, which makes a large answer, once the peer has taken enough of the earlier ones.
	Throttle(work func())
}

// Peer is one connection, or one HTTP request.
type Peer struct {
	// Actor comes from the transport.
	projection.Actor
	// Pid is the peer's process on this machine, or 0.
	Pid  int
	Sink Sink
	// Brief means that the peer's going says nothing about its worker, which makes a new one for each request.
	Brief bool
	// Encodes means that the Sink is done with a message when Send returns.
	Encodes bool

	// These are guarded by the sequencer's lock.
	parked   map[*parked]struct{}
	sessions map[*session]struct{}
	gone     bool
}

// workers returns the peer's sessions, in an order that does not depend on a map's.
func (p *Peer) workers() []*session {
	return slices.SortedFunc(maps.Keys(p.sessions), func(a, b *session) int { return cmp.Compare(a.Instance, b.Instance) })
}

// Call is one request of a peer.
type Call struct {
	Peer *Peer
	Op   protocol.Op
	ID   uint64
}

func (c Call) send(answer protocol.Message) { c.Peer.Sink.Send(c.Op, c.ID, answer) }

// Waiter is the Sink of a caller that blocks for its one answer.
type Waiter chan protocol.Message

// Send implements Sink.
func (w Waiter) Send(_ protocol.Op, _ uint64, answer protocol.Message) { w <- answer }

// Flush implements Sink.
func (Waiter) Flush() {}

// Throttle implements Sink.
func (Waiter) Throttle(work func()) { work() }

var errGone = protocol.Errorf(protocol.Unavailable, "the connection is closing")

// Disconnect ends a peer's waiting requests. It changes no job. It reports whether
// the peer's process is a worker that holds attempts, whose death Died should be told of.
func (s *Sequencer) Disconnect(peer *Peer) (holding bool) {
	_ = s.step(func() { // a closed sequencer has no peers to forget
		peer.gone = true
		for _, request := range slices.SortedFunc(maps.Keys(peer.parked), func(a, b *parked) int { return a.at - b.at }) {
			s.turnAway(request, errGone)
		}
		for _, worker := range peer.workers() {
			if !peer.Brief {
				holding = holding || len(worker.held) > 0 && worker.pid != 0 && worker.pid == peer.Pid
				s.leave(worker)
			}
		}
	})
	s.Flush()
	return holding
}

// Died loses the attempts of a disconnected peer whose process is known to have ended.
func (s *Sequencer) Died(peer *Peer) {
	_ = s.step(func() { // after a stop, the next service's leases take over
		for _, worker := range peer.workers() {
			if worker.pid == peer.Pid {
				s.loseAll(worker, projection.Never, "its worker's process died")
			}
		}
	})
	s.Flush()
}
