package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// loadTime is how long a timed load lasts, and mostJobs bounds it on a very fast machine.
	loadTime = 1500 * time.Millisecond
	mostJobs = 20_000_000
	// drainJobs bounds the backlog that is drained, and backlogJobs is the one that is held.
	drainJobs   = 500_000
	backlogJobs = 1_000_000
)

// workload measures one or more rows, for one system at a time.
type workload struct {
	name    string
	systems []string
	measure measure
}

type measure func(ctx context.Context, b *bench, system, dir string) ([]reading, error)

func (w workload) String() string { return w.name }

var queues = []string{stint, redisName, beanstalkd, natsName, riverName}

var workloads = []workload{
	{"life", queues, throughput(rowLife, 64, living)},
	{"batch", queues, throughput(rowBatch, 4, submitting(100))},
	{"drain", queues, measureDrain},
	{"concurrent", queues, throughput(rowConcurrent, 64, submitting(1))},
	{"single", slices.Concat([]string{bareLoop}, queues), throughput(rowSingle, 1, submitting(1))},
	{"backlog", []string{stint, redisName, beanstalkd}, measureBacklog},
	{"commands", []string{stint, xargs, taskSpooler, pueue}, measureCommands},
	{"process", []string{stint, pueue}, measureProcess},
	{"fold", []string{stint}, measureFold},
}

// runPeers runs the systems in turn within each round, so that a drift in the machine's speed touches them alike.
func (b *bench) runPeers(ctx context.Context) report {
	selected := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !chosen(b.workloads, w.name) })
	found := b.available(ctx, func(name string) bool {
		return slices.ContainsFunc(selected, func(w workload) bool { return slices.Contains(w.systems, name) })
	})
	var readings []reading
	for _, w := range selected {
		for round := 1; round <= b.rounds; round++ {
			for _, system := range w.systems {
				if !found[system] {
					continue
				}
				what := fmt.Sprintf("%s, round %d, %s", w.name, round, system)
				for _, r := range b.trial(ctx, what, func(ctx context.Context, dir string) ([]reading, error) { return w.measure(ctx, b, system, dir) }) {
					if r.system == "" {
						r.system = system
					}
					readings = append(readings, r)
				}
			}
		}
	}
	return peersReport(summarize(readings))
}

// throughput times a pattern on a new server.
func throughput(row string, connections int, p pattern) measure {
	return func(ctx context.Context, b *bench, system, dir string) ([]reading, error) {
		q, err := b.startQueue(ctx, system, dir)
		if err != nil {
			return nil, err
		}
		defer q.stop()
		r, err := b.drive(ctx, q, newLedger(payloadBytes, b.count(mostJobs)), load{connections: connections, pattern: p, within: b.duration(loadTime), warm: true})
		return []reading{r.of(row)}, err
	}
}

// filling is the batch workload, until the ledger's limit.
var filling = load{connections: 4, pattern: submitting(100)}

func measureDrain(ctx context.Context, b *bench, system, dir string) ([]reading, error) {
	q, err := b.startQueue(ctx, system, dir)
	if err != nil {
		return nil, err
	}
	defer q.stop()
	jobs, fill := newLedger(payloadBytes, b.count(drainJobs)), filling
	fill.within = b.duration(2 * loadTime)
	if _, err := b.drive(ctx, q, jobs, fill); err != nil {
		return nil, err
	}
	r, err := b.drive(ctx, q, jobs, load{connections: 4, pattern: draining(100), within: b.duration(loadTime)})
	return []reading{r.of(rowDrain)}, err
}

// restartable is a queue that can be killed and started again on its directory.
type restartable interface {
	queue
	resident() (float64, error)
	kill()
	// start returns at the first answer.
	start(ctx context.Context) error
}

func measureBacklog(ctx context.Context, b *bench, system, dir string) ([]reading, error) {
	var q restartable
	var err error
	switch system {
	case stint:
		q, err = b.startStint(ctx, dir)
	case redisName:
		q, err = startRedis(ctx, dir) // with rewrites of its log, which shorten its start
	case beanstalkd:
		q, err = startBeanstalkd(ctx, dir, "-F") // the filling is not timed, and with syncs takes minutes
	}
	if err != nil {
		return nil, err
	}
	defer q.stop()
	jobs := newLedger(payloadBytes, b.count(backlogJobs))
	if _, err := b.drive(ctx, q, jobs, filling); err != nil {
		return nil, err
	}
	if err := pause(ctx, b.duration(time.Second)); err != nil {
		return nil, err
	}
	resident, err := q.resident()
	if err != nil {
		return nil, err
	}
	if err := b.settle(); err != nil {
		return nil, err
	}
	killed := time.Now()
	q.kill()
	if err := q.start(ctx); err != nil {
		return nil, err
	}
	took := time.Since(killed)
	return []reading{{row: rowMemory, unit: memory, value: resident}, {row: rowRestart, unit: seconds, value: took.Seconds()}}, audit(ctx, q, jobs)
}
