package eventlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// eventFor is the event that tests store under a sequence number.
func eventFor(seq uint64) []byte {
	return fmt.Appendf(nil, "event %d %s", seq, bytes.Repeat([]byte{'a' + byte(seq%26)}, int(seq*7%40)))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkEvent(seq uint64, event []byte) error {
	if !bytes.Equal(event, eventFor(seq)) {
		return fmt.Errorf("event %d is %q", seq, event)
	}
	return nil
}

// tryOpen recovers dir, reading and checking every kept event.
func tryOpen(dir string, segmentBytes int) (*Log, error) {
	return Open(dir, Options{SegmentBytes: segmentBytes}, func(r *Reader) error { return r.Scan(r.FirstSeq(), checkEvent) })
}

func open(t testing.TB, dir string, segmentBytes int) *Log {
	t.Helper()
	l, err := tryOpen(dir, segmentBytes)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func tryCommit(l *Log, events int) error {
	var b Batch
	for i := range events {
		b.Append(eventFor(l.LastSeq() + 1 + uint64(i)))
	}
	return l.Commit(&b)
}

func fill(t testing.TB, l *Log, commits, events int) {
	t.Helper()
	for range commits {
		must(t, tryCommit(l, events))
	}
}

// image is a directory's files by relative path.
type image map[string][]byte

func readImage(t testing.TB, dir string) image {
	t.Helper()
	files := image{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[name], err = os.ReadFile(filepath.Join(dir, name))
		}
		if errors.Is(err, fs.ErrNotExist) { // the next seal's draft, beside an open log
			return nil
		}
		return err
	}))
	return files
}

func (files image) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, data := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

func segmentName(index uint64) string { return filepath.Join(segmentDir, numberedName(index)) }

var someTime = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// snapshot stores a text as the state after the last event.
func snapshot(t testing.TB, l *Log, state string) Snapshot {
	t.Helper()
	s, err := l.WriteSnapshot(t.Context(), l.LastSeq(), someTime, func(w io.Writer) error {
		_, err := io.WriteString(w, state)
		return err
	})
	must(t, err)
	return s
}
