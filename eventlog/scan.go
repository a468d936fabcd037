package eventlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
)

// Scan visits the durable events from a sequence number on, in order. The bytes
// are valid only during the call. An error from visit ends the scan and is
// returned; so is damage, after the events before it.
func (r *Reader) Scan(from uint64, visit func(seq uint64, event []byte) error) error {
	v := r.current()
	next := max(from, 1)
	if next < v.first.seq {
		return gone(next, v)
	}
	var visitErr error
	err := r.scan(v, next, func(seq uint64, event []byte) error {
		next = seq + 1
		visitErr = visit(seq, event)
		return visitErr
	})
	if visitErr == nil && r.outdated(v, err) && next < r.FirstSeq() {
		return gone(next, r.current())
	}
	return cmp.Or(err, v.damage)
}

func (r *Reader) scan(v view, from uint64, visit func(uint64, []byte) error) error {
	if from >= v.next.seq {
		return nil
	}
	place, err := locate(v.segments, r.sum, from)
	if err != nil {
		return err
	}
	want := v.first
	if place > 0 {
		want = position{v.segments[place].index, v.segments[place].seq.Load()}
	}
	var offset int64
	for ; want != v.next; place++ {
		if place == len(v.segments) || v.segments[place].index != want.index {
			return gapBefore(v.segments[max(place-1, 0)], offset, v.segments[min(place, len(v.segments)-1)], want)
		}
		err := v.segments[place].walk(r.sum, v.limit(place), func(w *walker) error {
			for offset = 0; want != v.next; {
				c, err := w.expect(offset, want)
				if errors.Is(err, io.EOF) {
					break
				}
				if err == nil && c.next().seq > from {
					if err = w.load(&c); err == nil {
						err = c.visit(from, visit)
					}
				}
				if err != nil {
					return err
				}
				offset, want = c.end(), c.next()
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// expect is head for a commit whose position is known.
func (w *walker) expect(offset int64, want position) (commit, error) {
	c, err := w.head(offset)
	if err == nil && c.position != want {
		err = damaged(w.path, offset, "commit %d (event %d) stands where commit %d (event %d) should",
			c.index, c.seq, want.index, want.seq)
	}
	return c, err
}

func gapBefore(last *segment, offset int64, next *segment, want position) error {
	cause := fmt.Sprintf("commit %d is missing", want.index)
	if next.index != last.index {
		cause += fmt.Sprintf(", and the next segment begins at commit %d", next.index)
	}
	return &DamageError{File: last.path, Offset: offset, Cause: cause}
}

// visit calls back for a loaded commit's events from a sequence number on.
func (c commit) visit(from uint64, visit func(uint64, []byte) error) error {
	for seq, body := c.seq, c.body; len(body) > 0; seq++ {
		var event []byte
		if event, body, _ = cutEvent(body); seq < from {
			continue
		}
		if err := visit(seq, event); err != nil {
			return err
		}
	}
	return nil
}

// A Loss is a stretch of the log that cannot be read.
type Loss struct {
	*DamageError
	// Events from First up to but not including Next are lost. They are equal if
	// only framing was hurt, or if nothing says how much followed.
	First, Next uint64
	// AtEnd says that no valid commit follows, so later events may be lost too.
	AtEnd bool
}

// Salvage is Scan over every kept segment that goes on after damage, at the next
// valid commit. It calls lost, in order with visit, for each stretch that it skips.
func (r *Reader) Salvage(visit func(seq uint64, event []byte) error, lost func(Loss) error) error {
	v := r.current()
	want := v.first
	var pending *DamageError
	hurt := func(damage *DamageError) error {
		pending = cmp.Or(pending, damage)
		return nil
	}
	ended := &DamageError{File: newSegment(r.dir, want.index).path, Cause: "the commits that follow are missing"}
	for place, s := range v.segments {
		opened := false
		err := s.walk(r.sum, v.limit(place), func(w *walker) error {
			opened = true
			return w.salvage(want.index, func(c commit) error {
				if pending != nil || c.position != want {
					if err := lost(Loss{DamageError: cmp.Or(pending, new(*ended)), First: want.seq, Next: c.seq}); err != nil {
						return err
					}
				}
				pending, want, ended.File, ended.Offset = nil, c.next(), s.path, c.end()
				return c.visit(0, visit)
			}, hurt)
		})
		if damage, ok := errors.AsType[*DamageError](err); ok && !opened {
			err = hurt(damage)
		}
		if err != nil {
			return err
		}
	}
	reached := max(want.seq, v.next.seq, v.promised)
	if pending == nil && want.seq == reached && !v.cutShort {
		return nil
	}
	if want.seq > v.next.seq && want.seq == reached {
		// Valid commits follow the damage, as far as the seal. What is left of the tail is a torn write, as in recovery.
		if tail := v.segments[len(v.segments)-1]; tail.index <= want.index && (pending == nil || pending.File == tail.path) {
			return nil
		}
	}
	return lost(Loss{DamageError: cmp.Or(pending, ended), First: want.seq, Next: reached, AtEnd: true})
}

// Blame returns the damage of an event that passed its checksum and yet makes no
// sense to the caller. It names the commit that holds the event.
func (r *Reader) Blame(seq uint64, cause error) *DamageError {
	damage := &DamageError{File: r.dir, Cause: cause.Error()}
	v := r.current()
	place, err := locate(v.segments, r.sum, seq)
	if err != nil || len(v.segments) == 0 || seq < v.first.seq {
		return damage
	}
	damage.File = v.segments[place].path
	_ = v.segments[place].walk(r.sum, v.limit(place), func(w *walker) error { // at worst, the offset is early
		c, err := w.head(0)
		for ; err == nil && c.next().seq <= seq; c, err = w.head(c.end()) {
			damage.Offset = c.end()
		}
		return err
	})
	return damage
}
