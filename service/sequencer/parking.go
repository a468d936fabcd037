package sequencer

import (
	"container/heap"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// parked is a request that waits for something to happen.
type parked struct {
	call  Call
	until projection.Time
	// leave takes the request out of whatever it waits in; expire answers it when its time is up.
	leave, expire func()
	at            int // in the parking heap, or -1
	weight        int
}

// maxParkedBytes bounds the memory of one identity's waiting requests.
const maxParkedBytes = 128 << 20

var errCrowded = protocol.Errorf(protocol.Unavailable, "too many of this identity's requests are waiting already")

// park holds a request, which takes about so many bytes, for up to within.
func (s *Sequencer) park(request *parked, within time.Duration, bytes int) {
	peer, used := request.call.Peer, s.usageOf(request.call.Peer.Identity)
	request.until, request.weight = s.now.Add(min(within, protocol.MaxWait)), 1024+bytes
	used.parkedBytes += request.weight
	heap.Push(&s.parked, request)
	if peer.parked == nil {
		peer.parked = map[*parked]struct{}{}
	}
	if peer.parked[request] = struct{}{}; peer.gone || used.parkedBytes > maxParkedBytes {
		s.turnAway(request, errCrowded)
	}
}

// turnAway ends a request's wait with a refusal. A submit may have been accepted in part, and gets its true answers.
func (s *Sequencer) turnAway(request *parked, refusal *protocol.Error) {
	if request.call.Op == protocol.OpSubmit {
		s.finish(request)
		return
	}
	s.unpark(request)
	s.answer(request.call, refusal)
}

// unpark ends a request's wait without answering it.
func (s *Sequencer) unpark(request *parked) {
	if request.at >= 0 {
		heap.Remove(&s.parked, request.at)
		delete(request.call.Peer.parked, request)
		s.usageOf(request.call.Peer.Identity).parkedBytes -= request.weight
		request.leave()
	}
}

// finish ends a request's wait and answers it as things stand.
func (s *Sequencer) finish(request *parked) {
	if request.at >= 0 {
		s.unpark(request)
		request.expire()
	}
}

func (s *Sequencer) expireParked() {
	for s.parked.earliest() <= s.now {
		s.finish(s.parked[0])
	}
}

// parking implements heap.Interface, by the time at which each request's wait is up.
type parking []*parked

func (p parking) earliest() projection.Time {
	if len(p) == 0 {
		return projection.Never
	}
	return p[0].until
}

func (p parking) Len() int           { return len(p) }
func (p parking) Less(i, j int) bool { return p[i].until < p[j].until }

func (p parking) Swap(i, j int) {
	p[i], p[j] = p[j], p[i]
	p[i].at, p[j].at = i, j
}

func (p *parking) Push(value any) {
	request, _ := value.(*parked)
	request.at, *p = len(*p), append(*p, request)
}

func (p *parking) Pop() any {
	last := len(*p) - 1
	request := (*p)[last]
	request.at, (*p)[last], *p = -1, nil, (*p)[:last]
	return request
}
