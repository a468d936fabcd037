package sequencer

import (
	"container/list"
	"slices"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// claimBudget is the size at which a claim takes no more jobs, so that its reply fits a frame.
const claimBudget = 8 << 20

// claim is a Work request on its way through the sequencer.
type claim struct {
	parked
	session *session
	// worker is the session's as it was when it asked.
	worker projection.Worker
	most   int
	jobs   []assigned
	bytes  int
	stale  []staleReport
	reply  protocol.Assigned
	// payloads backs those of the reply.
	payloads []byte
}

// assigned is an attempt whose payload is still to be read.
type assigned struct {
	projection.Job
	parents []uint64
}

// dispatcher has the claims that wait for a job.
type dispatcher struct {
	// waiting has workers' claims under each kind and queue that they ask for, first come first.
	waiting map[wanted]*list.List
	// runners has the claims of the service's runners, which share its slots.
	runners []*claim
	// slotFreed means that a runner may have something new to start.
	slotFreed bool
}

// wanted has an empty queue for every queue.
type wanted struct{ kind, queue string }

func (d *dispatcher) init() { d.waiting = map[wanted]*list.List{} }

// fill starts as many jobs as the claim may have now.
func (s *Sequencer) fill(c *claim) {
	for s.hasRoom(c) && (!c.worker.Runner || s.nextRunner(c) == c) && s.startNext(c) {
	}
}

func (s *Sequencer) hasRoom(c *claim) bool {
	return len(c.jobs) < c.most && c.bytes < claimBudget && !s.stopping && len(c.session.held) < protocol.MaxHeld
}

// startNext reports whether it started a job.
func (s *Sequencer) startNext(c *claim) bool {
	for {
		event := decided(s.state.DecideClaim(s.now, &c.worker))
		if event == nil {
			return false
		}
		s.emit(event)
		if started, ok := event.(*projection.Started); ok {
			next := assigned{}
			if next.Job, _ = s.state.Job(started.ID); next.Flags.Has(projection.FlagHasParents) {
				next.parents = s.state.Parents(started.ID)
			}
			c.jobs = append(c.jobs, next)
			c.bytes += 2*protocol.MaxKey + 4*protocol.MaxName + int(next.Size) + int(next.EnvSize) + 16*len(next.parents)
			return true
		}
	}
}

// nextRunner returns the runner's claim, waiting or else asking, whose turn it is for a free slot, or nil.
func (s *Sequencer) nextRunner(asking *claim) *claim {
	if s.state.OnSlots() >= s.options.Slots {
		return nil
	}
	var asks []*claim
	var workers []*projection.Worker
	if asking != nil {
		asks, workers = append(asks, asking), append(workers, &asking.worker)
	}
	for _, c := range s.runners {
		if s.hasRoom(c) {
			asks, workers = append(asks, c), append(workers, &c.worker)
		}
	}
	if first := s.state.FirstInTurn(workers); first >= 0 {
		return asks[first]
	}
	return nil
}

func (s *Sequencer) whyIdle(c *claim) protocol.Idle {
	if s.stopping {
		return protocol.IdleStopped
	}
	return protocol.Idle(s.state.WhyIdle(&c.worker))
}

func (s *Sequencer) parkClaim(c *claim, within time.Duration) {
	type place struct {
		key     wanted
		element *list.Element
	}
	var places []place
	if c.worker.Runner {
		s.runners, s.slotFreed = append(s.runners, c), true
	} else {
		queues := c.worker.Queues
		if len(queues) == 0 {
			queues = []string{""}
		}
		for _, kind := range c.worker.Kinds {
			for _, queue := range queues {
				key := wanted{kind, queue}
				if s.waiting[key] == nil {
					s.waiting[key] = list.New()
				}
				places = append(places, place{key, s.waiting[key].PushBack(c)})
			}
		}
	}
	c.session.claims = append(c.session.claims, c)
	c.leave = func() {
		isThis := func(other *claim) bool { return other == c }
		c.session.claims, s.runners = slices.DeleteFunc(c.session.claims, isThis), slices.DeleteFunc(s.runners, isThis)
		for _, p := range places {
			if s.waiting[p.key].Remove(p.element); s.waiting[p.key].Len() == 0 {
				delete(s.waiting, p.key)
			}
		}
	}
	arrived := s.now
	c.expire = func() {
		if len(c.jobs) == 0 {
			c.reply.Idle = s.whyIdle(c)
		} else {
			c.reply.Waited = c.jobs[0].At.Sub(arrived)
		}
		s.answerClaim(c)
	}
	s.park(&c.parked, within, 128*len(places))
}

// dispatch gives what has become able to start to the claims that wait for it.
func (s *Sequencer) dispatch() {
	for again := true; again; {
		for offer := range s.state.TakeOffers() {
			s.slotFreed = true
			s.offerTo(wanted{offer.Kind, offer.Queue}, offer)
			s.offerTo(wanted{offer.Kind, ""}, offer)
		}
		again = s.slotFreed && len(s.runners) > 0 && s.fillSlots()
		s.slotFreed = false
	}
}

func (s *Sequencer) offerTo(key wanted, offer projection.Offer) {
	line := s.waiting[key]
	if line == nil {
		return
	}
	for element := line.Front(); element != nil && s.state.Stands(offer); {
		c, _ := element.Value.(*claim)
		for element != nil && element.Value == c { // a claim that named this twice is here twice
			element = element.Next()
		}
		if offer.Suits(&c.worker.Taker) {
			if s.fill(c); len(c.jobs) > 0 {
				s.finish(&c.parked)
			}
		}
	}
}

// fillSlots gives each free slot to the runner whose turn it is, and reports whether it started anything.
func (s *Sequencer) fillSlots() (started bool) {
	for c := s.nextRunner(nil); c != nil; c = s.nextRunner(nil) {
		started = s.startNext(c) || started
	}
	for _, c := range slices.Clone(s.runners) {
		if len(c.jobs) > 0 {
			s.finish(&c.parked)
		}
	}
	return started
}
