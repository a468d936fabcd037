package store

import (
	"time"

	"github.com/stint/stint/eventlog"
)

const (
	// retentionSteps is how finely history is dropped: about this many snapshots
	// span the time or the bytes that are kept.
	retentionSteps = 8
	// restartBytes is as much log as a restart should have to read, however few the events.
	restartBytes = 128 << 20
	// Old snapshots are kept this many routine intervals, or this many bytes of log,
	// apart. With the defaults that is a million events, or more once the state outweighs them.
	keptIntervals = 2
	keptGapBytes  = 1 << 30
	// recentSnapshots are always kept, so that damage to the newest costs little.
	recentSnapshots = 2
)

// eventsPerSnapshot grows with the state, so that snapshots cost each event the same.
func (o Options) eventsPerSnapshot(jobs int) int64 { return int64(max(o.SnapshotEvery, jobs/4)) }

func (o Options) bytesPerSnapshot(lastSnapshotBytes int64) int64 {
	return min(max(restartBytes, 2*lastSnapshotBytes), o.stepBytes())
}

func (o Options) stepBytes() int64 {
	return max(o.KeepEventBytes/retentionSteps, int64(o.SegmentBytes))
}

// A mark is a snapshot, or the empty state, and the bytes of log that follow it.
type mark struct {
	eventlog.Snapshot
	logAfter int64
}

// newBase returns the mark at which history should begin instead of start, or -1.
// It leaves a step of room under the byte bound for what comes before the next pass.
func (o Options) newBase(start mark, marks []mark, now time.Time) int {
	base, kept := -1, start.logAfter
	for i, m := range marks {
		if kept > o.KeepEventBytes-o.stepBytes() || !m.Time.IsZero() && now.Sub(m.Time) >= o.KeepEvents {
			base, kept = i, m.logAfter
		}
	}
	return base
}

// thin chooses the snapshots to keep. An old one stays if it is far enough from the
// one before, and no larger than the log between them: so together they never
// outweigh the log.
func (o Options) thin(start mark, marks []mark) []eventlog.Snapshot {
	var kept []eventlog.Snapshot
	if start.Seq > 0 {
		kept = append(kept, start.Snapshot)
	}
	last := start
	for i, m := range marks {
		between := last.logAfter - m.logAfter
		far := m.Seq-last.Seq >= keptIntervals*uint64(o.SnapshotEvery) || between >= min(keptGapBytes, o.stepBytes())
		// Retention by age needs its steps whatever they weigh; there are few.
		aged := between > 0 && m.Time.Sub(last.Time) >= o.KeepEvents/retentionSteps
		if far && between >= m.Bytes || aged {
			last = m
		} else if i < len(marks)-recentSnapshots {
			continue
		}
		kept = append(kept, m.Snapshot)
	}
	return kept
}
