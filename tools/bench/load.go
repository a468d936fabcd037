package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// step is one turn of a connection's loop. It returns how many jobs it did, and 0 when there are no more.
type step func(ctx context.Context) (int, error)

// A pattern gives each connection its step.
type pattern func(c connection, jobs *ledger) step

// submitting submits batches of n.
func submitting(n int) pattern {
	return func(c connection, jobs *ledger) step {
		next := jobs.source(n)
		return func(ctx context.Context) (int, error) {
			batch := next()
			if len(batch) == 0 {
				return 0, nil
			}
			return len(batch), c.submit(ctx, batch)
		}
	}
}

// draining finishes what it holds and claims n.
func draining(n int) pattern {
	return func(c connection, jobs *ledger) step {
		receive := jobs.receive
		return func(ctx context.Context) (int, error) { return c.exchange(ctx, n, receive) }
	}
}

// living submits a job, then finishes the last one that it claimed and claims another.
func living(c connection, jobs *ledger) step {
	submit, drain := submitting(1)(c, jobs), draining(1)(c, jobs)
	return func(ctx context.Context) (int, error) {
		if n, err := submit(ctx); n == 0 || err != nil {
			return 0, err
		}
		for { // there is a job for each connection that has submitted, but a server may not offer it at once
			if n, err := drain(ctx); n > 0 || err != nil {
				return n, err
			}
		}
	}
}

// load is a closed loop: each connection takes its next step when the last one is acknowledged.
type load struct {
	connections int
	pattern     pattern
	// within ends the load before the jobs run out. 0 is no bound.
	within time.Duration
	// warm has each connection take some steps before the clock starts.
	warm bool
}

// warmSteps is enough for PostgreSQL to fill a connection's caches and settle on its plans.
const warmSteps = 6

type cpuUser interface{ cpu() time.Duration }

// drive puts a load on a queue and returns its rate. Then it checks the server's count of jobs.
func (b *bench) drive(ctx context.Context, q queue, jobs *ledger, l load) (reading, error) {
	connections, steps := make([]connection, l.connections), make([]step, l.connections)
	for i := range connections {
		c, err := q.connect(ctx)
		if err != nil {
			return reading{}, q.explain(err)
		}
		defer c.close()
		connections[i], steps[i] = c, l.pattern(c, jobs)
	}
	var warming errgroup.Group
	for _, step := range steps {
		warming.Go(func() (err error) {
			for i := 0; l.warm && i < warmSteps && err == nil; i++ {
				_, err = step(ctx)
			}
			return err
		})
	}
	if err := errors.Join(warming.Wait(), b.settle()); err != nil {
		return reading{}, q.explain(err)
	}
	r, err := timeSteps(ctx, q, l.within, steps, func(i int) error {
		_, err := connections[i].exchange(ctx, 0, nil)
		return err
	})
	if err == nil {
		err = audit(ctx, q, jobs)
	}
	return r, q.explain(err)
}

func audit(ctx context.Context, q queue, jobs *ledger) error {
	got, err := q.tally(ctx)
	if err != nil {
		return err
	}
	return jobs.agrees(got)
}

// timeSteps repeats each step in a goroutine of its own, and then calls last for it, if there is one.
func timeSteps(ctx context.Context, server cpuUser, within time.Duration, steps []step, last func(i int) error) (reading, error) {
	done, latencies := make([]int, len(steps)), make([][]time.Duration, len(steps))
	var group errgroup.Group
	serverCPU, ownCPU, began := server.cpu(), processCPU(os.Getpid()), time.Now()
	for i, step := range steps {
		group.Go(func() error {
			jobs, took := 0, make([]time.Duration, 0, 1024)
			for before := time.Since(began); jobs == 0 || within == 0 || before < within; {
				n, err := step(ctx)
				if err != nil {
					return err
				}
				if n == 0 {
					break
				}
				now := time.Since(began)
				jobs, took, before = jobs+n, append(took, now-before), now
			}
			done[i], latencies[i] = jobs, took
			if last == nil {
				return nil
			}
			return last(i)
		})
	}
	if err := group.Wait(); err != nil {
		return reading{}, err
	}
	elapsed, total := time.Since(began), 0.0
	serverCPU, ownCPU = server.cpu()-serverCPU, processCPU(os.Getpid())-ownCPU
	for _, n := range done {
		total += float64(n)
	}
	if total == 0 {
		return reading{}, errors.New("no job was done")
	}
	return reading{
		unit: perSecond, value: total / elapsed.Seconds(), p99: percentile(slices.Concat(latencies...), 99).Seconds(),
		serverCPU: serverCPU.Seconds() / total, clientCPU: ownCPU.Seconds() / total,
	}, nil
}
