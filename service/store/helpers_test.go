package store

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// A driver stands in for the sequencer: it applies events and commits them.
type driver struct {
	t       testing.TB
	store   *Store
	state   *projection.State
	now     time.Time
	batch   eventlog.Batch
	encoder projection.Encoder
}

func drive(t testing.TB, dir string, options Options) *driver {
	t.Helper()
	s, state, err := Open(dir, options)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	d := &driver{t: t, store: s, state: state, now: epoch}
	if state.Seq > 0 {
		d.now = state.Wall(state.Time)
	}
	return d
}

func (d *driver) emit(body projection.Body) {
	event := projection.Event{Seq: d.state.Seq + 1, Time: d.state.LogTime(d.now), Body: body}
	if err := d.state.Apply(event); err != nil {
		d.t.Fatal(err)
	}
	d.batch.Append(d.encoder.Encode(event))
}

func (d *driver) commit() {
	must(d.t, d.store.Commit(&d.batch))
	d.batch.Reset()
}

func payloadOf(id uint64, size int) []byte {
	payload := fmt.Appendf(nil, "payload %d", id)
	return append(payload, bytes.Repeat([]byte{'.'}, max(size-len(payload), 0))...)
}

func (d *driver) submit(size int) uint64 {
	id := d.state.LastID + 1
	key := fmt.Sprint("key-", id)
	d.emit(&projection.Submitted{
		ID: id, Key: key, KeyHash: projection.HashKey("ann", key), Payload: payloadOf(id, size),
		Class: projection.Class{Owner: "ann", Queue: "default", Kind: "test", Attempts: 1},
	})
	return id
}

func (d *driver) link(id uint64) projection.Link {
	job, _ := d.state.Job(id)
	return projection.Link{ID: id, Prev: job.LastSeq()}
}

func (d *driver) forget(id uint64) {
	d.emit(&projection.CancelRequested{Link: d.link(id), Phase: projection.Canceled})
	d.emit(&projection.Forgotten{Link: d.link(id)})
}

// churn commits jobs that come and go.
func (d *driver) churn(jobs, size int) {
	for range jobs {
		d.forget(d.submit(size))
	}
	d.commit()
}

func (d *driver) view() (*projection.State, error) { return d.state.Freeze(), nil }

func (d *driver) maintain() { must(d.t, d.store.pass(d.t.Context(), d.view, d.now)) }

// readPayloads reads and checks the payload of every job in state.
func readPayloads(h *History, state *projection.State) error {
	cursor := h.Cursor()
	for job := range state.Jobs() {
		event, err := cursor.Event(job.Seq)
		if err != nil {
			return err
		}
		if got := event.Body.(*projection.Submitted).Payload; !bytes.Equal(got, payloadOf(job.ID, int(job.Size))) {
			return fmt.Errorf("job %d has the payload %q", job.ID, got)
		}
	}
	return nil
}

func archive(t testing.TB, dir string) *Archive {
	t.Helper()
	a, err := OpenArchive(dir)
	must(t, err)
	return a
}

func sameState(t testing.TB, got, want *projection.State) {
	t.Helper()
	if got.Hash() != want.Hash() {
		t.Fatalf("the state after event %d, with %d jobs, is not that after event %d, with %d", got.Seq, got.Len(), want.Seq, want.Len())
	}
}
