package console

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

const (
	// maxBuckets bounds a history's memory: past it, the older buckets are merged.
	maxBuckets = 400_000
	maxMarks   = 200
	// allQueues names the series of every queue together. No queue has that name.
	allQueues = ""
)

// history is what the charts and the time slider know of the log.
type history struct {
	mu     sync.Mutex
	series map[string]*series
	// buckets counts those of all series. Before the second coarseUntil, each spans coarseWidth seconds.
	buckets, limit           int
	coarseUntil, coarseWidth int64

	first, last point
	marks       []mark
	complete    bool
	failed      error
}

// point is an event's place in the log and in time.
type point struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
}

// mark is an event that the slider points out.
type mark struct {
	point
	Kind string `json:"kind"`
	Job  uint64 `json:"job,omitempty"`
}

// series is one queue's buckets, oldest first. A second in which nothing happened has none.
type series struct {
	buckets []bucket
	// base is the depth before the first bucket.
	base int
}

type bucket struct {
	second int64
	// depth is how many more jobs than base were unfinished at the bucket's end.
	depth                            int
	succeeded, unsuccessful, started uint32
	waitSum, waitMax                 float64 // in seconds, of the attempts that started
}

func (b *bucket) absorb(later *bucket) {
	b.depth = later.depth
	b.succeeded += later.succeeded
	b.unsuccessful += later.unsuccessful
	b.started += later.started
	b.waitSum += later.waitSum
	b.waitMax = max(b.waitMax, later.waitMax)
}

func newHistory() *history {
	return &history{series: map[string]*series{}, limit: maxBuckets, coarseWidth: 1}
}

// add takes the next event. For a start, ready is since when the job waited, if that is known.
func (h *history) add(event *protocol.Event, ready time.Time) {
	var change bucket
	switch {
	case event.Type == projection.TypeSubmitted.String():
		change.depth = 1
	case event.Type == projection.TypeStarted.String() && !ready.IsZero():
		wait := max(event.Time.Sub(ready).Seconds(), 0)
		change.started, change.waitSum, change.waitMax = 1, wait, wait
	case event.State == protocol.Succeeded:
		change.depth, change.succeeded = -1, 1
	case event.State.Final():
		change.depth, change.unsuccessful = -1, 1
	case event.State == protocol.Unknown:
		h.mark(event, "unknown")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reach(event.Seq, event.Time)
	if change != (bucket{}) && event.Queue != allQueues {
		h.change(event.Queue, change)
		h.change(allQueues, change)
	}
}

// reach keeps time from going back, so that buckets stay in order when the wall clock was set back.
func (h *history) reach(seq uint64, t time.Time) {
	if h.last.Seq = seq; t.After(h.last.Time) {
		h.last.Time = t
	}
	if h.first.Seq == 0 {
		h.first = h.last
	}
}

func (h *history) queue(name string) *series {
	s := h.series[name]
	if s == nil {
		s = new(series)
		h.series[name] = s
	}
	return s
}

// gain is how far the depth is above base after the first n buckets.
func (s *series) gain(n int) int {
	if n == 0 {
		return 0
	}
	return s.buckets[n-1].depth
}

// change adds to the queue's latest second. Its depth is a difference.
func (h *history) change(queue string, change bucket) {
	s := h.queue(queue)
	n := len(s.buckets)
	change.second, change.depth = h.last.Time.Unix(), s.gain(n)+change.depth
	if n > 0 && s.buckets[n-1].second == change.second {
		s.buckets[n-1].absorb(&change)
		return
	}
	s.buckets = append(s.buckets, change)
	if h.buckets++; h.buckets > h.limit {
		h.coarsen()
	}
}

// coarsen merges old buckets until half the room is free, or no wider step is left.
func (h *history) coarsen() {
	const fineSeconds = 600
	for _, width := range steps() {
		if width < h.coarseWidth {
			continue
		}
		h.coarseWidth, h.coarseUntil, h.buckets = width, h.last.Time.Unix()-fineSeconds, 0
		for _, s := range h.series {
			s.merge(h.coarseUntil, width)
			h.buckets += len(s.buckets)
		}
		if h.buckets <= maxBuckets/2 {
			break
		}
	}
	h.limit = max(maxBuckets, 2*h.buckets) // each of very many queues needs its one bucket
}

func (s *series) merge(until, width int64) {
	merged := s.buckets[:0]
	for _, b := range s.buckets {
		if b.second < until {
			b.second -= b.second % width
		}
		if n := len(merged); n > 0 && merged[n-1].second == b.second {
			merged[n-1].absorb(&b)
		} else {
			merged = append(merged, b)
		}
	}
	s.buckets = slices.Clone(merged)
}

// mark keeps the latest marks, and only the first of a kind in any second.
func (h *history) mark(event *protocol.Event, kind string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if n := len(h.marks); n > 0 && h.marks[n-1].Kind == kind && event.Time.Sub(h.marks[n-1].Time) < time.Second {
		return
	}
	h.marks = append(h.marks[max(0, len(h.marks)+1-maxMarks):], mark{point{event.Seq, event.Time}, kind, event.Job})
}

// resume goes on from a snapshot, at which the queues had these depths.
func (h *history) resume(seq uint64, t time.Time, depths map[string]int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reach(seq, t)
	total := 0
	for name, depth := range depths {
		h.queue(name)
		total += depth
	}
	depths[allQueues] = total
	h.queue(allQueues)
	for name, s := range h.series {
		h.change(name, bucket{depth: depths[name] - s.base - s.gain(len(s.buckets))})
	}
}

// anchor shifts each series so that it ends at its queue's present depth.
func (h *history) anchor(queues []protocol.Queue) {
	h.mu.Lock()
	defer h.mu.Unlock()
	endAt := func(s *series, depth int) { s.base = depth - s.gain(len(s.buckets)) }
	total := 0
	for _, queue := range queues {
		endAt(h.queue(queue.Name), unfinished(queue.Jobs))
		total += unfinished(queue.Jobs)
	}
	endAt(h.queue(allQueues), total)
}

func unfinished(n protocol.Counts) int { return n.Accepted + n.Running + n.Unknown }

// caughtUp notes that all that can be read has been, and keeps the first failure.
func (h *history) caughtUp(failure error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.complete, h.failed = true, cmp.Or(h.failed, failure)
}

func (h *history) failure() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failed
}
