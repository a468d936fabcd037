package store

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/eventlog/disk"
	"github.com/stint/stint/projection"
)

// sweepPause lets forgotten jobs gather, so that a bucket is listed once for many.
const sweepPause = 100 * time.Millisecond

// openOutputs makes the output directory ready. Files of ids that were never given
// out, as in a copy of a live directory, go now, or a new job would inherit them.
func openOutputs(dir string, lastID uint64, fail func(error) error) (*Outputs, error) {
	o := &Outputs{
		dir: outputDirOf(dir), fail: fail,
		buckets: map[uint64]bool{}, doomed: map[uint64][]uint64{}, wake: make(chan struct{}, 1),
	}
	if err := disk.MakeDir(o.dir); err != nil {
		return nil, err
	}
	names, err := disk.Names(o.dir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		bucket, err := strconv.ParseUint(name, 10, 64)
		if err != nil {
			continue
		}
		if o.buckets[bucket] = true; bucket < lastID/jobsPerBucket {
			continue
		}
		if err := o.remove(bucket, func(id uint64) bool { return id > lastID }); err != nil {
			return nil, err
		}
		if o.buckets[bucket] {
			if err := disk.Sync(o.bucketPath(bucket)); err != nil {
				return nil, err
			}
		}
	}
	return o, disk.Sync(o.dir)
}

// Forgot has Maintain delete the output of jobs whose forgetting is durable. It
// does no I/O, and keeps nothing of ids.
func (s *Store) Forgot(ids []uint64) {
	o := s.outputs
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, id := range ids {
		if bucket := id / jobsPerBucket; o.buckets[bucket] {
			o.doomed[bucket] = append(o.doomed[bucket], id)
		}
	}
	if len(o.doomed) > 0 {
		signal(o.wake)
	}
}

// sweep deletes the output of forgotten jobs. It syncs nothing: what a crash
// leaves or brings back is an orphan at the next start.
func (s *Store) sweep(ctx context.Context, view func() (*projection.State, error)) {
	const trouble = "could not delete the output of forgotten jobs"
	s.complain(ctx, s.outputs.removeOrphans(ctx, view), trouble)
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.outputs.wake:
		}
		s.complain(ctx, s.outputs.removeDoomed(ctx), trouble)
		pause(ctx, sweepPause)
	}
}

func (o *Outputs) removeOrphans(ctx context.Context, view func() (*projection.State, error)) error {
	state, err := view()
	if err != nil {
		return err
	}
	o.mu.Lock()
	buckets := slices.Collect(maps.Keys(o.buckets))
	o.mu.Unlock()
	for _, bucket := range buckets {
		if ctx.Err() != nil {
			break
		}
		err = errors.Join(err, o.remove(bucket, func(id uint64) bool {
			_, retained := state.Job(id)
			return !retained && id <= state.LastID
		}))
	}
	return err
}

func (o *Outputs) removeDoomed(ctx context.Context) (err error) {
	o.mu.Lock()
	doomed := o.doomed
	o.doomed = map[uint64][]uint64{}
	o.mu.Unlock()
	for bucket, ids := range doomed {
		if ctx.Err() != nil {
			break
		}
		slices.Sort(ids)
		err = errors.Join(err, o.remove(bucket, func(id uint64) bool {
			_, found := slices.BinarySearch(ids, id)
			return found
		}))
	}
	return err
}

// remove unlinks the chosen jobs' files in a bucket, and the bucket if that empties it.
func (o *Outputs) remove(bucket uint64, chosen func(id uint64) bool) error {
	dir := o.bucketPath(bucket)
	names, err := disk.Names(dir)
	if err != nil {
		return err
	}
	left := len(names)
	for _, name := range names {
		digits, _, _ := strings.Cut(name, ".")
		id, err := strconv.ParseUint(digits, 10, 64)
		if ours := strings.HasSuffix(name, ".stdout") || strings.HasSuffix(name, ".stderr"); err != nil || !ours || !chosen(id) {
			continue
		}
		if err := disk.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
		left--
		crashpoint.Hit("output.after-unlink")
	}
	if left > 0 {
		return nil
	}
	o.layout.Lock()
	defer o.layout.Unlock()
	if err := disk.Remove(dir); errors.Is(err, unix.ENOTEMPTY) {
		return nil // a running job has just begun to print
	} else if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.buckets, bucket)
	return nil
}
