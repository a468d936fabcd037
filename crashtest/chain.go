package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/stint/stint/crashtest/faultfs"
	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/crashtest/proc"
	"github.com/stint/stint/crashtest/record"
	"github.com/stint/stint/crashtest/workload"
)

const (
	// patience bounds what must happen, and is long enough for a very busy machine.
	patience = time.Minute
	keepKeys = 100 * time.Millisecond
)

// smallSettings bring a roll every few commits, and snapshots, packs and forgetting many times a second.
var smallSettings = []string{
	"--lease=" + workload.Lease.String(), "--drain=10ms", "--segment-bytes=8KiB", "--keep-event-bytes=64KiB", "--snapshot-every=100",
	"--keep-for=200ms", "--keep-keys=" + keepKeys.String(), "--keep-library-keys=200ms",
}

// setup is how a chain differs from the plain one.
type setup struct {
	commands bool
	// disk, if set, holds the data directory.
	disk  *faultfs.Disk
	flags []string
}

// A chain is many runs of the service on one data directory, under one workload and one oracle.
type chain struct {
	*lab
	setup
	ctx     context.Context
	service proc.Service
	load    *workload.Workload
	oracle  *oracle.Oracle
	// clockOff is how many seconds the service's wall clock has been stepped by.
	clockOff int
	// unjudged are the runs since the last audit.
	unjudged []life
}

// A life is one run of the service.
type life struct {
	row     string // of the table
	commits []record.Commit
	heard   oracle.History
}

// chain runs an experiment's body, and then sees every job to its end.
func (lab *lab) chain(ctx context.Context, s setup, body func(*chain) error) error {
	c := &chain{
		lab: lab, setup: s, ctx: ctx, oracle: oracle.New(oracle.Options{Complete: true, NoOverlap: true, KeepKeys: keepKeys}),
		service: proc.Service{Binary: lab.binary, Home: lab.dir, Dir: filepath.Join(lab.dir, "disk", "data")},
	}
	slots := "--slots=0"
	if s.commands {
		slots = "--slots=2"
	}
	c.service.Flags = append(append([]string{slots}, smallSettings...), s.flags...)
	err := os.MkdirAll(c.mountPoint(), 0o700)
	if err != nil {
		return err
	}
	c.load, err = workload.New(workload.Options{Socket: c.service.Socket(), Home: lab.dir, Seed: lab.random.Uint64(), Commands: s.commands})
	if err != nil {
		return err
	}
	defer c.killRunners()
	defer c.load.Close()
	if err = body(c); err == nil {
		err = c.finish()
	}
	if err != nil && c.disk != nil { // the evidence is in memory
		err = errors.Join(err, c.disk.Export(filepath.Join(lab.dir, "at-failure")))
	}
	return err
}

func (c *chain) mountPoint() string { return filepath.Dir(c.service.Dir) }

func (c *chain) killRunners() {
	if c.commands {
		c.service.KillRunners()
	}
}

// ending is how a run of the service ended.
type ending struct {
	code        int
	diedAtPoint bool
}

// run starts the service, has steer see to its end, and records what it did and said.
func (c *chain) run(row, crashAt string, clockStep int, steer func(ctx context.Context, p *proc.Process) error) (end ending, err error) {
	if c.disk != nil {
		unmount, mountErr := c.disk.Mount(c.mountPoint())
		if mountErr != nil {
			return end, mountErr
		}
		defer func() { err = errors.Join(err, unmount()) }()
	}
	tracePath := filepath.Join(c.dir, "trace")
	c.service.Env = []string{
		"STINT_CRASH=" + crashAt, "STINT_CRASH_TRACE=" + tracePath, "TMPDIR=" + c.dir,
		fmt.Sprintf("STINT_CRASH_CLOCK=%d %d", c.clockOff, c.clockOff+clockStep),
	}
	c.service.Env, c.clockOff = append(c.service.Env, c.env...), c.clockOff+clockStep
	p, err := c.service.Start()
	if err != nil {
		return end, err
	}
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	steerErr := steer(ctx, p)
	end.code = p.Kill()

	heard, ignored, wireErr := c.load.Shut()
	trace, traceErr := record.TakeTrace(tracePath)
	c.unjudged, end.diedAtPoint = append(c.unjudged, life{row, trace.Commits, heard}), trace.DiedAtPoint
	if end.code == proc.Killed {
		c.tally.add(func(t *tally) { t.kills++ })
	} else if ignored != nil {
		wireErr = c.misbehaved("it exited with code %d, and left a %T waiting with no answer", end.code, ignored)
	}
	return end, errors.Join(steerErr, wireErr, traceErr)
}

// misbehaved is a violation that shows in the process rather than in the history.
func (c *chain) misbehaved(format string, args ...any) error {
	return &oracle.Violation{Rule: "the service misbehaved", Detail: fmt.Sprintf(format, args...) + "\n" + c.service.LastWords()}
}

// serve is a run with no crash: it lets the workload in, calls use, and stops the service in order.
func (c *chain) serve(use func(context.Context) error) error {
	_, err := c.run("", "", 0, func(ctx context.Context, p *proc.Process) error {
		if err := p.Ready(ctx); err != nil {
			return c.misbehaved("%v", err)
		}
		c.load.Open("")
		if err := use(ctx); err != nil {
			return err
		}
		c.killRunners() // while the service is there to clear up after them
		if code := p.Stop(ctx); code != 0 {
			return c.misbehaved("it stopped with code %d", code)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.audit(c.disk != nil)
}

func (c *chain) finish() error {
	c.load.StopSubmitting()
	if c.disk != nil {
		c.disk.Arm(faultfs.Fault{})
	}
	err := c.serve(c.load.Finish)
	if err == nil || errors.Is(err, context.DeadlineExceeded) && c.audit(false) == nil {
		err = errors.Join(c.oracle.Finished(), err)
	}
	if err != nil {
		return fmt.Errorf("finishing every job: %w", err)
	}
	return nil
}
