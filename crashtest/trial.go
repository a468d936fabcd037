package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/crashtest/faultfs"
	"github.com/stint/stint/crashtest/proc"
)

// pointPatience bounds the wait for a point or a fault. Past it the run counts as timed out.
const pointPatience = 15 * time.Second

// A trial says how one run of the service is to end: at a target, by a fault
// of the disk, or else by a kill at a random moment.
type trial struct {
	target
	fault faultfs.Fault
	// cut follows the end with a power cut.
	cut bool
}

func (t trial) row() string {
	switch {
	case t.fault.Op == faultfs.Any:
		return "power cut at the Nth call to the disk"
	case t.fault.Op != "":
		return fmt.Sprintf("%s at the Nth %s", unix.ErrnoName(t.fault.Errno), t.fault.Op)
	case t.point == "":
		return "kill at a random moment"
	case t.cut:
		return "power cut at " + t.point
	}
	return "kill at " + t.point
}

// live runs the service through a trial, judges what it can, and reports whether the run ended as planned.
func (c *chain) live(t trial) (reached bool, err error) {
	defer func() {
		if err != nil && c.ctx.Err() == nil {
			c.tally.count(t.row(), failed)
			err = fmt.Errorf("%s (%s, %+v): %w", t.row(), t.event, t.fault, err)
		}
	}()
	crashAt, clockStep := t.String(), 0
	if t.event == "clock_stepped" {
		clockStep = 4*c.random.IntN(2) - 2
	} else if t.point != "" && !t.atStart() && !t.atStop() {
		crashAt += fmt.Sprintf(":%d", 1+c.random.IntN(2))
	}
	s := steering{chain: c, trial: t}
	if c.disk != nil {
		s.sprung = c.disk.Arm(t.fault)
	}
	end, err := c.run(t.row(), crashAt, clockStep, s.steer)
	if err != nil {
		return false, err
	}
	if failedDisk := s.failedPath != "" && end.code == 1; end.code != proc.Killed && !failedDisk && (end.code != 0 || !t.atStop()) {
		return false, c.misbehaved("it exited with code %d", end.code)
	}
	switch reached = end.diedAtPoint || t.point == "" && !s.timedOut; {
	case reached:
		c.tally.reach(t)
	case s.timedOut:
		c.tally.count(t.row(), timedOut)
		c.tally.note("Timed out: %s", t)
	default:
		c.tally.count(t.row(), missed)
	}
	if c.disk != nil && !t.cut {
		return reached, nil // what it left unsynced may yet be lost, so there is nothing to judge
	}
	return reached, c.audit(t.cut)
}

// steering takes one run to its end.
type steering struct {
	*chain
	trial
	sprung <-chan string

	timedOut   bool
	failedPath string
}

func (s *steering) steer(ctx context.Context, p *proc.Process) error {
	switch err := p.Ready(ctx); {
	case errors.Is(err, proc.ErrExited):
	case err != nil:
		return err
	case s.atStart():
		return nil // the moment has passed
	default:
		s.load.Open(s.event)
	}
	if s.atStop() || s.point == "" && s.fault.Op == "" {
		time.Sleep(time.Duration(s.random.Int64N(int64(20 * time.Millisecond))))
		if !s.atStop() {
			return nil
		}
		p.Signal(syscall.SIGTERM)
	}
	var passed <-chan time.Time
	if s.event == "clock_stepped" { // it steps once, and that commit may not come by the point
		passed = time.After(2 * time.Second)
	}
	select {
	case <-passed:
	case path := <-s.sprung:
		return s.afterFault(ctx, p, path)
	case <-p.Exited():
		if len(s.sprung) > 0 {
			return s.afterFault(ctx, p, <-s.sprung)
		}
	case <-time.After(pointPatience):
		s.timedOut = true
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// afterFault holds that a failure under the log ends the service. It may ride out one
// elsewhere, such as in a snapshot or a job's output, and is then killed a little later.
func (s *steering) afterFault(ctx context.Context, p *proc.Process, path string) error {
	s.failedPath = "/" + path
	var rideOut <-chan time.Time
	if s.fault.Op == faultfs.Any {
		return nil
	} else if !strings.HasPrefix(path, "data/log/") {
		rideOut = time.After(30 * time.Millisecond)
	}
	select {
	case <-p.Exited():
	case <-rideOut:
	case <-ctx.Done():
		return s.misbehaved("it went on after a failure in %s", path)
	}
	return nil
}
