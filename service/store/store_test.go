package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
)

// history builds a closed directory with a commit a minute, and returns the state after each.
func history(t *testing.T, options Options) (string, []*projection.State) {
	dir := t.TempDir()
	d := drive(t, dir, options)
	var states []*projection.State
	for range 40 {
		d.now = d.now.Add(time.Minute)
		d.submit(50)
		d.churn(3, 200)
		d.maintain()
		states = append(states, d.state.Freeze())
	}
	must(t, d.store.Close())
	return dir, states
}

func flip(t *testing.T, path string, at int) {
	data, err := os.ReadFile(path)
	must(t, err)
	data[at] ^= 1
	must(t, os.WriteFile(path, data, 0o600))
}

func TestEveryPastStateIsTheSameUnderAnySettings(t *testing.T) {
	for _, options := range []Options{{}, {SnapshotEvery: 1, SegmentBytes: 1}, {SnapshotEvery: 25, SegmentBytes: 3000}} {
		dir, states := history(t, options)
		a := archive(t, dir)
		for _, want := range states {
			bySeq, err := a.StateAt(want.Seq)
			byTime, timeErr := a.StateAtTime(want.Wall(want.Time).Add(time.Second))
			must(t, errors.Join(err, timeErr))
			sameState(t, bySeq, want)
			sameState(t, byTime, want)
		}
		last, fromZero := states[len(states)-1], projection.New()
		must(t, a.Fold(fromZero, nil))
		sameState(t, fromZero, last)
		sameState(t, drive(t, dir, Options{}).state, last)
		if _, err := a.StateAt(last.Seq + 1); !errors.Is(err, eventlog.ErrNotYet) {
			t.Fatal(err)
		}
	}
}

func TestRecoveryDamagedSnapshotGivesWayToAnOlderOneOrTheLog(t *testing.T) {
	dir, states := history(t, Options{SnapshotEvery: 25, SegmentBytes: 1000})
	snapshots, err := archive(t, dir).Snapshots()
	must(t, err)
	if len(snapshots) < 3 || len(snapshots) > 10 {
		t.Fatalf("%d snapshots are kept", len(snapshots))
	}
	for i := len(snapshots) - 1; i >= 0; i-- {
		flip(t, snapshots[i].File, 60)
		d := drive(t, dir, Options{})
		sameState(t, d.state, states[len(states)-1])
		must(t, d.store.Close())
	}
}

func TestRecoveryWithNoSnapshotThatReachesBackIsRefused(t *testing.T) {
	dir, states := history(t, Options{KeepEventBytes: 16 << 10, SegmentBytes: 1000})
	a := archive(t, dir)
	if _, err := a.StateAt(states[0].Seq); !errors.Is(err, eventlog.ErrGone) {
		t.Fatalf("a state before history begins: %v", err)
	}
	snapshots, err := a.Snapshots()
	must(t, err)
	for _, hurt := range []func(string){func(path string) { flip(t, path, 60) }, func(path string) { must(t, os.Remove(path)) }} {
		for _, snapshot := range snapshots {
			hurt(snapshot.File)
		}
		_, _, err := Open(dir, Options{})
		_, readErr := a.Latest()
		if !errors.Is(err, eventlog.ErrDamaged) || !errors.Is(readErr, eventlog.ErrDamaged) {
			t.Fatalf("%v; %v", err, readErr)
		}
	}
}

func TestStartUpLeavesWhatASnapshotCoversUntilItIsRead(t *testing.T) {
	dir, states := history(t, Options{SnapshotEvery: 25, SegmentBytes: 3000})
	flip(t, filepath.Join(dir, "log", "00000000000000000001"), 100)
	d := drive(t, dir, Options{})
	sameState(t, d.state, states[len(states)-1])
	if err := readPayloads(&d.store.History, d.state); !errors.Is(err, eventlog.ErrDamaged) {
		t.Fatal(err)
	}
}

func TestIllegalEventIsDamageAndTheStateBeforeItIsKept(t *testing.T) {
	dir := t.TempDir()
	d := drive(t, dir, Options{})
	d.churn(2, 10)
	offset := d.store.Stats().LogBytes
	d.batch.Append(d.encoder.Encode(projection.Event{Time: d.state.Time, Body: &projection.Forgotten{Link: projection.Link{ID: 9}}}))
	d.commit()
	must(t, d.store.Close())
	_, _, err := Open(dir, Options{})
	state, readErr := archive(t, dir).Latest()
	if damage, ok := errors.AsType[*eventlog.DamageError](err); !ok || damage.Offset != offset || !errors.Is(readErr, eventlog.ErrDamaged) {
		t.Fatalf("%v; %v", err, readErr)
	}
	sameState(t, state, d.state)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until ", what)
		}
	}
}

// maintainInBackground runs Maintain on the state that the returned function last published.
func (d *driver) maintainInBackground() (publish func()) {
	published := make(chan *projection.State, 1)
	published <- d.state.Freeze()
	ctx, cancel := context.WithCancel(context.Background())
	d.t.Cleanup(cancel)
	go d.store.Maintain(ctx, func() (*projection.State, error) {
		state := <-published
		published <- state
		return state, nil
	})
	return func() {
		<-published
		d.commit()
		published <- d.state.Freeze()
	}
}

func TestCommitsWakeMaintenance(t *testing.T) {
	d := drive(t, t.TempDir(), Options{SnapshotEvery: 10})
	commit := d.maintainInBackground()
	for snapshots := 1; snapshots <= 2; snapshots++ {
		for range 10 {
			d.submit(10)
		}
		commit()
		eventually(t, "there is a snapshot", func() bool { return d.store.Stats().Snapshots == snapshots })
	}
}
