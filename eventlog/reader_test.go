package eventlog

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
)

func TestReadersKeepUpWithCommitsAndTrims(t *testing.T) {
	const commits, pinned = 600, 1
	dir := t.TempDir()
	l := open(t, dir, 2000)
	fill(t, l, 1, 3)
	outside, err := OpenReader(dir)
	must(t, err)
	group, ctx := errgroup.WithContext(t.Context())
	follow := func(r *Reader) error {
		cursor := r.Cursor()
		for next := uint64(1); next <= 3*commits && ctx.Err() == nil; {
			if err := r.Refresh(); err != nil {
				return err
			}
			err := r.Scan(next, func(seq uint64, event []byte) error {
				next = seq + 1
				return checkEvent(seq, event)
			})
			if errors.Is(err, ErrGone) {
				next = r.FirstSeq()
			} else if err != nil {
				return err
			}
			for _, seq := range []uint64{pinned, r.LastSeq(), 1 + rand.Uint64N(r.LastSeq())} {
				event, err := cursor.Event(seq)
				if errors.Is(err, ErrGone) && seq != pinned && seq < r.FirstSeq() {
					continue
				}
				if err := errors.Join(err, checkEvent(seq, event)); err != nil {
					return err
				}
			}
		}
		return nil
	}
	group.Go(func() error { return follow(outside) })
	group.Go(func() error { return follow(l.Reader) })
	group.Go(func() error {
		for i := 1; i < commits; i++ {
			err := tryCommit(l, 3)
			if err == nil && i%40 == 0 {
				err = l.Trim(ctx, l.LastSeq()-30, slices.Values([]uint64{pinned}))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	must(t, group.Wait())
}

func TestReaderHidesATornWriteAndChangesNothing(t *testing.T) {
	c := crash(t)
	c.files[firstSegment] = c.files[firstSegment][:c.starts[6]-1]
	dir := c.files.write(t)
	r, err := OpenReader(dir)
	must(t, err)
	must(t, r.Scan(1, checkEvent))
	if _, err := r.Cursor().Event(11); r.LastSeq() != 10 || !errors.Is(err, ErrNotYet) || !cmp.Equal(c.files, readImage(t, dir)) {
		t.Fatalf("the log ends at %d; event 11: %v", r.LastSeq(), err)
	}
	fill(t, open(t, dir, 0), 1, 3)
	must(t, r.Refresh())
	event, err := r.Cursor().Event(13)
	must(t, errors.Join(err, checkEvent(13, event)))
}

func TestReaderGivesWhatComesBeforeDamage(t *testing.T) {
	c := crash(t)
	c.files[firstSegment][c.starts[2]+45] ^= 1
	r, err := OpenReader(c.files.write(t))
	must(t, err)
	var last uint64
	err = r.Scan(1, func(seq uint64, _ []byte) error {
		last = seq
		return nil
	})
	if damage, ok := errors.AsType[*DamageError](err); !ok || last != 4 || damage.Offset != int64(c.starts[2]) {
		t.Fatalf("read up to %d: %v", last, err)
	}
}

func TestReaderMakesNoLog(t *testing.T) {
	dir := t.TempDir()
	if _, err := OpenReader(filepath.Join(dir, "absent")); !errors.Is(err, ErrNoLog) || len(readImage(t, dir)) > 0 {
		t.Fatal(err)
	}
}

func TestSpanIndexesStayWithinTheirBound(t *testing.T) {
	l := open(t, t.TempDir(), 4*spanBytes)
	l.maxSpans = 15
	fill(t, l, 40, 300)
	cursor := l.Cursor()
	for seq := l.LastSeq(); seq > 97; seq -= 97 {
		event, err := cursor.Event(seq)
		must(t, errors.Join(err, checkEvent(seq, event)))
		held := 0
		for _, s := range l.current().segments {
			if s.spans != nil {
				held += len(s.spans.spans)
			}
		}
		if held != l.spanCount || held > l.maxSpans+5 { // the tail grows between evictions
			t.Fatalf("%d spans are held and %d counted", held, l.spanCount)
		}
	}
}
