package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/projection/codec"
)

// History is the reading that a Store and an Archive have in common.
type History struct {
	reader  *eventlog.Reader
	outputs *Outputs
}

// Log gives the undecoded log, for checking and salvage.
func (h *History) Log() *eventlog.Reader { return h.reader }

// Outputs gives the jobs' output files.
func (h *History) Outputs() *Outputs { return h.outputs }

// FirstSeq is the oldest event that Events can reach.
func (h *History) FirstSeq() uint64 { return h.reader.FirstSeq() }

// LastSeq is the newest durable event, or 0.
func (h *History) LastSeq() uint64 { return h.reader.LastSeq() }

// Snapshots lists the kept snapshots, oldest first.
func (h *History) Snapshots() ([]eventlog.Snapshot, error) { return h.reader.Snapshots() }

// Events visits the durable events from a sequence number on. An event is valid
// only during its call. An error from visit ends the scan and is returned.
func (h *History) Events(from uint64, visit func(projection.Event) error) error {
	var decoder projection.Decoder
	return h.reader.Scan(from, func(seq uint64, data []byte) error {
		event, err := decoder.Decode(seq, data)
		if err != nil {
			return blame(h.reader, seq, err)
		}
		return visit(event)
	})
}

func blame(reader *eventlog.Reader, seq uint64, cause error) error {
	if errors.Is(cause, codec.ErrUnknownField) {
		return fmt.Errorf("%w: %w; use a newer stint", eventlog.ErrNewerFormat, cause)
	}
	return reader.Blame(seq, cause)
}

var errEnough = errors.New("enough events")

// Fold applies the events that follow state, as long as take accepts the next
// one; a nil take accepts all. After an error, state holds what came before it.
func (h *History) Fold(state *projection.State, take func(projection.Event) bool) error {
	err := h.Events(state.Seq+1, func(event projection.Event) error {
		if take != nil && !take(event) {
			return errEnough
		}
		if err := state.Apply(event); err != nil {
			return blame(h.reader, event.Seq, err)
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// LoadSnapshot reads the state that a snapshot holds.
func (h *History) LoadSnapshot(snapshot eventlog.Snapshot) (state *projection.State, err error) {
	err = h.reader.ReadSnapshot(snapshot.Seq, func(r io.Reader) (err error) {
		if state, err = projection.ReadSnapshot(r); err == nil && state.Seq != snapshot.Seq {
			err = fmt.Errorf("the snapshot holds the state after event %d", state.Seq)
		}
		if err != nil {
			return &eventlog.DamageError{File: snapshot.File, Cause: err.Error()}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return state, nil
}

// base returns the latest state to fold from: that of the newest sound snapshot
// that fits, or the empty one if the log reaches back to it. It tells skip of
// each damaged snapshot that it passes over.
func (h *History) base(fits func(eventlog.Snapshot) bool, skip func(eventlog.Snapshot, error)) (*projection.State, error) {
	snapshots, err := h.Snapshots()
	if err != nil {
		return nil, err
	}
	var damage error
	for _, snapshot := range slices.Backward(snapshots) {
		if !fits(snapshot) {
			continue
		}
		switch state, err := h.LoadSnapshot(snapshot); {
		case errors.Is(err, eventlog.ErrDamaged):
			damage = err
			skip(snapshot, err)
		case !errors.Is(err, fs.ErrNotExist): // a live service thins its snapshots
			return state, err
		}
	}
	switch first := h.FirstSeq(); {
	case first == 1:
		return projection.New(), nil
	case damage != nil:
		return nil, damage
	case len(snapshots) == 0:
		return nil, &eventlog.DamageError{
			File:  h.reader.SnapshotDir(),
			Cause: fmt.Sprintf("the log begins at event %d, and no snapshot holds what came before", first),
		}
	}
	return nil, fmt.Errorf("%w: the earliest state that is kept is that after event %d, of %s",
		eventlog.ErrGone, snapshots[0].Seq, snapshots[0].Time.UTC().Format("2006-01-02 15:04:05 MST"))
}

// A Cursor reads single events, from segments or packs. It serves one goroutine,
// holds no descriptor, and is cheap to keep in a sync.Pool.
type Cursor struct {
	reader  *eventlog.Reader
	raw     *eventlog.Cursor
	decoder projection.Decoder
}

// Cursor returns a new cursor.
func (h *History) Cursor() *Cursor { return &Cursor{reader: h.reader, raw: h.reader.Cursor()} }

// Event returns a durable event, valid until the cursor's next call. The error is
// eventlog.ErrGone if retention has dropped it.
func (c *Cursor) Event(seq uint64) (projection.Event, error) {
	data, err := c.raw.Event(seq)
	if err != nil {
		return projection.Event{}, err
	}
	event, err := c.decoder.Decode(seq, data)
	if err != nil {
		return event, blame(c.reader, seq, err)
	}
	return event, nil
}
