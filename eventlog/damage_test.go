package eventlog

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// TestEveryDamageIsNoticed hurts a sealed directory with segments, a pack and a
// snapshot in every small way. Reading all of it must give everything, or damage.
func TestEveryDamageIsNoticed(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, 150)
	fill(t, l, 4, 2)
	base := snapshot(t, l, "state").Seq
	must(t, l.Trim(t.Context(), base, slices.Values([]uint64{2, 3})))
	fill(t, l, 5, 2)
	last, first := l.LastSeq(), l.FirstSeq()
	must(t, l.Close())

	errWhole := errors.New("all of it was read")
	readAll := func(r *Reader) error {
		if r.Damage() == nil && (r.LastSeq() != last || r.FirstSeq() != first) {
			return fmt.Errorf("the log has events %d to %d", r.FirstSeq(), r.LastSeq())
		}
		var damage error
		cursor := r.Cursor()
		for seq := uint64(2); seq <= last; seq++ {
			if seq > 3 && seq < first {
				continue
			}
			if event, err := cursor.Event(seq); errors.Is(err, ErrDamaged) {
				damage = err
			} else if err := errors.Join(err, checkEvent(seq, event)); err != nil {
				return err
			}
		}
		err := r.ReadSnapshot(base, func(state io.Reader) error {
			got, err := io.ReadAll(state)
			if err == nil && string(got) != "state" {
				t.Errorf("the snapshot is %q", got)
			}
			return err
		})
		if errors.Is(err, os.ErrNotExist) {
			return ErrDamaged // the store judges a missing snapshot
		}
		if err = errors.Join(err, damage, r.Scan(first, checkEvent)); err != nil {
			return err
		}
		return errWhole
	}
	check := func(what string, want error) {
		_, err := Open(dir, Options{}, readAll) // it never returns nil, so nothing is mended
		r, readErr := OpenReader(dir)
		if readErr == nil {
			readErr = readAll(r)
		}
		if !errors.Is(err, want) || !errors.Is(readErr, want) {
			t.Fatalf("%s: want %v\nrecovery: %v\nreader: %v", what, want, err, readErr)
		}
	}
	check("no damage", errWhole)
	for name, data := range readImage(t, dir) {
		path := filepath.Join(dir, name)
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		must(t, err)
		for at, b := range data {
			_, err := f.WriteAt([]byte{b ^ 1<<(at%8)}, int64(at))
			check(fmt.Sprint(name, " flipped at ", at), ErrDamaged)
			_, undoErr := f.WriteAt([]byte{b}, int64(at))
			must(t, errors.Join(err, undoErr))
		}
		for at := range slices.Backward(data) {
			must(t, f.Truncate(int64(at)))
			check(fmt.Sprint(name, " cut at ", at), ErrDamaged)
		}
		must(t, f.Close())
		want := ErrDamaged
		if len(data) == 0 {
			want = errWhole
		}
		must(t, os.WriteFile(path, make([]byte, len(data)), 0o600))
		check(name+" zeroed", want)
		must(t, os.Remove(path))
		check(name+" deleted", want)
		must(t, os.WriteFile(path, data, 0o600))
	}
}

func TestSalvageResumesAfterEachStretchOfDamage(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, 1)
	fill(t, l, 2, 2)
	must(t, l.Close())
	l = open(t, dir, 0)
	var starts []int64
	for range 6 {
		starts = append(starts, l.current().tailBytes)
		fill(t, l, 1, 2)
	}
	must(t, l.Close())
	files := readImage(t, dir)
	delete(files, segmentName(2))
	tail := files[segmentName(3)]
	tail[starts[1]+50] ^= 1 // a body
	tail[starts[3]] ^= 0x55 // only wal's length
	files[segmentName(3)] = tail[:starts[5]+3]

	r, err := OpenReader(files.write(t))
	must(t, err)
	var story []string
	must(t, r.Salvage(func(seq uint64, event []byte) error {
		story = append(story, fmt.Sprint(seq))
		return checkEvent(seq, event)
	}, func(loss Loss) error {
		story = append(story, fmt.Sprintf("[%d,%d) end=%t", loss.First, loss.Next, loss.AtEnd))
		return nil
	}))
	want := []string{
		"1", "2", "[3,5) end=false", "5", "6", "[7,9) end=false", "9", "10",
		"[11,11) end=false", "11", "12", "13", "14", "[15,17) end=true",
	}
	if !slices.Equal(story, want) {
		t.Fatalf("got %q\nwant %q", story, want)
	}
	event, err := r.Cursor().Event(13)
	must(t, errors.Join(err, checkEvent(13, event)))
}

func TestDamageAfterIndexingIsNoticedOnRead(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, 1)
	fill(t, l, 2, 1)
	data := readImage(t, dir)[firstSegment]
	data[len(data)-1] ^= 1
	must(t, os.WriteFile(filepath.Join(dir, firstSegment), data, 0o600))
	if _, err := l.Cursor().Event(1); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
}
