package projection

import (
	"cmp"
	"iter"
	"slices"
)

// Offer says that jobs of one owner, queue and kind may have become able to start.
type Offer struct {
	Owner, Queue, Kind string
	lane               *lane
}

// TakeOffers yields each Offer made since the last call, so that the service need
// wake only the claims that it concerns. Events may be applied meanwhile.
func (s *State) TakeOffers() iter.Seq[Offer] {
	x := s.index
	return func(yield func(Offer) bool) {
		for i := 0; i < len(x.offers); i++ {
			l := x.offers[i]
			x.offers[i], l.offered = nil, false
			if !yield(Offer{Owner: l.desk.account.owner, Queue: l.desk.queue.Name, Kind: l.kind, lane: l}) {
				x.offers = x.offers[i+1:]
				return
			}
		}
		x.offers = x.offers[:0]
	}
}

// Stands reports whether a job of the offer could start now.
func (s *State) Stands(offer Offer) bool { return s.index.startable(offer.lane) }

// Suits reports whether the worker may have the offer's jobs.
func (o Offer) Suits(taker *Taker) bool { return taker.MayTake(o.Owner, o.lane.desk.queue, o.Kind) }

func (x *index) startable(l *lane) bool {
	queue := l.desk.queue
	return l.place != nil && !x.state.QueuePaused(queue) && !queue.Crowded() && queue.OpensAt() <= x.now
}

func (x *index) offer(l *lane) {
	if l.place != nil && !l.offered {
		l.offered, x.offers = true, append(x.offers, l)
	}
}

// offerQueue offers a queue's lanes, the owner served longest ago first.
func (x *index) offerQueue(queue *Queue) {
	from := len(x.offers)
	for d := range x.desks[queue.Name] {
		for _, l := range d.lanes {
			x.offer(l)
		}
	}
	slices.SortFunc(x.offers[from:], (*lane).byName)
	slices.SortStableFunc(x.offers[from:], func(a, b *lane) int {
		if a.goesBefore(b) {
			return -1
		}
		return 1
	})
}

// byName keeps a map's order out of decisions, so that the same requests give the same log.
func (l *lane) byName(other *lane) int {
	mine, theirs := l.desk, other.desk
	return cmp.Or(cmp.Compare(mine.account.owner, theirs.account.owner), cmp.Compare(mine.queue.Name, theirs.queue.Name), cmp.Compare(l.kind, other.kind))
}

// pace notes a closed rate limit, so that its queue is offered when it opens.
func (x *index) pace(queue *Queue) {
	if opens := queue.OpensAt(); opens > x.now {
		x.gates[queue], x.nextGate = struct{}{}, min(x.nextGate, opens)
	}
}

func (x *index) openGates() {
	if x.nextGate > x.now {
		return
	}
	x.nextGate = Never
	var opened []*Queue
	for queue := range x.gates {
		if opens := queue.OpensAt(); opens > x.now {
			x.nextGate = min(x.nextGate, opens)
		} else {
			delete(x.gates, queue)
			opened = append(opened, queue)
		}
	}
	slices.SortFunc(opened, func(a, b *Queue) int { return cmp.Compare(a.Name, b.Name) })
	for _, queue := range opened {
		x.offerQueue(queue)
	}
}
