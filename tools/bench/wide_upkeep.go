package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stint/stint/eventlog/disk"
)

// submitUntil has 64 connections submit one job at a time, from when begin returns until done
// says so, and records the 99th percentile.
func (t *wideTrial) submitUntil(what string, begin func() error, done func() (bool, error)) error {
	var over atomic.Bool
	steps := make([]step, 64)
	t.jobs.allow(mostJobs)
	for i := range steps {
		c, err := t.server.connect(t.ctx)
		if err != nil {
			return err
		}
		defer c.close()
		submit, begun := submitting(1)(c, t.jobs), false
		steps[i] = func(ctx context.Context) (int, error) {
			if begun && over.Load() {
				return 0, nil
			}
			begun = true
			return submit(ctx)
		}
	}
	if err := begin(); err != nil {
		return err
	}
	var watcher errgroup.Group
	watcher.Go(func() error {
		defer over.Store(true)
		return until(t.ctx, done)
	})
	r, err := timeSteps(t.ctx, t.server, 0, steps, nil)
	if err = errors.Join(err, watcher.Wait()); err == nil {
		t.record(what, reading{unit: seconds, value: r.p99})
	}
	return t.server.explain(err)
}

// duringSnapshot tells a snapshot by its unfinished file.
func duringSnapshot(t *wideTrial) error {
	writing := func() bool {
		drafts, _ := filepath.Glob(filepath.Join(t.server.data(), "snapshots", "*"+disk.DraftSuffix)) // the pattern is sound
		return len(drafts) > 0
	}
	written := func() (bool, error) { return !writing(), nil }
	if err := t.drive("", t.size, filling); err != nil {
		return err
	}
	c, err := t.server.connect(t.ctx)
	if err != nil {
		return err
	}
	defer c.close()
	provoke := func() error {
		if err := until(t.ctx, written); err != nil {
			return err
		}
		for submit := submitting(100)(c, t.jobs); !writing(); {
			if n, err := submit(t.ctx); err != nil || n == 0 {
				return errors.Join(err, errors.New("no snapshot was seen to begin"))
			}
		}
		return nil
	}
	if err := t.submitUntil("a submit at p99, during a snapshot", provoke, written); err != nil {
		return err
	}
	// The next snapshot is now as far off as it can be.
	calm := time.Now().Add(t.loadTime() / 2)
	err = t.submitUntil("a submit at p99, just after it", func() error { return nil }, func() (bool, error) { return time.Now().After(calm), nil })
	if err != nil {
		return err
	}
	return audit(t.ctx, t.server, t.jobs)
}

// duringRetention starts the service again with bounds that all its finished jobs and half its log have passed.
func duringRetention(t *wideTrial) error {
	if err := t.drive("", t.size, filling); err != nil {
		return err
	}
	if err := t.drainAll("", emptying); err != nil {
		return err
	}
	status, err := t.server.admin.Status(t.ctx)
	if err != nil {
		return err
	}
	t.server.stop()
	t.server.args = append(t.server.args, "--keep-for=1ms", "--keep-keys=1ms", fmt.Sprintf("--keep-event-bytes=%d", status.LogBytes/2))
	if err := t.server.start(t.ctx); err != nil {
		return err
	}
	err = t.submitUntil("a submit at p99, while jobs and events are dropped", func() error { return nil }, func() (bool, error) {
		status, err := t.server.admin.Status(t.ctx)
		return status.Jobs.Succeeded == 0 && status.FirstSeq > 1, err
	})
	if err != nil {
		return err
	}
	got, err := t.server.tally(t.ctx)
	got.finished += t.size // the forgotten
	return errors.Join(err, t.jobs.agrees(got))
}
