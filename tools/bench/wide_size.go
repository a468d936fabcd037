package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stint/stint/service/client"
)

// emptying is the drain workload, until no job is left.
var emptying = load{connections: 4, pattern: draining(100)}

func payloads(size, batch int) func(*wideTrial) error {
	return func(t *wideTrial) error {
		t.jobs = newLedger(size, 0)
		if err := t.drive("submitting a job", t.size, load{connections: 4, pattern: submitting(batch)}); err != nil {
			return err
		}
		return t.drainAll("draining a job", load{connections: 4, pattern: draining(batch)})
	}
}

// fillAndDrain measures the batch and drain workloads on n jobs.
func (t *wideTrial) fillAndDrain(n int) error {
	if err := t.drive("submitting a job", n, filling); err != nil {
		return err
	}
	return t.drainAll("draining a job", emptying)
}

func manyQueues(t *wideTrial) error {
	names := make([]string, t.size)
	for i := range names {
		names[i] = "queue" + strconv.Itoa(i)
	}
	t.server.shape = func(number int, spec *client.Spec) { spec.Queue = names[number%t.size] }
	if err := t.fillAndDrain(t.bench.count(drainJobs)); err != nil {
		return err
	}
	return t.live("a job's life across them")
}

func idleWorkers(t *wideTrial) error {
	const idleKind = "idle"
	ctx, cancel := context.WithCancel(t.ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	for range t.size {
		c, err := t.server.dial(ctx)
		if err != nil {
			return err
		}
		worker := c.NewWorker(client.WorkerOptions{})
		worker.Handle(idleKind, func(context.Context, *client.Attempt) ([]byte, error) { return nil, nil })
		workers.Go(func() {
			defer c.Close()
			_ = worker.Run(ctx) // one that fails is missed below
		})
	}
	err := until(ctx, func() (bool, error) {
		status, err := t.server.admin.Status(ctx)
		return status.Workers >= t.size, err
	})
	if err == nil {
		err = t.live("a job's life beside them")
	}
	if err != nil {
		return err
	}
	return t.time("a job for one of them, to its end", t.bench.count(2000), func(int) error {
		answer, err := t.server.admin.Submit(ctx, client.Spec{Kind: idleKind})
		if err != nil {
			return err
		}
		return t.server.awaitSuccess(ctx, []uint64{answer.ID})
	})
}

func delayedJobs(t *wideTrial) error {
	t.server.shape = func(number int, spec *client.Spec) { // due in no order, from one to two hours away
		spec.Delay = time.Hour + time.Duration(uint64(number)*scatter%uint64(time.Hour))
	}
	if err := t.drive("submitting a job", t.size, filling); err != nil {
		return err
	}
	resident, err := t.server.resident()
	if err != nil {
		return err
	}
	t.record("a job in memory", reading{unit: memory, value: resident / float64(t.size)})
	t.server.shape = nil
	return t.live("a job's life beside them")
}

// queries times the command line on finished jobs, of which the last is a command with output.
func queries(t *wideTrial) error {
	if err := t.fillAndDrain(t.size); err != nil {
		return err
	}
	// stint runs the binary, whose output must have want in it.
	stint := func(want string, args ...string) error {
		out, err := output(t.server.command(t.ctx, args...))
		if err == nil && !strings.Contains(out, want) {
			err = fmt.Errorf("stint %s printed %.200q, without %q", strings.Join(args, " "), out, want)
		}
		return err
	}
	if err := stint("hello", "run", "--label", "needle", "--", "echo", "hello"); err != nil {
		return err
	}
	last, middle := strconv.Itoa(t.size+1), strconv.Itoa(t.size/2+1)
	for _, query := range []struct {
		what, want string
		args       []string
	}{
		{"`list`", "succeeded", []string{"list"}},
		{"`list --state`, matching none", "", []string{"list", "--state", "failed"}},
		{"`list --label`, matching one", last, []string{"list", "--label", "needle"}},
		{"`show`", "succeeded", []string{"show", middle}},
		{"`show --key`", "succeeded", []string{"show", "--key", keyOf(t.size / 2)}},
		{"`wait`", "", []string{"wait", middle}},
		{"`logs`", "hello", []string{"logs", last}},
	} {
		if err := t.time(query.what, 11, func(int) error { return stint(query.want, query.args...) }); err != nil {
			return err
		}
	}
	return t.timeOnce("a job in `list --ids`", func() error {
		out, err := output(t.server.command(t.ctx, "list", "--ids"))
		if got := strings.Count(out, "\n"); err == nil && got != t.size+1 {
			err = fmt.Errorf("stint list --ids printed %d of %d ids", got, t.size+1)
		}
		return err
	})
}
