package sim

import (
	"fmt"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// The identities. admin is the service's own user, and contractor has only workers, which live on grants.
const (
	admin      = "uid:0"
	ann        = "uid:1"
	bob        = "uid:2"
	contractor = "uid:9"
)

var (
	queues   = []string{"a", "b", "c"}
	ownKinds = []string{"mail", "resize"}
)

// owner submits jobs and meddles with them.
type owner struct {
	w    *world
	link *link
	// sent has its latest jobs as it wrote them, and ids those that it was told of.
	sent []protocol.Spec
	ids  []uint64
	keys int
}

func (w *world) addOwners() {
	for _, identity := range []string{admin, ann, bob} {
		o := &owner{w: w, link: &link{w: w, actor: actor(identity)}}
		w.owners = append(w.owners, o)
		w.every(pick(w.dice, 150*time.Millisecond, 500*time.Millisecond), o.act)
	}
}

func (o *owner) act() {
	w := o.w
	if w.calm() {
		o.tidy()
		return
	}
	switch roll := w.IntN(100); {
	case roll < 50 || len(o.ids) == 0:
		o.submit()
	case roll < 57:
		o.ask(&protocol.Cancel{IDs: o.someIDs()})
	case roll < 67:
		o.ask(&protocol.Retry{IDs: o.someIDs()})
	case roll < 72:
		o.ask(&protocol.Wait{IDs: o.someIDs(), Within: w.upTo(latest)})
	case roll < 82:
		o.resolve()
	case roll < 86:
		o.schedule()
	case o.link.actor.Admin || roll == 99:
		o.setQueue()
	}
}

// ask sends a request, and most often again if the outcome is unknown.
func (o *owner) ask(request protocol.Request) {
	o.link.call(request, func(answer protocol.Message) {
		switch reply := answer.(type) {
		case nil:
			if o.w.chance(0.7) {
				o.ask(request)
			}
		case *protocol.Answers:
			for _, job := range reply.Jobs {
				if job.Err == nil && (request.Op() == protocol.OpSubmit || request.Op() == protocol.OpRetry) {
					o.ids = recent(o.ids, job.ID)
				}
			}
		}
	})
}

func recent[T any](list []T, one T) []T { return append(list[max(len(list)-15, 0):], one) }

func (o *owner) someIDs() (ids []uint64) {
	for range 1 + o.w.IntN(3) {
		ids = append(ids, pick(o.w.dice, o.ids...))
	}
	return ids
}

func (o *owner) submit() {
	w := o.w
	request := &protocol.Submit{WaitForRoom: w.sometimes(0.25, latest), Environment: &protocol.Environment{Vars: []string{pick(w.dice, "A=1", "A=2")}}}
	for range pick(w.dice, 1, 1, 1, 2, 4) {
		spec := o.spec()
		o.keys++
		spec.Key, spec.LibraryKey = fmt.Sprintf("%s/%d", o.link.actor.Identity, o.keys), w.chance(0.3)
		switch roll := w.IntN(100); {
		case len(o.ids) == 0:
		case roll < 6:
			spec = pick(w.dice, o.sent...)
		case roll < 8:
			spec.Key = pick(w.dice, o.sent...).Key
		case roll < 20:
			spec.After = o.someIDs()
		case roll < 30:
			spec.AfterKeys = []string{o.sent[len(o.sent)-1].Key}
		case roll < 33:
			spec.NotBefore = w.wall().Add(w.upTo(lease))
		case roll < 36:
			spec.DeadlineAt = w.wall().Add(w.upTo(latest) - time.Second)
		}
		request.Jobs, o.sent = append(request.Jobs, spec), recent(o.sent, spec)
	}
	o.ask(request)
}

func (o *owner) spec() protocol.Spec {
	w := o.w
	spec := protocol.Spec{
		Kind:  pick(w.dice, ownKinds[0], ownKinds[0], ownKinds[1], protocol.KindDouble, protocol.KindCommand),
		Queue: pick(w.dice, queues...), Payload: fmt.Append(nil, w.Uint32()),
		Priority: pick(w.dice, 0, 0, 0, 1, -1), Idempotent: w.chance(0.4), Attempts: w.IntN(4),
		RetryDelay: w.sometimes(0.7, time.Second), Timeout: w.sometimes(0.1, lease),
		Delay: w.sometimes(0.15, lease), Deadline: w.sometimes(0.15, latest),
	}
	if spec.Kind == protocol.KindCommand {
		spec.Payload = (&protocol.Command{Argv: []string{"echo", string(spec.Payload)}, Dir: "/"}).Payload()
	}
	if w.chance(0.2) {
		spec.RetryMax = 4 * spec.RetryDelay
	}
	if w.chance(0.25) {
		spec.GroupLimit = 1 + w.IntN(2)
		spec.Group = fmt.Sprint("at-most-", spec.GroupLimit)
	}
	return spec
}

// resolve looks into an unknown job and tells the truth, having made sure that it stays true.
func (o *owner) resolve() {
	w := o.w
	for job := range w.disk.fromZero.Jobs() {
		if job.Phase != projection.Unknown || job.Owner != o.link.actor.Identity || w.chance(0.3) {
			continue
		}
		id, as := attemptID{job.ID, job.Attempt}, pick(w.dice, protocol.AsNotApplied, protocol.AsNotApplied, protocol.AsFailed)
		if w.tookEffect[id] {
			as = protocol.AsSucceeded
		} else {
			w.tookEffect[id] = false
		}
		o.ask(&protocol.Resolve{ID: job.ID, Attempt: job.Attempt, As: as, Note: "looked"})
	}
}

func (o *owner) schedule() {
	w := o.w
	name := o.link.actor.Identity + pick(w.dice, "/x", "/y")
	if w.chance(0.6) {
		o.ask(&protocol.ChangeSchedule{Name: name, Action: pick(w.dice, protocol.SchedulePause, protocol.ScheduleResume, protocol.ScheduleRemove)})
		return
	}
	add := &protocol.AddSchedule{
		Name: name, Job: o.spec(), Overlap: w.chance(0.5), Cron: "* * * * *",
		Missed: pick(w.dice, protocol.MissedOnce, protocol.MissedAll, protocol.MissedSkip),
	}
	if w.chance(0.7) {
		add.Cron, add.Every = "", time.Second+w.upTo(latest)
	}
	o.ask(add)
}

func (o *owner) setQueue() {
	w := o.w
	change := &protocol.SetQueue{Name: pick(w.dice, queues...)}
	switch w.IntN(8) {
	case 0, 1:
		change.Paused = new(w.chance(0.2))
	case 2:
		change.Capacity = new(pick(w.dice, 0, 0, 3, 10))
	case 3:
		change.Concurrency = new(w.IntN(4))
	case 4:
		change.Rate, change.RatePer = new(pick(w.dice, 0, 2, 5, 500)), time.Second
	case 5:
		change.NoRunner, change.Attempts = new(w.chance(0.2)), new(w.IntN(3))
	case 6:
		change.Grant = []string{contractor}
	default:
		change.Revoke = []string{contractor}
	}
	o.ask(change)
}

// tidy does what only people can for every job to end. Limits on queues and groups stay.
func (o *owner) tidy() {
	state := o.w.disk.fromZero
	o.resolve()
	if !o.link.actor.Admin {
		return
	}
	for _, queue := range state.Queues() {
		if state.QueuePaused(&queue) || queue.NoRunner {
			o.ask(&protocol.SetQueue{Name: queue.Name, Paused: new(false), NoRunner: new(false)})
		}
	}
	for schedule := range state.Schedules() {
		o.ask(&protocol.ChangeSchedule{Name: schedule.Name, Owner: schedule.Class.Owner, Action: protocol.ScheduleRemove})
	}
}
