package projection

import (
	"slices"
	"time"

	"github.com/stint/stint/projection/codec"
)

// KindCommand is the one kind that no grant covers.
const KindCommand = "command"

// Queue exists while it has a retained job or a setting.
type Queue struct {
	Name string
	QueueSettings
	// Released means that the queue was resumed since a service started with every queue paused.
	Released bool
	// Paced is when the starts so far would have ended at exactly the rate limit.
	Paced Time
	// Tally follows from the jobs.
	Tally Tally
}

// Fields implements codec.Record.
func (q *Queue) Fields(c *codec.Coder) {
	codec.String(c, &q.Name)
	c.Record(&q.QueueSettings)
	codec.Bool(c, &q.Released)
	codec.Int(c, &q.Paced)
}

// QueueSettings is what an administrator can change. Zero is the default of each.
type QueueSettings struct {
	Paused               bool
	Capacity             int
	CapacityBytes        int64
	Concurrency          int
	Rate                 int
	RatePer              time.Duration
	Attempts             uint16
	RetryDelay, RetryMax time.Duration
	Timeout              time.Duration
	NoRunner             bool
	// Grants is sorted, and never changed in place.
	Grants []string
}

// Fields implements codec.Record.
func (q *QueueSettings) Fields(c *codec.Coder) {
	codec.Bool(c, &q.Paused)
	codec.Int(c, &q.Capacity)
	codec.Int(c, &q.CapacityBytes)
	codec.Int(c, &q.Concurrency)
	codec.Int(c, &q.Rate)
	codec.Int(c, &q.RatePer)
	codec.Uint(c, &q.Attempts)
	codec.Int(c, &q.RetryDelay)
	codec.Int(c, &q.RetryMax)
	codec.Int(c, &q.Timeout)
	codec.Bool(c, &q.NoRunner)
	codec.List(c, &q.Grants, codec.MaxElements, codec.String)
}

func (q *QueueSettings) isDefault() bool {
	return len(new(codec.Coder).Encode(nil, q)) == 1 // an array with no fields
}

// Granted reports whether the identity's workers get every owner's jobs in the queue.
func (q *QueueSettings) Granted(identity string) bool {
	_, found := slices.BinarySearch(q.Grants, identity)
	return found
}

// QueuePaused reports whether starts in the queue are paused, by its setting or the service's.
func (s *State) QueuePaused(q *Queue) bool { return q.Paused || s.Paused && !q.Released }

// Crowded reports whether the queue is at its concurrency limit.
func (q *Queue) Crowded() bool { return q.Concurrency > 0 && q.Tally.Phases[Running] >= q.Concurrency }

// burstWindow is how far starts may run ahead of a rate limit. It lets a fast limit be
// reached with coarse timers, and makes no difference to one of 100 a second or less.
const burstWindow = 10 * time.Millisecond

func (q *Queue) interval() time.Duration {
	return (q.RatePer + time.Duration(q.Rate) - 1) / time.Duration(q.Rate)
}

// OpensAt returns when the rate limit allows the next start.
func (q *Queue) OpensAt() Time {
	if q.Rate == 0 {
		return 0
	}
	return q.Paced.Add(-max(burstWindow-q.interval(), 0))
}

// Tally counts retained jobs.
type Tally struct {
	Phases [phaseCount]int
	// Bytes is the payload of the unfinished jobs.
	Bytes int64
	// KeptBytes is the payload, result and output of the finished ones.
	KeptBytes int64
}

// Unfinished counts the jobs that are accepted, running or unknown.
func (t Tally) Unfinished() int { return t.Phases[Accepted] + t.Phases[Running] + t.Phases[Unknown] }

// Finished counts the final jobs.
func (t Tally) Finished() int {
	return t.Phases[Succeeded] + t.Phases[Failed] + t.Phases[Canceled] + t.Phases[Expired]
}

// Jobs counts all jobs.
func (t Tally) Jobs() int { return t.Unfinished() + t.Finished() }

func (t *Tally) move(before, after *Job) {
	t.add(before, -1)
	t.add(after, 1)
}

func (t *Tally) add(job *Job, sign int) {
	switch {
	case job.Phase == 0:
		return
	case job.Phase.Final():
		t.KeptBytes += int64(sign) * (int64(job.Size) + job.Stored)
	default:
		t.Bytes += int64(sign) * int64(job.Size)
	}
	t.Phases[job.Phase] += sign
}

// Occupancy counts the jobs that hold a place in a group.
type Occupancy struct{ Running, Unknown int }

// Occupancy returns who holds the places in the class's group.
func (s *State) Occupancy(class *Class) Occupancy {
	occupancy, _ := s.occupied.Get(groupKey(class))
	return occupancy
}

// GroupFull reports whether the class's group has no place for another attempt.
func (s *State) GroupFull(class *Class) bool {
	if class.Group == "" {
		return false
	}
	occupancy := s.Occupancy(class)
	return occupancy.Running+occupancy.Unknown >= int(class.GroupLimit)
}

func groupKey(class *Class) string { return class.Owner + "\x00" + class.Group }

func (o *Occupancy) add(phase Phase, sign int) {
	if phase == Running {
		o.Running += sign
	}
	if phase == Unknown {
		o.Unknown += sign
	}
}
