package projection

import (
	"math"
	"time"
)

// Never is a time that does not come.
const Never = Time(math.MaxInt64)

// Limits are the service's settings that decisions depend on. They are not in the log.
type Limits struct {
	// QueueJobs and QueueBytes bound the unfinished jobs of a queue that sets no bound itself.
	QueueJobs  int
	QueueBytes int64
	// UserJobs and UserBytes bound the unfinished jobs of an owner who is no administrator.
	UserJobs  int
	UserBytes int64
	// KeepFor, KeepJobs and KeepBytes bound the finished jobs.
	KeepFor   time.Duration
	KeepJobs  int
	KeepBytes int64
	// KeepKeys and KeepLibraryKeys are how long after its end a job is kept whatever the bounds say.
	KeepKeys, KeepLibraryKeys time.Duration
}

// index is what deciding needs and folding does not. All of it can be rebuilt from the state.
type index struct {
	state  *State
	limits Limits
	// now is the latest time seen. A job is in line if its ready time is not after it.
	now Time

	keys      keyIndex
	delayed   lazyHeap // accepted jobs by ready time, while that is after now
	deadlines lazyHeap // accepted jobs by deadline
	unknown   map[uint64]struct{}
	onSlots   int // running attempts on the service's own runners

	lines
	family
	// done has the finished jobs by end time: successes, then the others; users' keys, then library keys.
	done [2][2]lazyHeap

	ticks lazyHeap             // by tick time, with a schedule's Seq for an id
	timed map[uint64]*Schedule // by Seq
}

// Serve makes the state ready for the Decide methods. From here on Apply keeps it so.
func (s *State) Serve(limits Limits) {
	x := &index{state: s, limits: limits, now: s.Time, unknown: map[uint64]struct{}{}}
	s.index = x
	x.delayed.valid = x.waitsSince
	x.deadlines.valid = func(e entry) bool { core := s.jobs.core(e.id()); return core != nil && core.Phase == Accepted }
	x.initLines()
	x.initFamily()
	x.initRetention()
	x.timeSchedules()
	x.keys.rebuild(s)
	var absent Job
	for job := range s.Jobs() {
		x.place(&absent, &job)
	}
}

// Limits returns what Serve was given.
func (s *State) Limits() Limits { return s.index.limits }

// OnSlots counts the attempts that run on the service's own runners.
func (s *State) OnSlots() int { return s.index.onSlots }

// move follows a job from one phase to another. The table has the job as it is after.
func (x *index) move(before, after *Job) {
	switch {
	case before.Phase == 0:
		x.keys.add(after.KeyHash, after.ID)
	case after.Phase == 0:
		x.keys.remove(after.KeyHash, after.ID)
	}
	x.place(before, after)
}

func (x *index) place(before, after *Job) {
	l := x.laneOf(after.Class)
	l.count(before, after)
	x.relate(before, after)
	switch before.Phase {
	case Accepted:
		x.leaveLine(l, after)
	case Running:
		if before.Flags.Has(FlagOnSlot) {
			x.onSlots--
		}
		if l.desk.queue.Concurrency > 0 {
			x.offerQueue(l.desk.queue)
		}
	case Unknown:
		delete(x.unknown, after.ID)
	}
	switch after.Phase {
	case Accepted:
		if after.Deadline != 0 {
			x.deadlines.push(timer(after.Deadline, after.ID), x.state.total.Phases[Accepted])
		}
		if !after.Flags.Has(FlagHasParents) || x.unmet[after.ID] == 0 {
			x.admit(after)
		}
	case Running:
		if after.Flags.Has(FlagOnSlot) {
			x.onSlots++
		}
		x.pace(l.desk.queue)
	case Unknown:
		x.unknown[after.ID] = struct{}{}
	case 0:
		x.dropIfEmpty(l)
	default:
		x.retire(after.ID)
	}
	if after.Group != "" && (before.Phase.occupies() || after.Phase.occupies()) {
		x.refreshGroup(after.Class)
	}
}

func (p Phase) occupies() bool { return p == Running || p == Unknown }

// admit takes an accepted job whose parents are done.
func (x *index) admit(job *Job) {
	if job.At > x.now {
		x.delayed.push(timer(job.At, job.ID), x.state.total.Phases[Accepted])
	} else {
		x.joinLine(job)
	}
}

// waitsSince reports whether the entry's job is still accepted, with that ready time.
func (x *index) waitsSince(e entry) bool {
	core := x.state.jobs.core(e.id())
	return core != nil && core.Phase == Accepted && core.At == e.at
}

// advance lets delays and rate limits run out.
func (x *index) advance(now Time) {
	if now <= x.now {
		return
	}
	x.now = now
	for x.delayed.due(now) {
		job, _ := x.state.Job(x.delayed.pop().id())
		x.joinLine(&job)
	}
	x.openGates()
}

// Due returns the next event that time or an earlier event calls for, or nil: an
// expiry, a cancel for a failed parent, or a forgetting. Apply it and ask again.
func (s *State) Due(now Time) (Body, error) {
	if err := s.reach(now); err != nil {
		return nil, err
	}
	x := s.index
	if x.deadlines.due(now) {
		top, _ := x.deadlines.top()
		job, _ := s.Job(top.id())
		return &DeadlinePassed{job.link()}, nil
	}
	if orphaned := s.NextOrphan(); orphaned != nil {
		return orphaned, nil
	}
	if id, at := x.nextToForget(now); at <= now {
		job, _ := s.Job(id)
		return &Forgotten{job.link()}, nil
	}
	return nil, nil
}

// NextDue returns when time alone may next call for an event, a tick or a start.
func (s *State) NextDue() Time {
	x := s.index
	if len(x.orphans) > 0 {
		return x.now
	}
	_, forget := x.nextToForget(x.now)
	return min(x.delayed.earliest(), x.deadlines.earliest(), x.ticks.earliest(), x.nextGate, forget)
}

// timeSchedules is for the start, and for a clock step, which moves every cron tick.
func (x *index) timeSchedules() {
	x.timed = map[uint64]*Schedule{}
	x.ticks = lazyHeap{valid: func(e entry) bool {
		schedule := x.timed[e.id()]
		return schedule != nil && !schedule.Paused && x.state.TickTime(schedule) == e.at
	}}
	for schedule := range x.state.Schedules() {
		x.timeSchedule(&schedule)
	}
}

func (x *index) timeSchedule(schedule *Schedule) {
	x.timed[schedule.Seq] = schedule
	x.ticks.push(timer(x.state.TickTime(schedule), schedule.Seq), len(x.timed))
}
