// Package sim drives the real sequencer through a seeded history, on one goroutine,
// with a simulated clock, disk and network. Owners and workers keep the protocol's
// rules while all around them fails. Then the faults stop, and every job must end.
package sim

import (
	"container/heap"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/projection"
)

const (
	lease = 3 * time.Second
	// latest bounds the delay of a message.
	latest = 3 * lease
	// patience is how long after the last fault every job must have ended and been forgotten.
	patience = time.Hour
)

// Result is what a history came to.
type Result struct {
	// Steps counts what happened: each message, timer, commit and fault is one.
	Steps int
	// Log has the encoded events.
	Log [][]byte
	// Seen counts events by type, endings, refusals and faults.
	Seen map[string]int
}

// world is everything in one history.
type world struct {
	dice
	Result
	now     time.Duration
	agenda  agenda
	planned int
	// wallAhead is the sum of the wall clock's steps.
	wallAhead time.Duration
	// faultiness scales how often things fail. It is 0 once they have stopped failing.
	faultiness float64
	limits     projection.Limits
	slots      int

	disk    *disk
	service *service
	owners  []*owner
	workers []*worker
	hired   int
	history oracle.History
	// tookEffect is the truth about each attempt that has begun, or that an owner has made sure never will.
	tookEffect map[attemptID]bool
}

type attemptID struct {
	job    uint64
	number uint32
}

// Run plays a seed's history, with faults for so many steps, and returns the first broken rule.
func Run(seed uint64, steps int) (result Result, err error) {
	w := newWorld(seed)
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case brokenRule:
			err = errors.New(string(cause))
		default:
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		if result = w.Result; err != nil {
			err = fmt.Errorf("at step %d, after event %d: %w", w.Steps, len(w.Log), err)
		}
	}()
	for w.Steps < steps {
		w.step()
	}
	w.windDown()
	return result, w.judge()
}

func newWorld(seed uint64) *world {
	w := &world{dice: dice{rand.New(rand.NewPCG(seed, 0))}, tookEffect: map[attemptID]bool{}}
	w.Seen, w.disk = map[string]int{}, newDisk(w)
	w.faultiness, w.slots = pick(w.dice, 0.2, 1, 1, 4), 1+w.IntN(3)
	w.limits = projection.Limits{
		QueueJobs: pick(w.dice, 6, 20, 60), QueueBytes: pick[int64](w.dice, 200, 1<<20),
		UserJobs: pick(w.dice, 10, 100), UserBytes: pick[int64](w.dice, 300, 1<<20),
		KeepFor: 30 * time.Second, KeepJobs: pick(w.dice, 20, 1000), KeepBytes: pick[int64](w.dice, 600, 1<<20),
		KeepKeys: 5 * time.Second, KeepLibraryKeys: 2 * time.Second,
	}
	w.boot()
	w.addOwners()
	w.addWorkers()
	w.every(200*time.Millisecond, w.fault)
	w.every(200*time.Millisecond, w.audit)
	return w
}

// windDown stops the faults, waits until nothing is left, and stops the service.
func (w *world) windDown() {
	w.faultiness = 0
	began := w.now
	for state := w.disk.fromZero; w.now < began+2*latest || state.Len() > 0 || !w.service.up || !w.service.idle(); w.step() {
		if w.now > began+patience {
			for job := range state.Jobs() {
				w.failf("%s after the last fault, %d jobs are left; job %d is %s: %+v", patience, state.Len(), job.ID, job.Phase, *job.Class)
			}
			w.failf("the service never comes to rest")
		}
	}
	w.disk.instant = true
	w.service.stop()
	for !w.service.idle() {
		w.step()
	}
	w.service.checkAllAnswered()
}

func (w *world) judge() error {
	judge := oracle.New(oracle.Options{Complete: true, KeepKeys: w.limits.KeepKeys})
	if err := judge.Extend(w.history); err != nil {
		return err
	}
	return judge.Finished()
}

// fault may break something that is not a message.
func (w *world) fault() {
	switch {
	case w.fails(0.004):
		w.service.crash()
	case w.fails(0.002):
		w.service.beginStop()
	case w.fails(0.004):
		w.Seen["clock step"]++
		step := w.upTo(pick(w.dice, 3*time.Second, 10*time.Minute))
		w.wallAhead += pick(w.dice, step, -step)
	case w.fails(0.02):
		pick(w.dice, w.workers...).die()
	case w.fails(0.04):
		w.Seen["partition"]++
		pick(w.dice, w.workers...).link.cutUntil = w.now + w.upTo(latest)
	case w.fails(0.04):
		pick(w.dice, w.workers...).link.hangUp()
	case w.fails(0.02):
		pick(w.dice, w.owners...).link.hangUp()
	}
}

func (w *world) fails(p float64) bool { return w.chance(p * w.faultiness) }
func (w *world) calm() bool           { return w.faultiness == 0 }

func (w *world) wall() time.Time {
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(w.now + w.wallAhead)
}

type brokenRule string

func (w *world) failf(format string, args ...any) { panic(brokenRule(fmt.Sprintf(format, args...))) }

func (w *world) must(err error) {
	if err != nil {
		w.failf("%v", err)
	}
}

// after plans an action.
func (w *world) after(d time.Duration, action func()) {
	w.planned++
	heap.Push(&w.agenda, &plan{w.now + d, w.planned, action})
}

// every repeats an action, about so often.
func (w *world) every(d time.Duration, action func()) {
	w.after(w.upTo(2*d), func() {
		w.every(d, action)
		action()
	})
}

// step does the next planned action. A commit calls it too, for what happens during its sync.
func (w *world) step() {
	next, _ := heap.Pop(&w.agenda).(*plan)
	w.now = next.at
	w.Steps++
	next.action()
}

type plan struct {
	at     time.Duration
	order  int
	action func()
}

// agenda implements heap.Interface.
type agenda []*plan

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}

func (a *agenda) Push(value any) {
	p, _ := value.(*plan)
	*a = append(*a, p)
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// dice is the one source of chance.
type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool { return d.Float64() < p }

func (d dice) upTo(most time.Duration) time.Duration { return 1 + time.Duration(d.Int64N(int64(most))) }

// sometimes returns a duration with the chance p, and else none.
func (d dice) sometimes(p float64, most time.Duration) time.Duration {
	if d.chance(p) {
		return d.upTo(most)
	}
	return 0
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
