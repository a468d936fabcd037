package oracle

import (
	"cmp"
	"time"

	"github.com/stint/stint/service/protocol"
)

const (
	// rateBurst is how far starts may run ahead of a rate limit.
	rateBurst = 10 * time.Millisecond
	// rateMemory is how many earlier starts each start is measured against.
	rateMemory = 256
)

type queue struct {
	QueueLimits
	past                timeline[QueueLimits]
	unfinished, running int
	waiting             map[*job]bool
	starts              []Instant // under the present rate
}

func (o *Oracle) queue(name string) *queue {
	if o.queues[name] == nil {
		o.queues[name] = &queue{waiting: map[*job]bool{}}
	}
	return o.queues[name]
}

func (q *queue) set(e Event) {
	if e.Queue.Rate != q.Rate || e.Queue.RatePer != q.RatePer {
		q.starts = nil
	}
	q.QueueLimits = e.Queue
	q.past.set(e.Seq, e.Queue)
}

// count adds a job to the tallies of its queue and group, or with a sign of -1 takes it out.
func (o *Oracle) count(j *job, sign int) {
	q := o.queue(j.Queue)
	if j.State.Final() {
		return
	}
	q.unfinished += sign
	switch {
	case j.State == protocol.Accepted && sign > 0:
		q.waiting[j] = true
	case j.State == protocol.Accepted:
		delete(q.waiting, j)
	case j.State == protocol.Running:
		q.running += sign
		fallthrough
	default: // an unknown job keeps its place in its group
		o.groups[[2]string{j.Owner, j.Group}] += sign
	}
}

// checkLimits judges a start against the job's queue, its group and the jobs ahead of it.
func (o *Oracle) checkLimits(j *job) error {
	q := o.queue(j.Queue)
	switch {
	case q.Paused:
		return illegal("job %d starts in the paused queue %q", j.ID, j.Queue)
	case q.Concurrency > 0 && q.running >= q.Concurrency:
		return illegal("job %d starts while queue %q runs its %d", j.ID, j.Queue, q.running)
	case j.Group != "" && o.groups[[2]string{j.Owner, j.Group}] >= j.GroupLimit:
		return illegal("job %d starts while group %q has no place", j.ID, j.Group)
	}
	for other := range q.waiting {
		if other.goesBefore(j) && other.ready <= o.time && !other.late(o.time) && o.parentsSucceeded(other) {
			return illegal("job %d starts before job %d", j.ID, other.ID)
		}
	}
	if q.Rate == 0 {
		return nil
	}
	for i, earlier := range q.starts {
		if n := len(q.starts) - i; o.time-earlier+rateBurst < time.Duration(n)*q.RatePer/time.Duration(q.Rate) {
			return illegal("queue %q starts %d jobs in %s, and may start %d in %s", j.Queue, n+1, o.time-earlier, q.Rate, q.RatePer)
		}
	}
	q.starts = append(q.starts[max(len(q.starts)-rateMemory, 0):], o.time)
	return nil
}

// goesBefore orders jobs of one queue that nothing but their turn tells apart.
// Owners and groups share a queue fairly, in no fixed order.
func (j *job) goesBefore(other *job) bool {
	if j.Owner != other.Owner || j.Kind != other.Kind || j.Group != other.Group || j.GroupLimit != other.GroupLimit {
		return false
	}
	if len(j.After)+len(other.After) > 0 {
		return j.Priority > other.Priority
	}
	return cmp.Or(cmp.Compare(other.Priority, j.Priority), cmp.Compare(j.ready, other.ready), cmp.Compare(j.ID, other.ID)) < 0
}

type schedule struct {
	Schedule
	past    timeline[*Schedule] // nil while there is none
	payload []byte
	lastJob *job
}

func (o *Oracle) applyToSchedule(e Event) error {
	key := [2]string{e.Owner, e.Name}
	if o.schedules[key] == nil {
		o.schedules[key] = &schedule{Schedule: Schedule{Removed: true}}
	}
	s := o.schedules[key]
	switch {
	case s.Removed != (e.Type == "schedule_added"):
		return illegal("schedule %q exists twice, or not at all", e.Name)
	case e.Type == "schedule_ticked":
		return o.tick(s, e)
	case e.Type == "schedule_added":
		s.Schedule, s.payload, s.lastJob = e.Schedule, e.Terms.Payload, nil
	default:
		s.Paused, s.Removed, s.Next = e.Schedule.Paused, e.Schedule.Removed, e.Schedule.Next
	}
	if now := s.Schedule; now.Removed {
		s.past.set(e.Seq, nil)
	} else {
		s.past.set(e.Seq, &now)
	}
	return o.wasAsked(o.asked.schedules[e.Name], "nobody added schedule %q", e.Name)
}

// tick holds that every tick is covered once: by one job, or by a recorded skip.
func (o *Oracle) tick(s *schedule, e Event) error {
	ticks := e.Skipped + min(e.Job, 1)
	switch {
	case s.Paused || e.Tick != s.Next || e.Schedule.Next <= e.Tick || ticks == 0:
		return illegal("schedule %q covers ticks from %d to %d, and its next is %d", e.Name, e.Tick, e.Schedule.Next, s.Next)
	case s.Every > 0 && (e.Schedule.Next != e.Tick+time.Duration(ticks)*s.Every || e.Schedule.Next-s.Every > e.Time):
		return illegal("schedule %q moves by %s, or ahead of time, for %d ticks of %s", e.Name, e.Schedule.Next-e.Tick, ticks, s.Every)
	case e.Job != o.untickedJob:
		return illegal("the tick names job %d, and made job %d", e.Job, o.untickedJob)
	case e.Job != 0 && !s.MayOverlap && s.lastJob != nil && !s.lastJob.State.Final():
		return illegal("schedule %q makes a job while job %d is %s", e.Name, s.lastJob.ID, s.lastJob.State)
	}
	s.Next, s.lastJob, o.untickedJob = e.Schedule.Next, cmp.Or(o.job(e.Job), s.lastJob), 0
	return nil
}
