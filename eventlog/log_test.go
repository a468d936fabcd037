package eventlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestEventsSurviveRollsAndRestarts(t *testing.T) {
	dir := t.TempDir()
	random := rand.New(rand.NewPCG(1, 2))
	for _, segmentBytes := range []int{20_000, 300, 0, 50_000, 1} {
		l := open(t, dir, segmentBytes)
		cursor := l.Cursor()
		for range 40 {
			fill(t, l, 1, 1+random.IntN(2)*random.IntN(400))
			for _, seq := range []uint64{l.LastSeq(), 1 + random.Uint64N(l.LastSeq())} {
				event, err := cursor.Event(seq)
				must(t, err)
				must(t, checkEvent(seq, event))
			}
		}
		want := 1 + random.Uint64N(l.LastSeq())
		must(t, l.Scan(want, func(seq uint64, event []byte) error {
			if seq != want {
				t.Fatalf("scan gave event %d, want %d", seq, want)
			}
			want++
			got, err := cursor.Event(seq)
			return errors.Join(err, checkEvent(seq, got), checkEvent(seq, event))
		}))
		if want != l.LastSeq()+1 {
			t.Fatalf("scan stopped before %d of %d", want, l.LastSeq())
		}
		if _, err := cursor.Event(want); !errors.Is(err, ErrNotYet) {
			t.Fatalf("reading past the end: %v", err)
		}
		must(t, l.Close())
	}
}

func TestEmptyAndHugeEventsRoundTrip(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, 0)
	events := [][]byte{{}, bytes.Repeat([]byte("big"), 100_000), {}, bytes.Repeat([]byte("huge"), 3<<20), []byte("small")}
	var b Batch
	for _, event := range events {
		b.Append(event)
		must(t, l.Commit(&b))
		b.Reset()
		must(t, l.Commit(&b))
	}
	outside, err := OpenReader(dir)
	must(t, err)
	for _, r := range []*Reader{l.Reader, outside} {
		cursor := r.Cursor()
		must(t, r.Scan(1, func(seq uint64, scanned []byte) error {
			read, err := cursor.Event(seq)
			if !bytes.Equal(read, events[seq-1]) || !bytes.Equal(scanned, read) {
				t.Errorf("event %d has %d and %d bytes", seq, len(read), len(scanned))
			}
			return err
		}))
		if r.LastSeq() != uint64(len(events)) {
			t.Fatalf("the log ends at %d", r.LastSeq())
		}
	}
}

func TestOversizedCommitIsRefusedAndTheLogGoesOn(t *testing.T) {
	l := open(t, t.TempDir(), 0)
	if err := l.Commit(&Batch{buf: make([]byte, headerBytes+MaxCommit+1), count: 1}); !errors.Is(err, ErrTooLarge) {
		t.Fatal(err)
	}
	fill(t, l, 1, 1)
	must(t, l.Close())
	if err := tryCommit(l, 1); !errors.Is(err, ErrClosed) {
		t.Fatal(err)
	}
}

func TestSecondWriterIsToldWhoHoldsTheLock(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, 0)
	_, err := tryOpen(dir, 0)
	if !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), fmt.Sprintf("%s is locked by pid %d", dir, os.Getpid())) {
		t.Fatal(err)
	}
	must(t, l.Close())
	if pid, held := Holder(dir); held {
		t.Fatalf("still held by %d", pid)
	}
}

func TestEverythingIsPrivate(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o755))
	l := open(t, dir, 1)
	fill(t, l, 2, 1)
	must(t, l.Trim(t.Context(), snapshot(t, l, "").Seq, slices.Values([]uint64{1})))
	must(t, l.Close())
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode() != 0o600 && info.Mode() != fs.ModeDir|0o700 {
			t.Errorf("%s has the mode %s", path, info.Mode())
		}
		return err
	}))

	shared := t.TempDir()
	must(t, os.Chmod(shared, fs.ModeSticky|0o777))
	if _, err := tryOpen(shared, 0); err == nil || len(readImage(t, shared)) > 0 {
		t.Fatalf("a directory that all users share was taken over: %v", err)
	}
}

func TestSealFollowsCommitsWithoutAClose(t *testing.T) {
	dir := t.TempDir()
	fill(t, open(t, dir, 0), 3, 1)
	for deadline := time.After(time.Minute); ; {
		_, s, err := readSeal(dir)
		must(t, err)
		if s.next == (position{4, 4}) {
			return
		}
		select {
		case <-deadline:
			t.Fatalf("the seal stays at %+v", s.next)
		case <-time.After(sealInterval / 20):
		}
	}
}

// limit lowers one of the process's limits until the returned function is called.
func limit(t *testing.T, resource int, value uint64) (restore func()) {
	var old unix.Rlimit
	must(t, unix.Getrlimit(resource, &old))
	must(t, unix.Setrlimit(resource, &unix.Rlimit{Cur: value, Max: old.Max}))
	restore = func() { _ = unix.Setrlimit(resource, &old) }
	t.Cleanup(restore)
	return restore
}

func TestFailedWriteIsNeverRetried(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, 0)
	fill(t, l, 1, 2)
	restore := limit(t, unix.RLIMIT_FSIZE, 1000)
	err := tryCommit(l, 100)
	restore()
	for _, err := range []error{err, tryCommit(l, 1), <-l.Failed(), l.Close()} {
		if !errors.Is(err, unix.EFBIG) {
			t.Fatal(err)
		}
	}
	if l = open(t, dir, 0); l.LastSeq() != 2 || l.Torn() == nil {
		t.Fatalf("the log ends at %d, with %+v", l.LastSeq(), l.Torn())
	}
}

func TestRollNeedsNoSpareDescriptor(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, 1)
	restore := limit(t, unix.RLIMIT_NOFILE, 64)
	var hogs []*os.File
	for f, err := os.Open(dir); err == nil; f, err = os.Open(dir) {
		hogs = append(hogs, f)
	}
	fill(t, l, rollsPerWal+10, 1)
	restore()
	for _, f := range hogs {
		closeRead(f)
	}
	must(t, l.Close())
	if l = open(t, dir, 1); l.LastSeq() != rollsPerWal+10 {
		t.Fatalf("the log ends at %d", l.LastSeq())
	}
}

func TestRollOutlastsLosingWalsDescriptor(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, 1)
	restore := limit(t, unix.RLIMIT_NOFILE, 0) // no file opens, whatever is closed
	time.AfterFunc(20*time.Millisecond, restore)
	fill(t, l, 3, 1)
	must(t, l.Close())
	if l = open(t, dir, 1); l.LastSeq() != 3 {
		t.Fatalf("the log ends at %d", l.LastSeq())
	}
}

// This fails if wal stops using the buffer that it is lent.
func TestCommitsMakeLittleGarbage(t *testing.T) {
	l, batch := open(t, t.TempDir(), 1<<20), benchBatch(100)
	must(t, l.Commit(batch))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	const commits = 100
	for range commits {
		must(t, l.Commit(batch))
	}
	runtime.ReadMemStats(&after)
	if garbage, written := int(after.TotalAlloc-before.TotalAlloc), commits*batch.Size(); garbage > written/10 {
		t.Fatalf("writing %d bytes allocated %d", written, garbage)
	}
}
