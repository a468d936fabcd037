// Package projection is Stint's state machine. It has no I/O, clock, goroutine or randomness.
//
// State is the fold of events: Apply takes one, or refuses it and changes nothing.
// The Decide methods turn a request into the events that it should cause, or into a
// Refusal, and leave the folded state alone. The log holds decided events, so a
// replay never decides again.
package projection

import (
	"iter"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/tidwall/btree"
)

// Time is log time in nanoseconds. It runs with the monotonic clock and never goes
// back; State.Wall turns it into what a clock on the wall showed.
type Time int64

// Add returns t moved by d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns the time from u to t.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// State is everything that the events so far add up to. Only one goroutine may use
// it, unless it came from Freeze.
type State struct {
	// Seq and Time are those of the latest event.
	Seq  uint64
	Time Time
	// LastID is the highest job id ever given out.
	LastID uint64
	// Up means that the latest service to start has not stopped cleanly.
	Up bool
	// Paused means that the latest service started with every queue paused.
	Paused bool

	jobs      table
	parents   *btree.Map[uint64, []uint64] // sorted, and never changed in place
	queues    map[string]*Queue
	schedules *btree.Map[string, *Schedule] // never changed in place
	interests *btree.Map[string, Interest]
	clocks    []ClockStep // oldest first, and never changed in place
	past      chronicle

	// The rest follows from the above.
	total     Tally
	occupied  *btree.Map[string, Occupancy] // by groupKey
	classes   map[Class]*Class
	lastClass *Class
	lastQueue *Queue
	index     *index // nil until Serve
}

// New returns the state before any event.
func New() *State {
	return &State{
		jobs:      table{pages: new(btree.Map[uint64, *page])},
		parents:   new(btree.Map[uint64, []uint64]),
		queues:    map[string]*Queue{},
		schedules: new(btree.Map[string, *Schedule]),
		interests: new(btree.Map[string, Interest]),
		occupied:  new(btree.Map[string, Occupancy]),
	}
}

// Freeze returns a copy that never changes and that any number of goroutines may read.
// Jobs are shared until the original changes them, so the cost is in the queues alone.
func (s *State) Freeze() *State {
	frozen := s.freeze()
	copies := make([]Queue, 0, len(s.queues))
	for name, queue := range s.queues {
		copies = append(copies, *queue)
		frozen.queues[name] = &copies[len(copies)-1]
	}
	return frozen
}

// FreezeFor is Freeze for questions about one job, at a fixed cost: it leaves out the other queues.
func (s *State) FreezeFor(id uint64) *State {
	frozen := s.freeze()
	if job, ok := s.Job(id); ok {
		queue := *s.queues[job.Queue]
		frozen.queues[job.Queue] = &queue
	}
	return frozen
}

func (s *State) freeze() *State {
	return &State{
		Seq: s.Seq, Time: s.Time, LastID: s.LastID, Up: s.Up, Paused: s.Paused,
		jobs: s.jobs.freeze(), parents: s.parents.Copy(), schedules: s.schedules.Copy(),
		interests: s.interests.Copy(), occupied: s.occupied.Copy(), clocks: s.clocks, past: s.past, total: s.total,
		queues: map[string]*Queue{},
	}
}

// Job returns a retained job.
func (s *State) Job(id uint64) (job Job, ok bool) {
	ok = s.jobs.load(id, &job)
	return job, ok
}

// Len returns the number of retained jobs.
func (s *State) Len() int { return s.total.Jobs() }

// Total counts all retained jobs.
func (s *State) Total() Tally { return s.total }

// Jobs yields every retained job, by rising id.
func (s *State) Jobs() iter.Seq[Job] { return s.Select(Selection{}) }

// Parents returns the jobs that a job waits for, by rising id. The caller must not change them.
func (s *State) Parents(id uint64) []uint64 {
	parents, _ := s.parents.Get(id)
	return parents
}

// Queue returns a queue that exists.
func (s *State) Queue(name string) (Queue, bool) {
	if queue := s.queues[name]; queue != nil {
		return *queue, true
	}
	return Queue{Name: name}, false
}

// Queues returns the queues, by name.
func (s *State) Queues() []Queue {
	queues := make([]Queue, 0, len(s.queues))
	for _, name := range slices.Sorted(maps.Keys(s.queues)) {
		queues = append(queues, *s.queues[name])
	}
	return queues
}

// NeededEvents yields the sequence numbers of the events that hold what retained jobs
// and schedules still need: payloads, environments and outcomes. They may repeat.
func (s *State) NeededEvents() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		each := func(seqs ...uint64) bool {
			return !slices.ContainsFunc(seqs, func(seq uint64) bool { return seq != 0 && !yield(seq) })
		}
		for job := range s.Jobs() {
			if !each(job.Seq, job.Body, job.Env, job.Outcome) {
				return
			}
		}
		for schedule := range s.Schedules() {
			if !each(schedule.Seq, schedule.Env) {
				return
			}
		}
	}
}

// ClockStep records that from At on, the wall clock was Skew ahead of log time.
type ClockStep struct {
	At   Time
	Skew time.Duration
}

// maxClockSteps bounds the steps remembered. Older times are shown with the oldest skew.
const maxClockSteps = 1024

// Skew returns how far the wall clock is ahead of log time now.
func (s *State) Skew() time.Duration {
	if len(s.clocks) == 0 {
		return 0
	}
	return s.clocks[len(s.clocks)-1].Skew
}

// Wall returns what the wall clock showed, or will show, at t.
func (s *State) Wall(t Time) time.Time {
	step := sort.Search(len(s.clocks), func(i int) bool { return s.clocks[i].At > t })
	if step == 0 && len(s.clocks) == maxClockSteps {
		step = 1
	}
	if step > 0 {
		t = t.Add(s.clocks[step-1].Skew)
	}
	return time.Unix(0, int64(t)).UTC()
}

// LogTime returns the log time at which the wall clock, as it runs now, shows wall.
func (s *State) LogTime(wall time.Time) Time { return Time(wall.Sub(time.Unix(0, int64(s.Skew())))) }
