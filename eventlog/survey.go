package eventlog

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/eventlog/disk"
)

// findings are what one look at a directory shows. Recovery and readers share
// it, so they always agree on where the log ends.
type findings struct {
	view
	sealed     position // the seal's next
	lastCommit int64    // offset in the tail, if the tail holds a commit
}

// note keeps the first damage, and passes any other error on.
func (f *findings) note(err error) error {
	if errors.Is(err, ErrDamaged) {
		f.damage = cmp.Or(f.damage, err)
		return nil
	}
	return err
}

// survey changes nothing. It goes on from an earlier view, if there is one.
// The order matters beside a live writer: what the log must reach is read first.
func (r *Reader) survey(earlier view) (findings, error) {
	var f findings
	s, err := r.surveySeal(&f)
	if err != nil {
		return f, err
	}
	snapshots, err := listNumbered(r.SnapshotDir())
	if err != nil {
		return f, err
	}
	f.promised = max(s.next.seq, slices.Max(append(snapshots, 0))+1)
	if err := r.surveySegments(&f, earlier); err != nil {
		return f, err
	}
	if err := r.surveyPacks(&f, s.packs, earlier.packs); err != nil {
		return f, err
	}
	if len(f.segments) == 0 {
		f.next = f.first
		return f, nil
	}
	if err := r.surveyEnd(&f, earlier); err != nil {
		return f, err
	}
	if held, _ := searchSegments(f.segments, s.next.index); held < s.segments && f.damage == nil {
		// A segment is missing. Only a full walk can say which.
		err := r.scan(f.view, f.first.seq, func(uint64, []byte) error { return nil })
		if err := f.note(err); err != nil {
			return f, err
		}
	}
	if f.promised > f.next.seq {
		return f, f.note(damaged(f.segments[len(f.segments)-1].path, f.tailBytes,
			"the log ends at event %d, but there is a snapshot of event %d", f.next.seq-1, f.promised-1))
	}
	return f, nil
}

// surveySeal checks the id file and the seal. Without a seal, f.first stays zero.
func (r *Reader) surveySeal(f *findings) (seal, error) {
	_, _, err := readRecord(filepath.Join(r.dir, idFile), idMagic)
	if err := f.note(err); err != nil {
		return seal{}, err
	}
	id, s, err := readSeal(r.dir)
	if err == nil && id != r.id {
		err = damaged(filepath.Join(r.dir, sealFile), 0, "the seal belongs to another log")
	}
	if err == nil {
		f.first, f.sealed = s.first, s.next
		return s, nil
	}
	if err := f.note(err); err != nil {
		return seal{}, err
	}
	packs, err := listPacks(r.dir)
	return seal{packs: packs}, err
}

func (r *Reader) surveySegments(f *findings, earlier view) error {
	indexes, err := listNumbered(filepath.Join(r.dir, segmentDir))
	if err != nil {
		return err
	}
	for _, index := range indexes {
		if place, known := searchSegments(earlier.segments, index); index < f.first.index {
			continue // retention died before it unlinked this one
		} else if known {
			f.segments = append(f.segments, earlier.segments[place])
		} else {
			f.segments = append(f.segments, newSegment(r.dir, index))
		}
	}
	if f.first.index == 0 {
		f.first = position{1, 1}
		if len(f.segments) > 0 {
			seq, err := f.segments[0].firstSeq(r.sum)
			if err != nil {
				return err
			}
			f.first = position{f.segments[0].index, max(seq, 1)}
		}
	}
	if len(f.segments) == 0 || f.segments[0].index != f.first.index {
		return f.note(missing(newSegment(r.dir, f.first.index).path))
	}
	f.segments[0].seq.Store(f.first.seq)
	return nil
}

func (r *Reader) surveyPacks(f *findings, names []packName, earlier []*pack) error {
	for _, name := range names {
		if at := slices.IndexFunc(earlier, func(p *pack) bool { return p.packName == name }); at >= 0 {
			f.packs = append(f.packs, earlier[at])
			continue
		}
		p := &pack{packName: name, path: name.path(r.dir)}
		f.packs = append(f.packs, p)
		info, err := os.Stat(p.path)
		if errors.Is(err, fs.ErrNotExist) {
			err = missing(p.path)
		} else if err == nil && info.Size() != p.bytes {
			err = damaged(p.path, min(info.Size(), p.bytes), "the pack has %d bytes, not %d", info.Size(), p.bytes)
		}
		if err := f.note(err); err != nil {
			return err
		}
	}
	return nil
}

// surveyEnd walks to the last valid commit and judges what follows it.
func (r *Reader) surveyEnd(f *findings, earlier view) error {
	place, offset, err := r.walkStart(f, earlier)
	if err != nil {
		return err
	}
	for ; place < len(f.segments) && err == nil; place, offset = place+1, 0 {
		s := f.segments[place]
		if offset == 0 && s.index != f.next.index {
			err = gapBefore(f.segments[max(place-1, 0)], f.tailBytes, s, f.next)
			break
		}
		f.tailBytes = offset
		err = s.walk(r.sum, noLimit, func(w *walker) error { return f.walkToEnd(w, place == len(f.segments)-1) })
	}
	if err == nil && f.next.index < f.sealed.index {
		err = damaged(f.segments[len(f.segments)-1].path, f.tailBytes,
			"the log ends at commit %d, but was sealed at commit %d", f.next.index-1, f.sealed.index-1)
	}
	f.cutShort = err != nil
	return f.note(err)
}

// walkStart picks the latest place whose position is known, and sets f.next to it.
func (r *Reader) walkStart(f *findings, earlier view) (place int, offset int64, err error) {
	if n := len(earlier.segments); n > 0 && earlier.damage == nil {
		if place, kept := searchSegments(f.segments, earlier.segments[n-1].index); kept && place >= len(f.segments)-2 {
			f.next = earlier.next
			return place, earlier.tailBytes, nil
		}
	}
	if place, err = locate(f.segments, r.sum, math.MaxUint64); err != nil {
		return 0, 0, err
	}
	seq, err := f.segments[place].firstSeq(r.sum)
	f.next = position{f.segments[place].index, max(seq, f.first.seq)}
	return place, 0, err
}

// walkToEnd advances f over a segment's commits. Bad bytes are a torn write, and
// no error, only in the tail, past the seal and with no later commit after them.
func (f *findings) walkToEnd(w *walker, tail bool) error {
	for {
		c, err := w.expect(f.tailBytes, f.next)
		if err == nil {
			err = w.load(&c)
		}
		if err == nil {
			f.next, f.lastCommit, f.tailBytes = c.next(), c.offset, c.end()
			continue
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if !errors.Is(err, ErrDamaged) || !tail || f.next.index < f.sealed.index {
			return err
		}
		if _, later := w.find(f.tailBytes, f.next.index+1); errors.Is(later, io.EOF) {
			return nil
		} else if later != nil {
			return later
		}
		return err
	}
}

// syncUnsealed makes durable what a live writer may not have synced yet. Only
// the tail can hold that: a segment is synced before the next is created.
func (f *findings) syncUnsealed() error {
	if len(f.segments) == 0 || f.next.index <= f.sealed.index {
		return nil
	}
	err := disk.Sync(f.segments[len(f.segments)-1].path)
	if errors.Is(err, unix.EROFS) || errors.Is(err, unix.EINVAL) || errors.Is(err, fs.ErrNotExist) {
		return nil // a read-only medium, or retention has passed it: nothing is unsynced
	}
	return err
}
