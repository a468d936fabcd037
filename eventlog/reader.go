// Package eventlog keeps opaque events in durable, ordered, checksummed commits,
// with snapshots beside them. Log is the one writer of a directory; Reader reads
// it, with or without a live writer. docs/log-format.md gives the bytes.
package eventlog

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// A view is the log at one moment. Its slices are never changed in place.
type view struct {
	first     position   // where the oldest kept segment begins
	next      position   // the commit after the last durable one
	segments  []*segment // the last one is the tail
	tailBytes int64      // how much of the tail is durable commits
	packs     []*pack
	promised  uint64 // the seal or a snapshot says that the events before this one were durable
	damage    error  // what is known to be hurt; for a Log, nil
	cutShort  bool   // the damage lies at next, and valid commits may follow it
}

// limit is how much of the segment at this place holds durable commits.
func (v view) limit(place int) int64 {
	if place == len(v.segments)-1 && !v.cutShort {
		return v.tailBytes
	}
	return noLimit
}

// A Reader reads a log and never writes to its directory. It is safe for many
// goroutines, and holds no descriptor between calls.
type Reader struct {
	dir string
	id  logID
	sum checksum

	refreshing sync.Mutex

	// mu is never held across a system call, so a commit never waits on a read.
	mu        sync.Mutex
	view      view
	owned     bool   // a Log keeps the view current
	recent    []byte // for a Log, the tail segment's bytes
	spanCount int    // in all segments' indexes
	maxSpans  int
	spanClock uint64
}

// OpenReader opens the log in dir as it is now. A damaged log opens too, if its
// id can be found: Damage tells, and reads give what they can.
func OpenReader(dir string) (*Reader, error) {
	r, err := newReader(dir)
	if err != nil {
		return nil, err
	}
	if err := r.Refresh(); err != nil && !errors.Is(err, ErrDamaged) {
		return nil, err
	}
	return r, nil
}

func newReader(dir string) (*Reader, error) {
	if blank, err := isBlank(dir); err != nil {
		return nil, err
	} else if blank {
		return nil, fmt.Errorf("%w in %s", ErrNoLog, dir)
	}
	id, _, err := readRecord(filepath.Join(dir, idFile), idMagic)
	if errors.Is(err, ErrDamaged) {
		var sealErr error
		if id, _, sealErr = readSeal(dir); !errors.Is(sealErr, ErrDamaged) {
			err = sealErr
		}
	}
	if err != nil {
		return nil, err
	}
	return &Reader{dir: dir, id: id, sum: id.checksum(), maxSpans: maxSpans}, nil
}

// Refresh takes in what was committed or unlinked since the last look.
func (r *Reader) Refresh() error {
	r.refreshing.Lock()
	defer r.refreshing.Unlock()
	if r.owned {
		return nil
	}
	// A live writer can make one look seem damaged, but not two in the same way.
	const looks = 20
	found, err := r.survey(r.current())
	for i := 0; err == nil && found.damage != nil && i < looks; i++ {
		before := found.damage.Error()
		if found, err = r.survey(r.current()); found.damage != nil && found.damage.Error() == before {
			break
		}
	}
	if err == nil {
		err = found.syncUnsealed()
	}
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.view; len(old.segments) > 0 && old.next != found.next {
		r.dropSpans(old.segments[len(old.segments)-1]) // it has grown
	}
	r.setView(found.view)
	return found.damage
}

// setView needs r.mu.
func (r *Reader) setView(v view) {
	for _, s := range r.view.segments {
		if s.index >= v.first.index {
			break
		}
		r.dropSpans(s)
	}
	r.view = v
}

func (r *Reader) current() view {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.view
}

// outdated reports whether retention has moved on since v, which explains a
// missing file.
func (r *Reader) outdated(v view, err error) bool {
	if !errors.Is(err, ErrDamaged) {
		return false
	}
	_ = r.Refresh() // if it fails, the view stays and err stands
	return r.current().first != v.first
}

// Dir is the data directory.
func (r *Reader) Dir() string { return r.dir }

// ID is the log's random id, in hex. Copies of a directory share it.
func (r *Reader) ID() string { return hex.EncodeToString(r.id[:]) }

// FirstSeq is the oldest event that Scan can reach. Packs may hold older ones.
func (r *Reader) FirstSeq() uint64 { return r.current().first.seq }

// LastSeq is the newest durable event, or 0.
func (r *Reader) LastSeq() uint64 { return r.current().next.seq - 1 }

// Damage is what opening found hurt, or nil. It does not read old segments.
func (r *Reader) Damage() error { return r.current().damage }

// Stats describes the segments and packs.
type Stats struct {
	FirstSeq, LastSeq       uint64
	Segments, Packs         int
	SegmentBytes, PackBytes int64
}

// Stats is cheap: it asks for each segment's size only once.
func (r *Reader) Stats() Stats {
	v := r.current()
	stats := Stats{FirstSeq: v.first.seq, LastSeq: v.next.seq - 1, Segments: len(v.segments), Packs: len(v.packs)}
	for _, p := range v.packs {
		stats.PackBytes += p.bytes
	}
	stats.SegmentBytes = r.bytesFrom(v, 0)
	return stats
}

// BytesAfter is the size of the segments that hold the events after seq.
func (r *Reader) BytesAfter(seq uint64) (int64, error) {
	v := r.current()
	place, err := locate(v.segments, r.sum, seq+1)
	return r.bytesFrom(v, place), err
}

func (r *Reader) bytesFrom(v view, place int) int64 {
	if len(v.segments) == 0 {
		return 0
	}
	total := v.tailBytes
	for _, s := range v.segments[place : len(v.segments)-1] {
		total += s.size()
	}
	return total
}

// size is for a segment that no longer grows. It is 0 if the file has gone.
func (s *segment) size() int64 {
	if s.bytes.Load() == 0 {
		if info, err := os.Stat(s.path); err == nil {
			s.bytes.Store(info.Size())
		}
	}
	return s.bytes.Load()
}

func gone(seq uint64, v view) error {
	return cmp.Or(v.damage, fmt.Errorf("%w: event %d is before %d, where the log begins", ErrGone, seq, v.first.seq))
}
