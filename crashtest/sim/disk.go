package sim

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/stint/stint/crashtest/record"
	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/query"
)

var errCrashed = errors.New("the machine crashed")

// disk is a sequencer.Log in memory. It folds what becomes durable in two ways.
type disk struct {
	w *world
	// instant keeps anything from happening during a sync.
	instant, syncing bool
	decoder          projection.Decoder
	snapshot         []byte
	// fromZero has had every event, and fromSnapshot those after the latest snapshot.
	fromZero, fromSnapshot *projection.State
	onSlot                 map[attemptID]bool
}

func newDisk(w *world) *disk {
	d := &disk{w: w, fromZero: projection.New(), onSlot: map[attemptID]bool{}}
	d.takeSnapshot(projection.New())
	return d
}

// Commit lets the world go on while it syncs. If that brings a crash, the batch is kept or lost.
func (d *disk) Commit(batch *eventlog.Batch) error {
	w, s := d.w, d.w.service
	if d.syncing || s.commitFailed {
		w.failf("a commit begins during another, or after one that failed")
	}
	if d.syncing = true; !d.instant {
		synced := false
		w.after(w.upTo(4*time.Millisecond)+w.sometimes(0.002*w.faultiness, lease), func() { synced = true })
		for !synced {
			w.step()
		}
		if w.fails(0.001) {
			s.crash()
		}
	}
	d.syncing, s.commitFailed = false, s.crashed
	if s.crashed && w.chance(0.5) {
		w.Seen["crash, commit lost"]++
		return errCrashed
	}
	for event := range batch.Events() {
		d.keep(bytes.Clone(event))
	}
	if s.crashed {
		w.Seen["crash, commit kept"]++
		return errCrashed
	}
	return nil
}

func (d *disk) keep(data []byte) {
	w := d.w
	w.Log = append(w.Log, data)
	event, err := d.decoder.Decode(d.seq(), data)
	w.must(err)
	switch body := event.Body.(type) {
	case *projection.Started:
		w.checkStart(body)
		d.onSlot[attemptID{body.ID, body.Attempt}] = body.OnSlot
	case *projection.Ended:
		if w.Seen[body.Ending.String()]++; body.Ending == projection.EndReleased && w.tookEffect[attemptID{body.ID, body.Attempt}] {
			w.failf("attempt %d of job %d took effect, and is released as untouched", body.Attempt, body.ID)
		}
	case *projection.ServiceStarted:
		w.service.origin = event.Time.Add(-w.service.booted)
	}
	w.must(d.fromZero.Apply(event))
	w.must(d.fromSnapshot.Apply(event))
	w.Seen[event.Body.Type().String()]++
	w.history.Events = append(w.history.Events, record.Event(event))
}

// seq is the latest durable event.
func (d *disk) seq() uint64 { return uint64(len(d.w.Log)) }

func (d *disk) takeSnapshot(state *projection.State) {
	var file bytes.Buffer
	d.w.must(state.Freeze().WriteSnapshot(&file))
	d.snapshot = file.Bytes()
	d.fromSnapshot = d.recover()
}

// recover folds the latest snapshot and the events after it.
func (d *disk) recover() *projection.State {
	state, err := projection.ReadSnapshot(bytes.NewReader(d.snapshot))
	d.w.must(err)
	for bodies := d.Bodies(); state.Seq < d.seq(); {
		event, err := bodies.Event(state.Seq + 1)
		d.w.must(err)
		d.w.must(state.Apply(event))
	}
	return state
}

// Forgot implements sequencer.Log.
func (d *disk) Forgot(ids []uint64) {
	for _, id := range ids {
		if _, kept := d.fromZero.Job(id); kept {
			d.w.failf("the output of job %d is given up before it is durably forgotten", id)
		}
	}
}

// Bodies implements sequencer.Log.
func (d *disk) Bodies() query.Bodies { return &cursor{disk: d} }

type cursor struct {
	disk    *disk
	decoder projection.Decoder
}

func (c *cursor) Event(seq uint64) (projection.Event, error) {
	if seq == 0 || seq > c.disk.seq() {
		panic(brokenRule(fmt.Sprintf("event %d is read, and is not durable", seq)))
	}
	return c.decoder.Decode(seq, c.disk.w.Log[seq-1])
}
