package eventlog

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/stint/stint/eventlog/disk"
)

const (
	segmentDir  = "log"
	snapshotDir = "snapshots"
	packDir     = "packs"
	tornDir     = "torn"
	nameDigits  = 20
)

// A segment is one wal file, named after the index of its first commit.
type segment struct {
	index uint64
	path  string
	seq   atomic.Uint64 // of its first event; 0 until someone has looked
	bytes atomic.Int64  // its final size; 0 until someone has looked

	indexing sync.Mutex // one cursor builds the spans while the others wait

	spans *spanIndex // guarded by Reader.mu; nil until needed, and after eviction
}

func numberedName(n uint64) string { return fmt.Sprintf("%0*d", nameDigits, n) }

func parseNumberedName(name string) (uint64, bool) {
	n, err := strconv.ParseUint(name, 10, 64)
	return n, err == nil && len(name) == nameDigits
}

func newSegment(dir string, index uint64) *segment {
	return &segment{index: index, path: filepath.Join(dir, segmentDir, numberedName(index))}
}

// listNumbered returns, in order, the numbers that name files in a directory.
func listNumbered(dir string) ([]uint64, error) {
	names, err := disk.Names(dir)
	var numbers []uint64
	for _, name := range names {
		if n, ok := parseNumberedName(name); ok && n > 0 {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// searchSegments returns the place of the first segment with at least this index.
func searchSegments(segments []*segment, index uint64) (int, bool) {
	return slices.BinarySearchFunc(segments, index, func(s *segment, index uint64) int { return cmp.Compare(s.index, index) })
}

// firstSeq reads the sequence number at which a segment begins. It is 0 for a
// segment that does not begin with a valid header.
func (s *segment) firstSeq(sum checksum) (uint64, error) {
	if seq := s.seq.Load(); seq != 0 {
		return seq, nil
	}
	var c commit
	err := s.walk(sum, binary.MaxVarintLen32+headerBytes, func(w *walker) (err error) {
		c, err = w.head(0)
		return err
	})
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, ErrDamaged) {
		return 0, err
	}
	if c.index != s.index {
		return 0, nil
	}
	s.seq.Store(c.seq)
	return c.seq, nil
}

// walk lends a walker over the segment's first limit bytes.
func (s *segment) walk(sum checksum, limit int64, use func(*walker) error) error {
	f, err := openKept(s.path)
	if err != nil {
		return err
	}
	defer closeRead(f)
	w := newWalker(f, s.path, sum, limit)
	defer w.release()
	return use(w)
}

// locate returns the place of the last segment known to begin at or before seq,
// reading only the few headers that a binary search needs.
func locate(segments []*segment, sum checksum, seq uint64) (int, error) {
	found := 0
	for low, high := 1, len(segments); low < high; {
		middle := (low + high) / 2
		probe, first := middle, uint64(0)
		for ; probe < high; probe++ {
			var err error
			if first, err = segments[probe].firstSeq(sum); err != nil {
				return 0, err
			} else if first != 0 {
				break
			}
		}
		if first != 0 && first <= seq {
			found, low = probe, probe+1
		} else {
			high = middle
		}
	}
	return found, nil
}
