package sim

import (
	"slices"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// audit looks at a service with nothing in flight, where every unanswered call is a parked one.
func (w *world) audit() {
	s := w.service
	if !s.up || !s.idle() {
		return
	}
	if w.chance(0.2) {
		w.compareFolds()
	}
	if !s.stopping && (!s.alarmSet || s.alarm > w.now) {
		w.checkNobodyOversleeps(s.origin.Add(w.now))
	}
}

func (w *world) compareFolds() {
	d, live := w.disk, w.service.live.Hash()
	if live != d.fromZero.Hash() || live != d.fromSnapshot.Hash() {
		w.failf("the live state is %.8s, the fold from zero %.8s, and the snapshot with its tail %.8s", live, d.fromZero.Hash(), d.fromSnapshot.Hash())
	}
	if w.Seen["folds compared"]++; w.chance(0.2) {
		d.takeSnapshot(w.service.live)
	}
}

// checkNobodyOversleeps reads the fold from zero, which has none of the indexes that dispatch goes by.
func (w *world) checkNobodyOversleeps(now projection.Time) {
	state := w.disk.fromZero
	var startable []projection.Job
	for job := range state.Jobs() {
		if job.Phase == projection.Accepted && w.couldStart(&job, now) {
			startable = append(startable, job)
		}
	}
	slotFree := onSlots(state) < w.slots
	for _, e := range w.service.unanswered {
		switch request := e.request.(type) {
		case *protocol.Wait:
			if !slices.ContainsFunc(request.IDs, func(id uint64) bool {
				job, _ := state.Job(id)
				return job.Phase == projection.Accepted || job.Phase == projection.Running
			}) {
				w.failf("a wait for %v sleeps, and they are all settled", request.IDs)
			}
		case *protocol.Work:
			// A claim of an earlier epoch may have come when the service no longer knew whose it was.
			at := slices.IndexFunc(w.workers, func(k *worker) bool {
				return k.instance == request.Instance && k.epoch == request.Epoch && k.attachedOn != nil && k.attachedOn == k.link.conn
			})
			if at < 0 || w.workers[at].runner && !slotFree {
				continue
			}
			w.Seen["parked claim"]++
			for _, job := range startable {
				if k := w.workers[at]; k.asksFor(job.Class) && mayHave(state, k.identity, k.runner, job.Class) {
					w.failf("the claim of %s %+v sleeps, and job %d could start: %+v", k.instance, k.role, job.ID, *job.Class)
				}
			}
		}
	}
}

// couldStart also fails for an accepted job that should have ended by now.
func (w *world) couldStart(job *projection.Job, now projection.Time) bool {
	state, unmet := w.disk.fromZero, false
	if job.Deadline != 0 && job.Deadline <= now {
		w.failf("job %d is still accepted %s after its deadline", job.ID, now.Sub(job.Deadline))
	}
	for _, id := range state.Parents(job.ID) {
		parent, _ := state.Job(id)
		if parent.Phase.Final() && parent.Phase != projection.Succeeded {
			w.failf("job %d still waits for job %d, which is %s", job.ID, id, parent.Phase)
		}
		unmet = unmet || parent.Phase != projection.Succeeded
	}
	queue, _ := state.Queue(job.Queue)
	return !unmet && job.At <= now && queue.OpensAt() <= now && !state.QueuePaused(&queue) && !queue.Crowded() && !state.GroupFull(job.Class)
}

func (r role) asksFor(class *projection.Class) bool {
	return slices.Contains(r.kinds, class.Kind) && (r.queues == nil || slices.Contains(r.queues, class.Queue))
}

// mayHave restates who may be given a job.
func mayHave(state *projection.State, identity string, runner bool, class *projection.Class) bool {
	queue, _ := state.Queue(class.Queue)
	switch {
	case runner && queue.NoRunner:
		return false
	case class.Owner == identity:
		return true
	case class.Kind == protocol.KindCommand:
		return false
	}
	return runner && identity == admin || slices.Contains(queue.Grants, identity)
}

func onSlots(state *projection.State) (n int) {
	for job := range state.Jobs() {
		if job.Phase == projection.Running && job.Flags.Has(projection.FlagOnSlot) {
			n++
		}
	}
	return n
}

// checkStart judges what the oracle does not know of: identities, grants and slots.
func (w *world) checkStart(start *projection.Started) {
	state := w.disk.fromZero
	job, _ := state.Job(start.ID)
	identity := identityOf(start.Worker)
	switch {
	case !mayHave(state, identity, start.OnSlot, job.Class):
		w.failf("%s is given job %d: %+v", start.Worker, job.ID, *job.Class)
	case start.OnSlot && onSlots(state) >= w.slots:
		w.failf("job %d starts on a runner, and all %d slots are taken", job.ID, w.slots)
	case identity == contractor:
		w.Seen["start by a grant"]++
	case start.OnSlot:
		w.Seen["start on a slot"]++
	}
}
