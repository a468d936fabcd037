package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// role is what a worker is for. One that dies is replaced by another in the same role.
type role struct {
	identity      string
	kinds, queues []string
	runner, brief bool
}

// worker keeps the rules under "Workers" in docs/protocol.md.
type worker struct {
	role
	w        *world
	link     *link
	instance string
	room     int
	epoch    uint64
	// attachedOn is the connection of the latest Attach to be answered, or nil when another is needed.
	attachedOn                   *connection
	attaching, claiming, beating bool
	hand                         []*attempt
}

type attempt struct {
	protocol.Held
	effect bool
	// report is set once the attempt has ended.
	report  *protocol.Report
	sending bool
}

func (w *world) addWorkers() {
	for _, r := range []role{
		{identity: admin, kinds: ownKinds},
		{identity: ann, kinds: ownKinds},
		{identity: bob, kinds: ownKinds, brief: true},
		{identity: ann, kinds: ownKinds[:1], queues: queues[:2]},
		{identity: contractor, kinds: []string{ownKinds[0], protocol.KindCommand}},
		{identity: contractor, kinds: ownKinds, queues: queues[1:]},
		{identity: admin, kinds: []string{protocol.KindDouble, protocol.KindCommand}, runner: true},
		{identity: ann, kinds: []string{protocol.KindCommand}, runner: true},
		{identity: bob, kinds: []string{protocol.KindCommand}, runner: true},
	} {
		w.workers = append(w.workers, w.hire(r))
	}
}

func (w *world) hire(r role) *worker {
	w.hired++
	k := &worker{role: r, w: w, instance: fmt.Sprintf("%s/%d", r.identity, w.hired), room: 1 + w.IntN(3)}
	k.link = &link{w: w, actor: actor(r.identity), pid: w.hired, brief: r.brief}
	w.after(w.upTo(lease), k.act)
	return k
}

// identityOf returns whose worker has a name.
func identityOf(name string) string { return name[:strings.IndexByte(name, '/')] }

func actor(identity string) projection.Actor {
	return projection.Actor{Identity: identity, Admin: identity == admin}
}

func (k *worker) die() {
	k.w.Seen["worker death"]++
	k.link.dead = true
	k.link.hangUp()
	k.w.workers[slices.Index(k.w.workers, k)] = k.w.hire(k.role)
}

// act sends whatever is called for.
func (k *worker) act() {
	switch {
	case k.link.dead || k.attaching:
	case k.attachedOn == nil || k.attachedOn != k.link.conn:
		k.attach()
	default:
		k.reportAndClaim()
		k.heartbeat()
	}
}

// ask is a call after which the worker acts again: soon, unless its process is held up.
func (k *worker) ask(request protocol.Request, then func(protocol.Message)) {
	w := k.w
	k.link.call(request, func(answer protocol.Message) {
		if !k.link.dead {
			then(answer)
			w.after(w.upTo(20*time.Millisecond)+w.sometimes(0.005*w.faultiness, latest), k.act)
		}
	})
}

func (k *worker) held() (held []protocol.Held) {
	for _, a := range k.hand {
		held = append(held, a.Held)
	}
	return held
}

func (k *worker) attach() {
	k.epoch++
	k.attaching, k.attachedOn = true, nil
	var on *connection
	k.ask(&protocol.Attach{Instance: k.instance, Epoch: k.epoch, Held: k.held(), Pid: k.link.pid, Runner: k.runner}, func(answer protocol.Message) {
		if k.attaching = false; k.heed(answer) {
			k.attachedOn = on
		}
	})
	on = k.link.conn
}

func (k *worker) heartbeat() {
	if k.beating || len(k.hand) == 0 {
		return
	}
	k.beating = true
	k.ask(&protocol.Heartbeat{Instance: k.instance, Held: k.held(), Within: lease}, func(answer protocol.Message) {
		k.beating = false
		k.heed(answer)
	})
}

// heed stops what the answer says to stop, and reports whether it was an answer.
func (k *worker) heed(answer protocol.Message) bool {
	notices, ok := answer.(*protocol.Notices)
	if !ok {
		return false
	}
	for _, notice := range notices.Stop {
		for _, a := range k.hand {
			if a.ID == notice.ID && a.Attempt == notice.Attempt && !a.Stopping {
				a.Stopping = true
				k.endAfter(k.w.upTo(300*time.Millisecond), a, protocol.OutcomeStopped)
			}
		}
	}
	return true
}

func (k *worker) reportAndClaim() {
	work := &protocol.Work{Instance: k.instance, Epoch: k.epoch, Kinds: k.kinds, Queues: k.queues, Within: 2 * lease}
	var reported []*attempt
	for _, a := range k.hand {
		if a.report != nil && !a.sending {
			a.sending, reported, work.Reports = true, append(reported, a), append(work.Reports, *a.report)
		}
	}
	if !k.claiming {
		work.Max = max(k.room-len(k.hand)+len(reported), 0)
		k.claiming = work.Max > 0
	}
	if work.Max+len(reported) == 0 {
		return
	}
	k.ask(work, func(answer protocol.Message) {
		k.claiming = k.claiming && work.Max == 0
		for _, a := range reported {
			a.sending = false
		}
		assigned, answered := answer.(*protocol.Assigned)
		if answered {
			k.hand = slices.DeleteFunc(k.hand, func(a *attempt) bool { return slices.Contains(reported, a) })
		}
		switch {
		case work.Max == 0 || work.Epoch != k.epoch:
		case !answered:
			k.attachedOn = nil
		default:
			for _, given := range assigned.Jobs {
				k.begin(given)
			}
		}
	})
}

func (k *worker) begin(given protocol.Assignment) {
	w, id := k.w, attemptID{given.ID, given.Attempt}
	if k.runner != w.disk.onSlot[id] {
		w.failf("%s, with runner = %v, runs job %d with on slot = %v", k.instance, k.runner, given.ID, !k.runner)
	}
	a := &attempt{Held: protocol.Held{ID: given.ID, Attempt: given.Attempt}}
	k.hand = append(k.hand, a)
	if _, prevented := w.tookEffect[id]; prevented || w.chance(0.03) {
		k.endAfter(0, a, protocol.OutcomeReleased)
		return
	}
	a.effect = w.chance(0.7)
	w.tookEffect[id] = a.effect
	w.history.Runs = append(w.history.Runs, oracle.Run{Job: given.ID, Attempt: given.Attempt, Effect: a.effect})
	takes := w.upTo(pick(w.dice, 20*time.Millisecond, 200*time.Millisecond, time.Second, 2*lease))
	k.endAfter(takes, a, pick(w.dice, protocol.OutcomeTemporary, protocol.OutcomeTemporary, protocol.OutcomePermanent, protocol.OutcomeLost))
	if cmp.Or(given.Timeout, takes) < takes {
		k.endAfter(given.Timeout, a, protocol.OutcomeTemporary)
	}
	if cmp.Or(given.Deadline, takes) < takes {
		k.endAfter(given.Deadline, a, protocol.OutcomeStopped)
	}
}

// endAfter ends an attempt unless it has ended by then. One that took effect never says that it did not.
func (k *worker) endAfter(d time.Duration, a *attempt, otherwise protocol.Outcome) {
	k.w.after(d, func() {
		if a.report != nil {
			return
		}
		a.report = &protocol.Report{ID: a.ID, Attempt: a.Attempt, Outcome: otherwise}
		if a.effect && (otherwise != protocol.OutcomeLost || k.w.chance(0.9)) {
			a.report.Outcome, a.report.Result = protocol.OutcomeSucceeded, fmt.Appendf(nil, "%d.%d", a.ID, a.Attempt)
		}
		k.act()
	})
}
