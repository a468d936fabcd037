package eventlog

import (
	"cmp"
	"sort"
)

const (
	spanBytes = 8 << 10
	// maxSpans bounds the indexes at about 8 MiB, which covers 3 GiB of log.
	maxSpans = 400_000
)

// A span is a run of events that one read fetches and one checksum covers. It
// begins at an event, and includes the framing of any commits that it crosses.
type span struct {
	seq    uint32 // of its first event, counted from the index's first
	left   uint32 // events from there to the end of that commit
	offset uint32
	bytes  uint32
	sum    uint32
}

// A spanIndex finds the events of one segment. It lives only in memory, and is
// made from bytes that were just written or just checked.
type spanIndex struct {
	first  uint64 // sequence number
	spans  []span
	damage error  // the first, if some commits could not be indexed
	used   uint64 // Reader.spanClock at the last lookup
}

// add indexes a commit. framing is its prefix and header, or nil if the commit
// must not share a span with the one before.
func (x *spanIndex) add(sum checksum, c commit, framing []byte) {
	if len(x.spans) == 0 {
		x.first = c.seq
	}
	seq, left := uint32(c.seq-x.first), c.count
	for body := c.body; len(body) > 0; framing = nil {
		var open *span
		room := spanBytes
		if framing != nil && len(x.spans) > 0 {
			open = &x.spans[len(x.spans)-1]
			room -= int(open.bytes) + len(framing)
		}
		taken, count := fit(body, room, open == nil)
		switch {
		case open == nil:
			offset := c.end() - int64(len(body))
			x.spans = append(x.spans, span{seq, left, uint32(offset), uint32(taken), sum.of(body[:taken])})
		case count > 0:
			open.sum = checksum(checksum(open.sum).of(framing)).of(body[:taken])
			open.bytes += uint32(len(framing) + taken)
		}
		body, seq, left = body[taken:], seq+count, left-count
	}
}

// fit measures the leading events of a body that fit in room bytes.
func fit(body []byte, room int, atLeastOne bool) (taken int, count uint32) {
	for rest := body; len(rest) > 0; count++ {
		_, rest, _ = cutEvent(rest)
		if len(body)-len(rest) > room && (count > 0 || !atLeastOne) {
			break
		}
		taken = len(body) - len(rest)
	}
	return taken, count
}

// find returns the last span that begins at or before seq, if any, and small ones after it, up to most in all.
func (x *spanIndex) find(seq uint64, most int) []span {
	after := sort.Search(len(x.spans), func(i int) bool { return x.first+uint64(x.spans[i].seq) > seq })
	if after == 0 {
		return nil
	}
	found := x.spans[after-1 : after]
	for _, next := range x.spans[after:] {
		if len(found) == most || next.offset+next.bytes-found[0].offset > uint32(most*spanBytes) {
			break
		}
		found = found[:len(found)+1]
	}
	return found
}

// buildSpans reads a segment and indexes every valid commit in it.
func (r *Reader) buildSpans(s *segment, limit int64) (*spanIndex, error) {
	x := new(spanIndex)
	var next position // of the commit that may share a span with the last
	var framing []byte
	err := s.walk(r.sum, limit, func(w *walker) error {
		return w.salvage(s.index, func(c commit) error {
			if c.position == next {
				framing = c.appendFraming(framing[:0], r.sum)
				x.add(r.sum, c, framing)
			} else {
				x.add(r.sum, c, nil)
			}
			next = c.next()
			return nil
		}, func(damage *DamageError) error {
			x.damage, next = cmp.Or(x.damage, error(damage)), position{}
			return nil
		})
	})
	return x, err
}

// keepSpans gives a segment its index, and evicts the least used to make room.
// It needs r.mu.
func (r *Reader) keepSpans(s *segment, x *spanIndex) {
	r.dropSpans(s)
	r.spanClock++
	s.spans, x.used = x, r.spanClock
	r.spanCount += len(x.spans)
	for r.spanCount > r.maxSpans {
		var victim *segment
		for _, other := range r.view.segments[:len(r.view.segments)-1] {
			if other != s && other.spans != nil && (victim == nil || other.spans.used < victim.spans.used) {
				victim = other
			}
		}
		if victim == nil {
			return
		}
		r.dropSpans(victim)
	}
}

// dropSpans needs r.mu.
func (r *Reader) dropSpans(s *segment) {
	if s.spans != nil {
		r.spanCount -= len(s.spans.spans)
		s.spans = nil
	}
}
