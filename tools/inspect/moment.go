package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/store"
)

// A Moment is a place in a log: just after an event, or a time on the wall clock.
// The zero Moment is the far end: the beginning of a Window, and otherwise the latest event.
type Moment struct {
	Seq  uint64
	Time time.Time
	// Start is the earliest moment that is kept.
	Start bool
}

// ParseMoment reads an event's number, "start", "end", or a time as people type it.
func ParseMoment(text string, now time.Time) (Moment, error) {
	switch text = strings.TrimSpace(text); strings.ToLower(text) {
	case "start", "0":
		return Moment{Start: true}, nil
	case "end", "now", "latest":
		return Moment{}, nil
	}
	if seq, err := strconv.ParseUint(text, 10, 64); err == nil {
		return Moment{Seq: seq}, nil
	}
	moment, err := human.ParseMoment(text, now, human.Past)
	return Moment{Time: moment.Instant(now, human.Past)}, err
}

// State folds the log up to the moment. On damage it returns what it reached, with the error.
func (m Moment) State(archive *store.Archive) (*projection.State, error) {
	switch {
	case m.Start:
		return earliest(archive)
	case m.Seq != 0:
		return archive.StateAt(m.Seq)
	case !m.Time.IsZero():
		return archive.StateAtTime(m.Time)
	}
	return archive.Latest()
}

// earliest returns the state at which history begins, passing over snapshots that cannot be read.
func earliest(archive *store.Archive) (*projection.State, error) {
	for archive.FirstSeq() > 1 {
		first := archive.FirstSeq()
		snapshots, err := archive.Snapshots()
		if err != nil {
			return projection.New(), err
		}
		for _, snapshot := range snapshots {
			state, err := archive.LoadSnapshot(snapshot)
			if !errors.Is(err, eventlog.ErrDamaged) && !errors.Is(err, fs.ErrNotExist) {
				return cmp.Or(state, projection.New()), err
			}
		}
		if _ = archive.Refresh(); archive.FirstSeq() == first { // or else a live service's retention overtook us
			return projection.New(), &eventlog.DamageError{
				File: archive.Log().SnapshotDir(), Cause: fmt.Sprintf("the log begins at event %d, and no sound snapshot holds what came before", first),
			}
		}
	}
	return projection.New(), nil
}

// Beginning says where history begins, if retention has dropped any.
func Beginning(archive *store.Archive) (sentence string, trimmed bool) {
	snapshots, _ := archive.Snapshots() // whoever folds them meets the error
	if archive.FirstSeq() == 1 || len(snapshots) == 0 {
		return "", false
	}
	return fmt.Sprintf("history begins at event %d, and the earliest moment that can be replayed is event %d, at %s",
		archive.FirstSeq(), snapshots[0].Seq, clock(snapshots[0].Time)), true
}

// A Window is a stretch of the log, with both of its ends.
type Window struct{ Since, Until Moment }

// opening returns the state just before the window, or the earliest that is kept.
func (w Window) opening(archive *store.Archive) (*projection.State, error) {
	before := Moment{Start: true}
	if w.Since.Seq > 1 {
		before = Moment{Seq: min(w.Since.Seq-1, archive.LastSeq())}
	} else if !w.Since.Time.IsZero() {
		before = Moment{Time: w.Since.Time.Add(-time.Nanosecond)}
	}
	state, err := before.State(archive)
	if errors.Is(err, eventlog.ErrGone) {
		return earliest(archive)
	}
	return state, err
}

func (w Window) begunBy(seq uint64, wall time.Time) bool {
	return seq >= w.Since.Seq && !wall.Before(w.Since.Time)
}

func (w Window) overBy(seq uint64, wall time.Time) bool {
	return w.Until.Start || w.Until.Seq != 0 && seq > w.Until.Seq || !w.Until.Time.IsZero() && wall.After(w.Until.Time)
}

// Progress hears how far a step of long work has come. It is called often, and must be cheap.
type Progress func(step string, done, all uint64)

// Quiet is the Progress that shows nothing.
func Quiet(string, uint64, uint64) {}

// A pacer reports progress through a log now and then, and notices when its context ends.
type pacer struct {
	ctx         context.Context
	progress    Progress
	step        string
	first, last uint64
}

func (p *pacer) at(seq uint64) error {
	const every = 1 << 12
	if seq%every != 0 {
		return nil
	}
	p.progress(p.step, seq-min(p.first, seq), max(p.last, seq)-min(p.first, seq))
	return p.ctx.Err()
}

// sweep folds the rest of the window into state. It shows each event to visit before it is applied.
func (w Window) sweep(ctx context.Context, archive *store.Archive, state *projection.State, progress Progress, visit func(projection.Event) error) error {
	pace := pacer{ctx, progress, "reading events", state.Seq, archive.LastSeq()}
	var stop error
	err := archive.Fold(state, func(event projection.Event) bool {
		if w.overBy(event.Seq, state.Wall(event.Time)) {
			return false
		}
		if stop = pace.at(event.Seq); stop == nil {
			stop = visit(event)
		}
		return stop == nil
	})
	return cmp.Or(stop, err)
}
