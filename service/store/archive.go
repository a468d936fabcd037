package store

import (
	"cmp"
	"fmt"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
)

// An Archive reads a data directory and never writes to it. The service may be up
// or down. It shows the log as it was at OpenArchive or the last Refresh.
//
// The methods that return a state never return a nil one: on damage they return
// what could be folded, together with the error.
type Archive struct{ History }

// OpenArchive fails with eventlog.ErrNoLog if no service ever used dir.
func OpenArchive(dir string) (*Archive, error) {
	reader, err := eventlog.OpenReader(dir)
	if err != nil {
		return nil, err
	}
	return &Archive{History{reader: reader, outputs: &Outputs{dir: outputDirOf(dir)}}}, nil
}

// Refresh takes in what a live service has committed since.
func (a *Archive) Refresh() error { return a.reader.Refresh() }

// Close ends the use of the archive. It holds no descriptor between calls, so it cannot fail.
func (a *Archive) Close() error { return nil }

// Latest returns the state after the last event.
func (a *Archive) Latest() (*projection.State, error) {
	return a.stateAt(everySnapshot, func(*projection.State, projection.Event) bool { return true })
}

// StateAt returns the state after event seq.
func (a *Archive) StateAt(seq uint64) (*projection.State, error) {
	state, err := a.stateAt(
		func(s eventlog.Snapshot) bool { return s.Seq <= seq },
		func(_ *projection.State, next projection.Event) bool { return next.Seq <= seq })
	switch {
	case state.Seq == seq && seq > 0:
		return state, nil // any damage lies further on
	case err == nil && state.Seq < seq:
		err = fmt.Errorf("%w: event %d is after %d, the last", eventlog.ErrNotYet, seq, state.Seq)
	}
	return state, err
}

// StateAtTime returns the state when the wall clock showed t. If the clock was
// set back and showed t twice, it is either of those moments.
func (a *Archive) StateAtTime(t time.Time) (*projection.State, error) {
	return a.stateAt(
		func(s eventlog.Snapshot) bool { return !s.Time.After(t) },
		func(state *projection.State, next projection.Event) bool { return !wallTime(state, next).After(t) })
}

// wallTime is when the event after state happened.
func wallTime(state *projection.State, next projection.Event) time.Time {
	if step, ok := next.Body.(*projection.ClockStepped); ok {
		return time.Unix(0, int64(next.Time.Add(step.Skew)))
	}
	return state.Wall(next.Time)
}

func everySnapshot(eventlog.Snapshot) bool { return true }

func (a *Archive) stateAt(fits func(eventlog.Snapshot) bool, take func(*projection.State, projection.Event) bool) (*projection.State, error) {
	for {
		first := a.FirstSeq()
		state, err := a.base(fits, func(eventlog.Snapshot, error) {})
		if err == nil {
			err = a.Fold(state, func(next projection.Event) bool { return take(state, next) })
		}
		if err != nil {
			_ = a.Refresh() // a live service's retention may have overtaken us; if not, err stands
		}
		if err == nil || a.FirstSeq() == first {
			return cmp.Or(state, projection.New()), err
		}
	}
}
