package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

func dependencyChain(t *wideTrial) error {
	t.server.shape = func(number int, spec *client.Spec) {
		if number > 0 {
			spec.AfterKeys = []string{keyOf(number - 1)}
		}
	}
	if err := t.drive("submitting a job", t.size, load{connections: 1, pattern: submitting(100)}); err != nil {
		return err
	}
	return t.drainAll("running a job", load{connections: 1, pattern: draining(100)})
}

func fanIn(t *wideTrial) error {
	if err := t.drive("", t.size, filling); err != nil {
		return err
	}
	parents := make([]string, t.size)
	for i := range parents {
		parents[i] = keyOf(i)
	}
	child := t.jobs.allow(1).source(1)()[0]
	err := t.timeOnce("a parent in the child's submit", func() error {
		_, err := t.server.admin.Submit(t.ctx, client.Spec{Kind: jobKind, Key: child.key, Payload: child.payload, AfterKeys: parents})
		return err
	})
	if err != nil {
		return err
	}
	return t.drainAll("draining a job", emptying)
}

func manyGroups(t *wideTrial) error {
	t.server.shape = func(number int, spec *client.Spec) { spec.Group = strconv.Itoa(number % t.size) }
	return t.fillAndDrain(5 * t.size)
}

func oneGroup(t *wideTrial) error {
	t.server.shape = func(_ int, spec *client.Spec) { spec.Group = "one" }
	if err := t.drive("submitting a job", t.size, filling); err != nil {
		return err
	}
	return t.drive("running a job, one at a time", 0, load{connections: 1, pattern: draining(100), within: t.loadTime()})
}

func rateLimit(t *wideTrial) error {
	const limited = "limited"
	limit := func(starts int, per time.Duration) error {
		_, err := t.server.admin.SetQueue(t.ctx, protocol.SetQueue{Name: limited, Rate: &starts, RatePer: per})
		return err
	}
	if err := limit(1, time.Hour); err != nil {
		return err
	}
	t.server.shape = func(_ int, spec *client.Spec) { spec.Queue = limited }
	if err := t.drive("submitting a job", t.size, filling); err != nil {
		return err
	}
	t.server.shape = nil
	if err := t.live("a job's life beside those held back"); err != nil {
		return err
	}
	if err := limit(1_000_000, 100*time.Millisecond); err != nil {
		return err
	}
	return t.drainAll("draining a job, below the limit", emptying)
}

func schedules(t *wideTrial) error {
	const ticks = 3 // of each schedule
	err := t.time("adding one", t.size, func(i int) error {
		_, err := t.server.admin.AddSchedule(t.ctx, protocol.AddSchedule{
			Name: "schedule" + strconv.Itoa(i), Every: time.Second, Overlap: true, Job: client.Spec{Kind: jobKind},
		})
		return err
	})
	if err != nil {
		return err
	}
	before, err := t.server.tally(t.ctx)
	cpu := t.server.cpu()
	if err = errors.Join(err, pause(t.ctx, ticks*time.Second)); err != nil {
		return err
	}
	cpu = t.server.cpu() - cpu
	after, err := t.server.tally(t.ctx)
	made := after.waiting - before.waiting
	if err == nil && made < (ticks-1)*t.size {
		err = fmt.Errorf("%d schedules made %d jobs in %d ticks", t.size, made, ticks)
	}
	t.record("a tick, in server CPU", reading{unit: seconds, value: cpu.Seconds() / float64(made)})
	return err
}

func progress(t *wideTrial) error {
	if err := t.drive("", t.size, filling); err != nil {
		return err
	}
	session, err := t.server.admin.NewSession(client.SessionOptions{Kinds: []string{jobKind}})
	if err != nil {
		return err
	}
	var attempts []*client.Attempt
	var reports []client.Report
	for len(attempts) < t.size {
		got, err := session.Claim(t.ctx, t.size, time.Second)
		if err != nil {
			return err
		}
		attempts = append(attempts, got.Attempts...)
	}
	err = t.time("an update", t.bench.count(20_000), func(i int) error { return attempts[i%t.size].Progress(t.ctx, 0.5, "half way") })
	if err != nil {
		return err
	}
	if job, err := t.server.admin.Show(t.ctx, attempts[0].ID); err != nil || job.Progress == nil {
		return errors.Join(err, errors.New("show has no progress"))
	}
	for i, attempt := range attempts {
		if reports = append(reports, attempt.Succeeded(nil)); len(reports) == protocol.MaxBatch || i == t.size-1 {
			got, err := session.ReportAndClaim(t.ctx, reports, 0)
			if err := allNew(got.Reports, err); err != nil {
				return err
			}
			reports = reports[:0]
		}
	}
	return nil
}

// waitForRoom has producers outnumber the places in a queue that one worker drains.
func waitForRoom(t *wideTrial) error {
	const capacity = 10
	if _, err := t.server.admin.SetQueue(t.ctx, protocol.SetQueue{Name: protocol.DefaultQueue, Capacity: new(capacity)}); err != nil {
		return err
	}
	total := t.bench.count(30_000)
	t.jobs.allow(total)
	var worker *stintConnection
	var producers []step
	for i := range 1 + t.size {
		c, err := t.server.open(t.ctx)
		if err != nil {
			return err
		}
		defer c.close()
		if i == 0 {
			worker = c
			continue
		}
		c.options = []client.SubmitOption{client.WaitForRoom()}
		producers = append(producers, submitting(1)(c, t.jobs))
	}
	group, ctx := errgroup.WithContext(t.ctx)
	group.Go(func() error { return drainUntil(ctx, worker, t.jobs, total) })
	group.Go(func() error {
		r, err := timeSteps(ctx, t.server, 0, producers, nil)
		t.record("a job through a queue of 10", r)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return audit(t.ctx, t.server, t.jobs)
}

// drainUntil claims and finishes total jobs, however long they take to come.
func drainUntil(ctx context.Context, c connection, jobs *ledger, total int) error {
	for jobs.claimed() < total {
		if _, err := c.exchange(ctx, 100, jobs.receive); err != nil {
			return err
		}
	}
	_, err := c.exchange(ctx, 0, nil)
	return err
}
