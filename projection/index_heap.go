package projection

import (
	"math"
	"slices"
)

// entry orders a job by rank, then time, then id, in 16 bytes.
type entry struct {
	at  Time
	tag uint64 // rank<<48 | id
}

func timer(at Time, id uint64) entry { return entry{at: at, tag: id} }

func inLine(job *Job) entry {
	return entry{at: job.At, tag: uint64(math.MaxInt16-int(job.Priority))<<48 | job.ID}
}

func (e entry) id() uint64   { return e.tag & maxID }
func (e entry) rank() uint64 { return e.tag >> 48 }

func (e entry) before(other entry) bool {
	if e.at != other.at && e.rank() == other.rank() {
		return e.at < other.at
	}
	return e.tag < other.tag
}

// lazyHeap is a priority queue that is never told of removals: an entry that is no
// longer valid is dropped when it comes to the top. Most entries arrive in order,
// and those cost O(1); only the rest go through a binary heap. It is written out
// because container/heap would allocate for each entry.
type lazyHeap struct {
	valid  func(entry) bool
	run    []entry // sorted, from head on
	head   int
	others []entry // a heap
}

// push adds an entry. live is a bound on the valid ones, and keeps the others from piling up.
func (h *lazyHeap) push(e entry, live int) {
	if len(h.run)-h.head+len(h.others) > 2*live+64 {
		h.prune()
	}
	if h.head == len(h.run) || !e.before(h.run[len(h.run)-1]) {
		h.run = append(h.run, e)
		return
	}
	h.others = append(h.others, e)
	for i := len(h.others) - 1; i > 0 && h.others[i].before(h.others[(i-1)/2]); i = (i - 1) / 2 {
		h.others[i], h.others[(i-1)/2] = h.others[(i-1)/2], h.others[i]
	}
}

func (h *lazyHeap) prune() {
	all := slices.DeleteFunc(slices.Concat(h.run[h.head:], h.others), func(e entry) bool { return !h.valid(e) })
	slices.SortFunc(all, func(a, b entry) int {
		switch {
		case a == b:
			return 0
		case a.before(b):
			return -1
		}
		return 1
	})
	h.run, h.head, h.others = slices.Clone(slices.Compact(all)), 0, nil
}

// first returns the least entry, valid or not.
func (h *lazyHeap) first() (e entry, inRun, ok bool) {
	switch {
	case h.head < len(h.run) && (len(h.others) == 0 || h.run[h.head].before(h.others[0])):
		return h.run[h.head], true, true
	case len(h.others) > 0:
		return h.others[0], false, true
	}
	return entry{}, false, false
}

// top returns the least valid entry.
func (h *lazyHeap) top() (entry, bool) {
	for {
		e, _, ok := h.first()
		if !ok || h.valid(e) {
			return e, ok
		}
		h.pop()
	}
}

// earliest returns the time of top, or Never.
func (h *lazyHeap) earliest() Time {
	if e, ok := h.top(); ok {
		return e.at
	}
	return Never
}

// due reports whether top's time has come. Until then it looks no job up.
func (h *lazyHeap) due(now Time) bool {
	e, _, ok := h.first()
	return ok && e.at <= now && h.earliest() <= now
}

// pop removes the least entry, which must exist.
func (h *lazyHeap) pop() entry {
	e, inRun, _ := h.first()
	if inRun {
		if h.head++; h.head > len(h.run)/2 {
			h.run, h.head = shrunk(h.run[:copy(h.run, h.run[h.head:])]), 0
		}
		return e
	}
	last := len(h.others) - 1
	h.others[0] = h.others[last]
	h.others = shrunk(h.others[:last])
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h.others[child+1].before(h.others[child]) {
			child++
		}
		if !h.others[child].before(h.others[i]) {
			break
		}
		h.others[i], h.others[child] = h.others[child], h.others[i]
	}
	return e
}

// shrunk gives back the memory of a backlog that has drained.
func shrunk(entries []entry) []entry {
	if cap(entries) > 1024 && len(entries) < cap(entries)/8 {
		return append(make([]entry, 0, 2*len(entries)), entries...)
	}
	return entries
}
