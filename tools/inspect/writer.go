package inspect

import (
	"cmp"
	"context"
	"errors"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
)

// commitBytes is how much a writer gathers before it commits.
const commitBytes = 1 << 20

// A writer adds events to a log that no service has open. Each passes through Apply
// first, so the log stays legal. Without a log it only folds. It keeps its first error.
type writer struct {
	state *projection.State
	log   *eventlog.Log
	// now is the time of the next event.
	now projection.Time

	batch   eventlog.Batch
	encoder projection.Encoder
	err     error
}

// try adds an event, or returns why the state refuses it.
func (w *writer) try(body projection.Body) error {
	event := projection.Event{Seq: w.state.Seq + 1, Time: max(w.now, w.state.Time), Body: body}
	if err := w.state.Apply(event); err != nil {
		return err
	}
	w.write(event)
	return nil
}

// emit adds an event that must be legal.
func (w *writer) emit(body projection.Body) {
	err := w.try(body)
	w.err = cmp.Or(w.err, err)
}

// write adds an event that the state already covers.
func (w *writer) write(event projection.Event) {
	if w.log == nil {
		return
	}
	if w.batch.Append(w.encoder.Encode(event)); w.batch.Size() >= commitBytes {
		w.flush()
	}
}

func (w *writer) flush() {
	if w.err == nil {
		w.err = w.log.Commit(&w.batch)
	}
	w.batch.Reset()
}

func (w *writer) snapshot(ctx context.Context) {
	if w.log == nil || w.state.Seq == 0 {
		return
	}
	if w.flush(); w.err == nil {
		_, w.err = w.log.WriteSnapshot(ctx, w.state.Seq, w.state.Wall(w.state.Time), w.state.WriteSnapshot)
	}
}

func (w *writer) close() error {
	if w.log == nil {
		return w.err
	}
	w.flush()
	return errors.Join(w.err, w.log.Close())
}
