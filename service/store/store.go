// Package store joins the event log to the state machine: it recovers the state,
// snapshots it, applies retention, and reads events and output back. Store is the
// service's side; Archive is the read-only side, for tools.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
)

// The defaults of Options.
const (
	DefaultSnapshotEvery  = 500_000
	DefaultKeepEvents     = 7 * 24 * time.Hour
	DefaultKeepEventBytes = 16 << 30
)

// Options adjust a Store. A zero field takes its default.
type Options struct {
	// Logger hears of recovery and maintenance. The zero value is silent.
	Logger zerolog.Logger
	// SegmentBytes is the size at which a segment ends: by default 4 MiB, or less
	// if KeepEventBytes is small.
	SegmentBytes int
	// SnapshotEvery is the fewest events between routine snapshots.
	SnapshotEvery int
	// KeepEvents is how long events are kept.
	KeepEvents time.Duration
	// KeepEventBytes bounds the segments. Packs, snapshots and output come on top.
	KeepEventBytes int64
}

func (o Options) withDefaults() (Options, error) {
	if o.SnapshotEvery < 0 || o.KeepEvents < 0 || o.KeepEventBytes < 0 {
		return o, errors.New("the snapshot interval and the bounds on events must not be negative")
	}
	const smallestSegment = 4 << 10
	o.SnapshotEvery = cmp.Or(o.SnapshotEvery, DefaultSnapshotEvery)
	o.KeepEvents = cmp.Or(o.KeepEvents, DefaultKeepEvents)
	o.KeepEventBytes = cmp.Or(o.KeepEventBytes, DefaultKeepEventBytes)
	o.SegmentBytes = cmp.Or(o.SegmentBytes, int(min(eventlog.DefaultSegmentBytes, max(o.KeepEventBytes/retentionSteps/2, smallestSegment))))
	return o, nil
}

// A Store is the one writer of a data directory.
type Store struct {
	History
	log     *eventlog.Log
	options Options

	// Commit wakes Maintain once either count reaches its due mark.
	tailEvents, tailBytes atomic.Int64 // since the newest snapshot
	dueEvents, dueBytes   atomic.Int64
	wake                  chan struct{}
	maintaining           sync.Mutex // held by Maintain

	mu        sync.Mutex
	snapshots []eventlog.Snapshot // those believed sound, oldest first; never changed in place
	first     projection.Event    // the oldest kept event, without its body
}

// Open locks dir, creating it if need be, and recovers the state after the last
// durable event. Damage to acknowledged data is eventlog.ErrDamaged, and then
// nothing was changed.
func Open(dir string, options Options) (*Store, *projection.State, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, nil, err
	}
	s := &Store{options: options, wake: make(chan struct{}, 1)}
	var state *projection.State
	s.log, err = eventlog.Open(dir, eventlog.Options{SegmentBytes: options.SegmentBytes}, func(reader *eventlog.Reader) (err error) {
		s.reader = reader
		state, err = s.replay()
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if torn := s.Torn(); torn != nil {
		options.Logger.Warn().Str("file", torn.File).Int64("offset", torn.Offset).Int64("bytes", torn.Bytes).
			Str("saved_as", torn.SavedAs).Msg("cut off a torn write that was never acknowledged")
	}
	if s.outputs, err = openOutputs(s.reader.Dir(), state.LastID, s.noteFailure); err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	return s, state, nil
}

func (s *Store) replay() (state *projection.State, err error) {
	if s.snapshots, err = s.Snapshots(); err != nil {
		return nil, err
	}
	if state, err = s.base(everySnapshot, s.distrust); err != nil {
		return nil, err
	}
	tailBytes, err := s.reader.BytesAfter(state.Seq)
	if err != nil {
		return nil, err
	}
	s.tailEvents.Store(int64(s.LastSeq() - state.Seq))
	s.tailBytes.Store(tailBytes)
	s.dueEvents.Store(math.MaxInt64)
	s.dueBytes.Store(math.MaxInt64)
	return state, s.Fold(state, nil)
}

// Commit makes the batch's events durable, whole or not at all. After a disk error
// the outcome is unknown, and every later commit fails too.
func (s *Store) Commit(batch *eventlog.Batch) error {
	if err := s.log.Commit(batch); err != nil {
		return err
	}
	s.tailEvents.Add(int64(batch.Len()))
	s.tailBytes.Add(int64(batch.Size()))
	if s.snapshotDue() {
		signal(s.wake)
	}
	return nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// noteFailure fails the store if err says that the disk is broken, not just full.
func (s *Store) noteFailure(err error) error {
	if errors.Is(err, unix.EIO) || errors.Is(err, unix.EROFS) {
		return s.log.Fail(err)
	}
	return err
}

// Failed delivers, once, the first failure of the disk, whoever met it.
func (s *Store) Failed() <-chan error { return s.log.Failed() }

// Torn is the unfinished write that recovery cut off, or nil.
func (s *Store) Torn() *eventlog.Torn { return s.log.Torn() }

// Close seals the log and releases the lock. Maintain's context must be canceled
// first; Close waits for it to return.
func (s *Store) Close() error {
	s.maintaining.Lock()
	defer s.maintaining.Unlock()
	return s.log.Close()
}

// Stats describes what the directory holds, apart from output.
type Stats struct {
	// LogBytes counts the segments alone.
	LogBytes, SnapshotBytes, PackBytes int64
	Segments, Snapshots, Packs         int
	// FirstSeq is the oldest kept event and FirstTime its log time, which is 0 if
	// there is no event.
	FirstSeq, LastSeq uint64
	FirstTime         projection.Time
	// FreeBytes is what FreeBytes returns, or -1 if that fails.
	FreeBytes int64
}

// Stats is cheap, and safe beside commits.
func (s *Store) Stats() Stats {
	log := s.log.Stats()
	stats := Stats{
		LogBytes: log.SegmentBytes, PackBytes: log.PackBytes, Segments: log.Segments, Packs: log.Packs,
		FirstSeq: log.FirstSeq, LastSeq: log.LastSeq, FirstTime: s.timeOfFirst(log.FirstSeq),
	}
	for _, snapshot := range s.soundSnapshots() {
		stats.Snapshots++
		stats.SnapshotBytes += snapshot.Bytes
	}
	var err error
	if stats.FreeBytes, err = s.FreeBytes(); err != nil {
		stats.FreeBytes = -1
	}
	return stats
}

// FreeBytes is the room that an ordinary user has left on the directory's file system.
func (s *Store) FreeBytes() (int64, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(s.reader.Dir(), &fs); err != nil {
		return 0, fmt.Errorf("statfs %s: %w", s.reader.Dir(), err)
	}
	return int64(fs.Bavail) * fs.Bsize, nil
}

func (s *Store) timeOfFirst(seq uint64) projection.Time {
	s.mu.Lock()
	first := s.first
	s.mu.Unlock()
	if first.Seq == seq {
		return first.Time
	}
	first = projection.Event{}
	_ = s.Events(seq, func(event projection.Event) error { // an unreadable event has no time to show
		first = projection.Event{Seq: event.Seq, Time: event.Time}
		return errEnough
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.first = first
	return first.Time
}
