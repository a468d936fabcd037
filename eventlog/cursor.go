package eventlog

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
)

// spansAhead is how many more spans a cursor reads at once when it is asked for events in their order.
const spansAhead = 7

// A Cursor reads single events, from segments or packs. It keeps what it read
// last, so neighbours cost no system call. It serves one goroutine.
type Cursor struct {
	reader *Reader
	buf    []byte
	events []heldEvent // in buf, in order
}

type heldEvent struct {
	seq        uint64
	start, end uint32
}

// Cursor returns a new cursor. It holds no descriptor and needs no closing.
func (r *Reader) Cursor() *Cursor { return &Cursor{reader: r} }

// Event returns a durable event's bytes, checked against a checksum. They are
// valid until the cursor's next call.
func (c *Cursor) Event(seq uint64) ([]byte, error) {
	if event, ok := c.held(seq); ok {
		return event, nil
	}
	for {
		v := c.reader.current()
		event, err := c.fetch(v, seq)
		if !c.reader.outdated(v, err) {
			return event, err
		}
	}
}

func (c *Cursor) held(seq uint64) ([]byte, bool) {
	if len(c.events) == 0 || seq < c.events[0].seq || seq > c.events[len(c.events)-1].seq {
		return nil, false
	}
	at := seq - c.events[0].seq
	if at >= uint64(len(c.events)) || c.events[at].seq != seq { // a pack skips numbers
		place, found := slices.BinarySearchFunc(c.events, seq, func(e heldEvent, seq uint64) int { return cmp.Compare(e.seq, seq) })
		if !found {
			return nil, false
		}
		at = uint64(place)
	}
	e := c.events[at]
	return c.buf[e.start:e.end:e.end], true
}

func (c *Cursor) fetch(v view, seq uint64) ([]byte, error) {
	switch {
	case seq < v.first.seq:
		return c.fetchPacked(v, seq)
	case len(v.segments) == 0, seq >= v.next.seq && !v.cutShort:
		return nil, cmp.Or(v.damage, fmt.Errorf("%w: event %d is after %d, the last", ErrNotYet, seq, v.next.seq-1))
	}
	place, err := locate(v.segments, c.reader.sum, seq)
	if err != nil {
		return nil, err
	}
	// A segment whose first header is hurt cannot be located, so try those too.
	home := v.segments[place]
	var damage error
	for ; place < len(v.segments) && v.segments[place].seq.Load() <= seq; place++ {
		x, err := c.fetchSpan(v, place, seq)
		if err != nil {
			return nil, err
		}
		if event, ok := c.held(seq); ok {
			return event, nil
		}
		damage = cmp.Or(damage, x.damage)
	}
	return nil, cmp.Or(damage, v.damage, error(damaged(home.path, home.size(), "the commit with event %d is missing", seq)))
}

// fetchSpan loads the span of a segment in which seq would be.
func (c *Cursor) fetchSpan(v view, place int, seq uint64) (*spanIndex, error) {
	r, s := c.reader, v.segments[place]
	x, err := r.lockSpans(v, place)
	if err != nil {
		return nil, err
	}
	most := 1
	if len(c.events) > 0 && seq == c.events[len(c.events)-1].seq+1 {
		most += spansAhead
	}
	var room [1 + spansAhead]span
	spans := append(room[:0], x.find(seq, most)...) // the tail's last one may still grow
	inMemory := len(spans) > 0 && r.recent != nil && s == r.view.segments[len(r.view.segments)-1]
	if inMemory {
		spans = spans[:1]
		copy(c.resize(spans[0].bytes), r.recent[spans[0].offset:])
	}
	r.mu.Unlock()
	if len(spans) == 0 {
		return x, nil
	}
	start, last := spans[0].offset, spans[len(spans)-1]
	if !inMemory {
		err := c.read(s.path, int64(start), last.offset+last.bytes-start)
		if err != nil && len(spans) > 1 { // the fault may lie past what was asked for
			spans, err = spans[:1], c.read(s.path, int64(start), spans[0].bytes)
		}
		if err != nil {
			return nil, err
		}
	}
	for i, found := range spans {
		from := found.offset - start
		if !inMemory {
			if err := c.check(s.path, int64(found.offset), c.buf[from:][:found.bytes], found.sum); err != nil && i == 0 {
				return nil, err
			} else if err != nil {
				break // it is for whoever asks for those events
			}
		}
		c.holdSpan(x.first, found, from)
	}
	return x, nil
}

// holdSpan notes the events of a span that lies in the buffer at from.
func (c *Cursor) holdSpan(first uint64, s span, from uint32) {
	for seq, left, end := first+uint64(s.seq), s.left, from+s.bytes; from < end; seq, left = seq+1, left-1 {
		if left == 0 {
			_, prefix := binary.Uvarint(c.buf[from:])
			left, from = le.Uint32(c.buf[int(from)+prefix+24:]), from+uint32(prefix+headerBytes)
		}
		from = uint32(len(c.buf) - len(c.hold(seq, c.buf[from:])))
	}
}

// lockSpans returns a segment's index, built if need be. On success r.mu is held.
func (r *Reader) lockSpans(v view, place int) (*spanIndex, error) {
	s := v.segments[place]
	r.mu.Lock()
	if s.spans != nil {
		r.spanClock++
		s.spans.used = r.spanClock
		return s.spans, nil
	}
	r.mu.Unlock()

	s.indexing.Lock()
	defer s.indexing.Unlock()
	r.mu.Lock()
	if s.spans != nil {
		return s.spans, nil
	}
	r.mu.Unlock()
	x, err := r.buildSpans(s, v.limit(place))
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	whole := place < len(v.segments)-1 || v.next == r.view.next
	if whole && s.index >= r.view.first.index {
		r.keepSpans(s, x)
	}
	return x, nil
}

// resize forgets the held events and returns room for n bytes.
func (c *Cursor) resize(n uint32) []byte {
	if size := max(int(n), spanBytes); size > cap(c.buf) || cap(c.buf) > keptBufferBytes {
		c.buf = make([]byte, size)
	}
	c.buf, c.events = c.buf[:n], c.events[:0]
	return c.buf
}

// read fills the buffer from a file. Opening it each time costs little beside the
// read, and leaves no descriptor to bound and no unlinked file pinned.
func (c *Cursor) read(path string, offset int64, n uint32) error {
	f, err := openKept(path)
	if err != nil {
		return err
	}
	defer closeRead(f)
	return readKept(f, c.resize(n), offset)
}

func (c *Cursor) check(path string, offset int64, read []byte, sum uint32) error {
	if c.reader.sum.of(read) != sum {
		return damaged(path, offset, "the checksum of the next %d bytes does not match", len(read))
	}
	return nil
}

// hold notes the event that begins rest, a suffix of the buffer, and returns what follows it.
func (c *Cursor) hold(seq uint64, rest []byte) []byte {
	event, rest, ok := cutEvent(rest)
	if ok {
		end := len(c.buf) - len(rest)
		c.events = append(c.events, heldEvent{seq, uint32(end - len(event)), uint32(end)})
	}
	return rest
}
