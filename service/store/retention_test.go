package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stint/stint/eventlog"
)

type footprint struct{ disk, files, descriptors, heap int64 }

func measure(t *testing.T, dir string) (f footprint) {
	must(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() { // the next seal may come and go
			f.disk += info.Size()
			f.files++
		}
		return nil
	}))
	descriptors, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // pools empty at the second
	runtime.ReadMemStats(&memory)
	f.descriptors, f.heap = int64(len(descriptors)), int64(memory.HeapAlloc)
	return f
}

func TestSteadyLoadLevelsOffWithOneOldJobHeldBack(t *testing.T) {
	const bound = 256 << 10
	dir := t.TempDir()
	d := drive(t, dir, Options{KeepEventBytes: bound, SegmentBytes: 8 << 10})
	d.submit(100)
	var slow []uint64 // jobs that outlive the log, and so pass through packs
	run := func(rounds int) footprint {
		for range rounds {
			if slow = append(slow, d.submit(300)); len(slow) > 50 {
				d.forget(slow[0])
				slow = slow[1:]
			}
			d.churn(10, 800)
			d.maintain()
			if stats := d.store.Stats(); stats.LogBytes > bound {
				t.Fatalf("the log has %d bytes, and the bound is %d", stats.LogBytes, bound)
			}
		}
		must(t, readPayloads(&d.store.History, d.state))
		return measure(t, dir)
	}
	early, late := run(100), run(600)
	if late.disk > early.disk*5/4 || late.files > early.files+8 || late.descriptors > early.descriptors+2 || late.heap > early.heap+64<<10 {
		t.Fatalf("it grew from %+v to %+v", early, late)
	}
	if _, err := d.store.Cursor().Event(3); !errors.Is(err, eventlog.ErrGone) {
		t.Fatalf("an old event that no job needs: %v", err)
	}
	must(t, d.store.Close())
	again := drive(t, dir, Options{})
	sameState(t, again.state, d.state)
	must(t, readPayloads(&again.store.History, again.state))
}

func TestEventsAreKeptForTheirTimeAndNotMuchLonger(t *testing.T) {
	const day = 24 * time.Hour
	dir := t.TempDir()
	d := drive(t, dir, Options{SegmentBytes: 1 << 10})
	d.submit(20)
	for ; d.now.Before(epoch.Add(30 * day)); d.now = d.now.Add(6 * time.Hour) {
		d.churn(5, 100)
		d.maintain()
		if d.now.Sub(epoch) < 10*day {
			continue
		}
		stats := d.store.Stats()
		if age := d.now.Sub(d.state.Wall(stats.FirstTime)); age > 9*day || stats.Snapshots > retentionSteps+4 {
			t.Fatalf("on %s, history is %s long, with %d snapshots", d.now, age, stats.Snapshots)
		}
		if _, err := archive(t, dir).StateAtTime(d.now.Add(-7 * day)); err != nil {
			t.Fatalf("on %s, a week ago: %v", d.now, err)
		}
	}
	for range 10 { // with no more commits, age alone must go on
		d.now = d.now.Add(day)
		d.maintain()
	}
	if stats := d.store.Stats(); stats.Segments != 1 {
		t.Fatalf("an idle store keeps %+v", stats)
	}
	must(t, readPayloads(&d.store.History, d.state))
}
