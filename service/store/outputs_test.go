package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"
)

func outputOf(t *testing.T, o *Outputs, id uint64, stream uint8) string {
	t.Helper()
	p := make([]byte, 100)
	n, err := o.ReadAt(id, 1, stream, p, 0)
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return string(p[:n])
}

func TestOutputTakesResendsAndRefusesGaps(t *testing.T) {
	dir := t.TempDir()
	o := drive(t, dir, Options{}).store.Outputs()
	var group errgroup.Group
	for id := range uint64(8) {
		group.Go(func() error {
			return errors.Join(
				o.Append(id*400, 1, Stdout, 0, []byte("hello")),
				o.Append(id*400, 1, Stdout, 3, []byte("lo, world")),
				o.Append(id*400, 1, Stdout, 0, []byte("hello")))
		})
	}
	must(t, group.Wait())
	for _, offset := range []int64{13, -1} {
		if err := o.Append(400, 1, Stdout, offset, []byte("!")); !errors.Is(err, ErrOutputGap) {
			t.Fatal(err)
		}
	}
	offline := archive(t, dir).Outputs()
	if o.Append(400, 1, 3, 0, []byte("!")) == nil || offline.Append(400, 1, Stderr, 0, []byte("!")) == nil {
		t.Fatal("a third stream or an archive took output")
	}
	for id := range uint64(8) {
		if out, errs := outputOf(t, offline, id*400, Stdout), outputOf(t, offline, id*400, Stderr); out != "hello, world" || errs != "" {
			t.Fatalf("job %d printed %q and %q", id*400, out, errs)
		}
	}
}

func TestOutputGoesWithItsJobAndNoSooner(t *testing.T) {
	dir := t.TempDir()
	d := drive(t, dir, Options{})
	orphan, forgotten, kept := d.submit(1), d.submit(1), d.submit(1)
	unborn := kept + 1
	for _, id := range []uint64{orphan, forgotten, kept, unborn} {
		must(t, d.store.Outputs().Append(id, 1, Stderr, 0, []byte("text")))
	}
	d.forget(orphan)
	d.commit()
	must(t, d.store.Close())

	d = drive(t, dir, Options{})
	has := func(id uint64) bool { return outputOf(t, d.store.Outputs(), id, Stderr) != "" }
	if has(unborn) {
		t.Fatal("the next job would inherit output")
	}
	commit := d.maintainInBackground()
	eventually(t, "the orphan's output is gone", func() bool { return !has(orphan) })
	forget := func(id uint64) {
		if !has(id) {
			t.Fatalf("job %d lost its output", id)
		}
		d.forget(id)
		commit()
		d.store.Forgot([]uint64{id, 5000})
		eventually(t, "the output is gone", func() bool { return !has(id) })
	}
	forget(forgotten)
	forget(kept)
	eventually(t, "the bucket is gone", func() bool {
		_, err := os.Stat(filepath.Join(dir, "output", "0"))
		return errors.Is(err, os.ErrNotExist)
	})
	must(t, d.store.Outputs().Append(d.submit(1), 1, Stdout, 0, []byte("again")))
}
