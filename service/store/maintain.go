package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
)

// retryPause follows a failed pass, so that a full disk is not filled again at once.
const retryPause = 10 * time.Second

// Maintain snapshots the state, applies retention to events and deletes the output
// of forgotten jobs, until ctx ends. view returns a frozen state that is durable.
// Trouble is logged and tried again; a broken disk is reported through Failed.
func (s *Store) Maintain(ctx context.Context, view func() (*projection.State, error)) {
	s.maintaining.Lock()
	defer s.maintaining.Unlock()
	if ctx.Err() != nil {
		return
	}
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	sweeper.Go(func() { s.sweep(ctx, view) })

	// Events grow old without any commit, so the clock wakes us too, but rarely.
	aging := time.NewTicker(min(max(s.options.KeepEvents/retentionSteps, 10*time.Millisecond), time.Hour))
	defer aging.Stop()
	for s.log.Err() == nil {
		if err := s.pass(ctx, view, time.Now()); err != nil {
			s.complain(ctx, err, "could not snapshot or drop old events")
			if pause(ctx, retryPause) {
				continue
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-aging.C:
		}
	}
}

func (s *Store) complain(ctx context.Context, err error, what string) {
	if err = s.noteFailure(err); err != nil && ctx.Err() == nil {
		s.options.Logger.Error().Err(err).Msg(what)
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// pass does whatever is due. Retention runs even if the snapshot failed, since it frees room.
func (s *Store) pass(ctx context.Context, view func() (*projection.State, error), now time.Time) error {
	return errors.Join(s.snapshotIfDue(ctx, view, now), s.retain(ctx, now))
}

func (s *Store) snapshotDue() bool {
	return s.tailEvents.Load() >= s.dueEvents.Load() || s.tailBytes.Load() >= s.dueBytes.Load()
}

func (s *Store) snapshotIfDue(ctx context.Context, view func() (*projection.State, error), now time.Time) error {
	events, bytes := s.tailEvents.Load(), s.tailBytes.Load()
	state, err := view()
	if err != nil {
		return err
	}
	var newest eventlog.Snapshot
	if snapshots := s.soundSnapshots(); len(snapshots) > 0 {
		newest = snapshots[len(snapshots)-1]
	}
	s.dueEvents.Store(s.options.eventsPerSnapshot(state.Len()))
	s.dueBytes.Store(s.options.bytesPerSnapshot(newest.Bytes))
	if state.Seq <= newest.Seq {
		return nil
	}
	if !s.snapshotDue() {
		if stale, err := s.stale(newest, state, now); err != nil || !stale {
			return err
		}
	}
	began := time.Now()
	snapshot, err := s.log.WriteSnapshot(ctx, state.Seq, state.Wall(state.Time), state.WriteSnapshot)
	if err != nil {
		return err
	}
	s.tailEvents.Add(-events)
	s.tailBytes.Add(-bytes)
	s.setSnapshots(append(slices.Clip(s.soundSnapshots()), snapshot))
	s.options.Logger.Debug().Uint64("seq", snapshot.Seq).Int64("bytes", snapshot.Bytes).Dur("took", time.Since(began)).Msg("wrote a snapshot")
	return nil
}

// stale reports whether retention by age needs a new snapshot: the newest is a
// step old, and a new one would one day let more segments go.
func (s *Store) stale(newest eventlog.Snapshot, state *projection.State, now time.Time) (bool, error) {
	before, err := s.log.TrimPoint(newest.Seq)
	after, afterErr := s.log.TrimPoint(state.Seq)
	if err = cmp.Or(err, afterErr); err != nil || before == after {
		return false, err
	}
	if newest.Seq == 0 {
		newest.Time = state.Wall(s.timeOfFirst(s.FirstSeq()))
	}
	return now.Sub(newest.Time) >= s.options.KeepEvents/retentionSteps, nil
}

// retain unlinks the segments that retention no longer covers, and thins the snapshots.
func (s *Store) retain(ctx context.Context, now time.Time) error {
	snapshots := s.soundSnapshots()
	if len(snapshots) == 0 {
		return nil
	}
	marks := make([]mark, len(snapshots))
	for i, snapshot := range snapshots {
		after, err := s.log.BytesAfter(snapshot.Seq)
		if err != nil {
			return err
		}
		marks[i] = mark{snapshot, after}
	}
	var start mark // of history, while that is the empty state
	if start.logAfter = s.log.Stats().SegmentBytes; s.FirstSeq() > 1 {
		start, marks = marks[0], marks[1:]
	}
	var trimErr error
	if base := s.options.newBase(start, marks, now); base >= 0 {
		if trimErr = s.trim(ctx, marks[base].Snapshot); trimErr == nil && s.FirstSeq() > 1 {
			start, marks = marks[base], marks[base+1:]
		}
	}
	if len(s.soundSnapshots()) < len(snapshots) {
		return trimErr // one was just found damaged, so plan afresh without it
	}
	// Thin even if the trim failed, or damage in an old segment would let snapshots pile up.
	kept := s.options.thin(start, marks)
	s.setSnapshots(kept)
	return errors.Join(trimErr, s.log.KeepSnapshots(func(seq uint64) bool { return hasSnapshot(kept, seq) }))
}

// trim makes base the beginning of history.
func (s *Store) trim(ctx context.Context, base eventlog.Snapshot) error {
	if first, err := s.log.TrimPoint(base.Seq); err != nil || first == s.FirstSeq() && first == 1 {
		return err
	}
	// Loading it also proves it sound, before anything older is given up.
	state, err := s.LoadSnapshot(base)
	if errors.Is(err, eventlog.ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		s.distrust(base, err)
	}
	if err != nil {
		return err
	}
	if err := s.log.Trim(ctx, base.Seq, state.NeededEvents()); err != nil {
		return err
	}
	s.options.Logger.Debug().Uint64("first_seq", s.FirstSeq()).Msg("dropped old events")
	return nil
}

func hasSnapshot(snapshots []eventlog.Snapshot, seq uint64) bool {
	return slices.ContainsFunc(snapshots, func(s eventlog.Snapshot) bool { return s.Seq == seq })
}

// distrust takes a snapshot out of use. The next thinning unlinks it.
func (s *Store) distrust(snapshot eventlog.Snapshot, damage error) {
	s.options.Logger.Warn().Err(damage).Str("file", snapshot.File).Msg("passing over a damaged snapshot")
	s.setSnapshots(slices.DeleteFunc(slices.Clone(s.soundSnapshots()), func(other eventlog.Snapshot) bool { return other.Seq == snapshot.Seq }))
}

func (s *Store) soundSnapshots() []eventlog.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshots
}

func (s *Store) setSnapshots(snapshots []eventlog.Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.snapshots = snapshots
}
