package oracle

import (
	"fmt"
	"slices"

	"github.com/stint/stint/service/protocol"
)

// Violation is a broken rule.
type Violation struct{ Rule, Detail string }

func (v *Violation) Error() string { return v.Rule + ": " + v.Detail }

// The rules.
const (
	// Lost means that somebody was told what the log does not hold.
	Lost = "acknowledged but not in the log"
	// Invented means that the log holds what nobody asked for.
	Invented = "in the log but never asked for"
	// Illegal means that an event may not follow those before it.
	Illegal = "illegal event"
	// RanTwice means that a job's code ran more often than it may.
	RanTwice = "ran twice"
	// Unfinished means that a job never reached its end.
	Unfinished = "unfinished"
)

func violation(rule, format string, args ...any) error {
	return &Violation{rule, fmt.Sprintf(format, args...)}
}

// Oracle follows one log. After a violation it is of no further use.
type Oracle struct {
	options   Options
	seq       uint64
	time      Instant
	jobs      []*job // by id, from 1
	retained  map[uint64]*job
	keys      map[[2]string]*job // by owner and key, while retained
	queues    map[string]*queue
	groups    map[[2]string]int // places taken, by owner and group
	schedules map[[2]string]*schedule
	asked     asked

	// These wait for the rest of their commit.
	untickedJob uint64
	retried     []*job
}

type job struct {
	Job
	past      timeline[Standing] // the zero Standing is a job that does not exist
	ready     Instant
	ended     Instant
	tries     int
	attempts  []*attempt // by number, from 1
	resumable bool
	orphaned  bool
	forgotten bool
	children  []*job
	created   bool // an answer has called it new
	runs      []Run
}

type attempt struct {
	instance uint64
	onRunner bool
	holder   string           // the instance that was handed it
	reported protocol.Outcome // the report that counted
	// resolved has each resolve: an attempt that resumes after one can be lost and resolved again.
	resolved []protocol.Resolution
	// uncounted means that a resolve has taken the attempt off the job's tries.
	uncounted bool
}

// New returns an oracle for a log that has no event yet.
func New(options Options) *Oracle {
	return &Oracle{
		options: options, retained: map[uint64]*job{}, keys: map[[2]string]*job{}, queues: map[string]*queue{},
		groups: map[[2]string]int{}, schedules: map[[2]string]*schedule{}, asked: newAsked(),
	}
}

// Judge returns the first violation in a whole history, or nil.
func Judge(history History, options Options) error { return New(options).Extend(history) }

// Extend judges the next stretch of history. It must have the requests that caused its
// events, unless an earlier one had them, and the events behind its answers and runs.
func (o *Oracle) Extend(history History) error {
	for _, call := range history.Calls {
		o.asked.note(call)
	}
	for _, e := range history.Events {
		if err := o.apply(e); err != nil {
			return fmt.Errorf("event %d (%s): %w", e.Seq, e.Type, err)
		}
	}
	if err := o.commitIsWhole(Event{}); err != nil {
		return fmt.Errorf("after event %d: %w", o.seq, err)
	}
	for _, call := range history.Calls {
		if err := o.answer(call); err != nil {
			return fmt.Errorf("the answer to a %T: %w", call.Request, err)
		}
	}
	for _, run := range history.Runs {
		if err := o.run(run); err != nil {
			return err
		}
	}
	return nil
}

// Seq is the latest event so far.
func (o *Oracle) Seq() uint64 { return o.seq }

// Jobs returns the jobs that a service must hold now, by rising id.
func (o *Oracle) Jobs() []Job {
	jobs := make([]Job, 0, len(o.retained))
	for _, j := range o.retained {
		jobs = append(jobs, j.Job)
	}
	slices.SortFunc(jobs, func(a, b Job) int { return int(a.ID) - int(b.ID) })
	return jobs
}

// Queues returns the limits of the queues that have any.
func (o *Oracle) Queues() map[string]QueueLimits {
	limits := map[string]QueueLimits{}
	for name, q := range o.queues {
		if q.QueueLimits != (QueueLimits{}) {
			limits[name] = q.QueueLimits
		}
	}
	return limits
}

// Schedules returns the schedules, by owner and name.
func (o *Oracle) Schedules() map[[2]string]Schedule {
	schedules := map[[2]string]Schedule{}
	for key, s := range o.schedules {
		if !s.Removed {
			schedules[key] = s.Schedule
		}
	}
	return schedules
}

// Finished returns a violation unless every job is final.
func (o *Oracle) Finished() error {
	for _, j := range o.Jobs() {
		if !j.State.Final() {
			return violation(Unfinished, "job %d is %s", j.ID, j.State)
		}
	}
	return nil
}

// job returns a job that ever existed, or nil.
func (o *Oracle) job(id uint64) *job {
	if id == 0 || id > uint64(len(o.jobs)) {
		return nil
	}
	return o.jobs[id-1]
}

func (j *job) attempt(number uint32) *attempt {
	if j == nil || number == 0 || int(number) > len(j.attempts) {
		return nil
	}
	return j.attempts[number-1]
}

// run is the side-effect counter.
func (o *Oracle) run(run Run) error {
	j := o.job(run.Job)
	if j.attempt(run.Attempt) == nil {
		return violation(Lost, "attempt %d of job %d ran, and its start is not in the log", run.Attempt, run.Job)
	}
	for _, other := range j.runs {
		switch {
		case other.Attempt == run.Attempt:
			return violation(RanTwice, "attempt %d of job %d", run.Attempt, j.ID)
		case other.Effect && run.Effect && !j.Idempotent:
			return violation(RanTwice, "job %d is not idempotent, and took effect in attempts %d and %d", j.ID, other.Attempt, run.Attempt)
		case o.options.NoOverlap && run.Began.Before(other.Ended) && other.Began.Before(run.Ended):
			return violation(RanTwice, "attempts %d and %d of job %d overlap", other.Attempt, run.Attempt, j.ID)
		}
	}
	j.runs = append(j.runs, run)
	return nil
}

// A timeline is the values that something took, each from an event on. Before the first it was zero.
type timeline[T any] []version[T]

type version[T any] struct {
	from  uint64
	value T
}

func (t *timeline[T]) set(seq uint64, value T) { *t = append(*t, version[T]{seq, value}) }

// ever reports whether a value that fits was held at some moment during the call.
func (t timeline[T]) ever(during Call, fits func(T) bool) bool {
	for _, v := range slices.Backward(t) {
		if (during.By == 0 || v.from <= during.By) && fits(v.value) {
			return true
		}
		if v.from <= during.After {
			return false
		}
	}
	var zero T
	return fits(zero)
}
