package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/crashtest/faultfs"
	"github.com/stint/stint/crashtest/proc"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

func (r *round) diskFailures() (experiments []experiment) {
	if r.faults == 0 {
		return nil
	}
	for _, op := range []faultfs.Op{faultfs.Write, faultfs.Sync} {
		for _, errno := range []syscall.Errno{syscall.EIO, syscall.ENOSPC} {
			experiments = append(experiments, experiment{fmt.Sprintf("disk/%s-%s", op, unix.ErrnoName(errno)), func(ctx context.Context, lab *lab) error {
				return lab.chain(ctx, setup{disk: faultfs.New()}, func(c *chain) error { return c.failCalls(op, errno, r.faults) })
			}})
		}
	}
	return append(experiments, experiment{"disk/full", fillDisk}, experiment{"disk/damage", damageMidLog})
}

// failCalls fails the Nth call for rising N: each of the first, which start-up makes, and then ever
// further apart. The next run starts on the same page cache, and loses power once it has served.
func (c *chain) failCalls(op faultfs.Op, errno syscall.Errno, count int) error {
	for i, n := 0, 1; i < count; i, n = i+1, n+1+min(max(i-14, 0), 12) {
		for _, t := range []trial{{fault: faultfs.Fault{Op: op, N: n, Errno: errno, Lasting: c.random.IntN(2) == 0}}, {cut: true}} {
			if reached, err := c.live(t); err != nil {
				return err
			} else if !reached {
				return fmt.Errorf("the service never made %s number %d", op, n)
			}
		}
	}
	return nil
}

// keepAll stops retention from freeing room, or from dropping what an experiment is about to damage.
var keepAll = []string{"--keep-event-bytes=1GiB", "--snapshot-every=1000000", "--keep-for=1h"}

// fillDisk fills a real file system under the service: first nearly, and then to the last block.
func fillDisk(ctx context.Context, lab *lab) (err error) {
	const size = 32 << 20
	mountPoint := filepath.Join(lab.dir, "disk")
	if err := errors.Join(os.Mkdir(mountPoint, 0o700), unix.Mount("tmpfs", mountPoint, "tmpfs", 0, fmt.Sprintf("size=%d", size))); err != nil {
		return fmt.Errorf("mount a small file system: %w", err)
	}
	defer func() {
		if err != nil { // keep the evidence
			err = errors.Join(err, os.CopyFS(filepath.Join(lab.dir, "data"), os.DirFS(filepath.Join(mountPoint, "data"))))
		}
		err = errors.Join(err, unix.Unmount(mountPoint, unix.MNT_DETACH))
	}()
	filler := filepath.Join(mountPoint, "filler")
	return lab.chain(ctx, setup{flags: keepAll}, func(c *chain) error {
		const row = "a full file system"
		end, err := c.run(row, "", 0, func(ctx context.Context, p *proc.Process) error {
			if err := p.Ready(ctx); err != nil {
				return err
			}
			c.load.Open("")
			// The service keeps a tenth of the disk in reserve.
			if err := c.nearlyFull(ctx, func() error { return fill(filler, size/12) }); err != nil {
				return c.misbehaved("on a nearly full disk: %v", err)
			}
			for ctx.Err() == nil {
				_ = fill(filler, 0) // the service may take the last block first
				select {
				case <-p.Exited():
					return nil
				case <-time.After(10 * time.Millisecond):
				}
			}
			return c.misbehaved("it went on with no room at all")
		})
		if err == nil && (end.code != 1 || !strings.Contains(c.service.LastWords(), unix.ENOSPC.Error())) {
			err = c.misbehaved("on a full disk it exited with code %d", end.code)
		}
		if err != nil {
			c.tally.count(row, failed)
			return err
		}
		c.tally.count(row, reachedAsPlanned)
		return errors.Join(os.Remove(filler), c.audit(false))
	})
}

// fill grows a file until its file system has so many bytes left.
func fill(path string, leave int64) error {
	var disk unix.Statfs_t
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err = unix.Statfs(path, &disk); err == nil {
		_, err = f.Write(make([]byte, max(int64(disk.Bavail)*disk.Bsize-leave, 0)))
	}
	return errors.Join(err, f.Close())
}

// nearlyFull holds that submits are refused by name, while queries, reports and cancels go on.
func (c *chain) nearlyFull(ctx context.Context, fill func() error) error {
	api, job := c.load.Client(), client.Spec{Queue: "full", Kind: "scripted"}
	before, err := api.SubmitBatch(ctx, []client.Spec{job, job})
	if err != nil {
		return err
	}
	var claimed, reported protocol.Assigned
	claim := protocol.Work{Instance: "full", Max: 1, Kinds: []string{job.Kind}, Queues: []string{job.Queue}}
	if err := errors.Join(api.Call(ctx, &claim, &claimed), fill()); err != nil || len(claimed.Jobs) == 0 {
		return errors.Join(err, errors.New("no job was claimed"))
	}
	for err == nil { // the service looks at the disk only now and then
		_, err = api.Submit(ctx, job)
	}
	if !errors.Is(err, client.ErrFull) || !strings.Contains(err.Error(), "disk") {
		return fmt.Errorf("a submit was answered: %w", err)
	}
	report := protocol.Report{ID: claimed.Jobs[0].ID, Attempt: claimed.Jobs[0].Attempt, Outcome: protocol.OutcomeSucceeded}
	reportErr := api.Call(ctx, &protocol.Work{Instance: claim.Instance, Reports: []protocol.Report{report}}, &reported)
	canceled, cancelErr := api.Cancel(ctx, before[1].ID)
	shown, showErr := api.Show(ctx, report.ID)
	if err := errors.Join(reportErr, cancelErr, showErr); err != nil || shown.State != protocol.Succeeded || canceled.State != protocol.Canceled {
		return errors.Join(err, fmt.Errorf("the reported job is %s, and the canceled one %s", shown.State, canceled.State))
	}
	return nil
}
