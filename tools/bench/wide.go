package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// levelWithin is the growth in cost, at ten times the size, that still counts as level.
const levelWithin = 1.5

// wideCase measures Stint alone at size, and at a tenth of it.
type wideCase struct {
	name string
	size int
	// counts is what size counts.
	counts string
	run    func(t *wideTrial) error
}

func (c wideCase) String() string { return c.name }

var wideCases = []wideCase{
	{"empty-payloads", 2_000_000, "jobs", payloads(0, 100)},
	{"16k-payloads", 50_000, "jobs", payloads(16<<10, 100)},
	{"1m-payloads", 1000, "jobs", payloads(1<<20, 2)},
	{"queues", 1000, "queues", manyQueues},
	{"idle-workers", 1000, "workers", idleWorkers},
	{"delayed", 1_000_000, "jobs", delayedJobs},
	{"queries", 10_000_000, "jobs", queries},
	{"snapshot", 2_000_000, "jobs", duringSnapshot},
	{"retention", 2_000_000, "jobs", duringRetention},
	{"chain", 100_000, "jobs", dependencyChain},
	{"fan-in", 100_000, "parents", fanIn},
	{"groups", 100_000, "groups", manyGroups},
	{"one-group", 1_000_000, "jobs", oneGroup},
	{"rate-limit", 1_000_000, "jobs", rateLimit},
	{"schedules", 1000, "schedules", schedules},
	{"progress", 10_000, "running jobs", progress},
	{"wait-for-room", 500, "producers", waitForRoom},
	{"http", 500_000, "jobs", overHTTP},
	{"remote-workers", 200_000, "jobs", remoteWorkers},
}

// wideTrial is one case at one size, with a service of its own.
type wideTrial struct {
	ctx      context.Context
	bench    *bench
	server   *stintServer
	via      queue // the way in which loads reach the server
	jobs     *ledger
	size     int
	readings []reading
}

func (b *bench) runWide(ctx context.Context) report {
	b.available(ctx, func(name string) bool { return name == stint })
	results := table{{"case", "cost of", "small size", "cost", "p99", "large size", "cost", "p99", "growth", "verdict"}}
	for _, c := range wideCases {
		if !chosen(b.workloads, c.name) {
			continue
		}
		small := b.count(c.size / 10)
		var readings []reading
		for round := 1; round <= b.rounds; round++ {
			for _, size := range []int{small, 10 * small} {
				what := fmt.Sprintf("%s, round %d, %d %s", c.name, round, size, c.counts)
				readings = append(readings, b.trial(ctx, what, func(ctx context.Context, dir string) ([]reading, error) {
					return b.measureWide(ctx, c, dir, size)
				})...)
			}
		}
		results = append(results, growth(c, small, summarize(readings))...)
	}
	return report{tables: []table{results}}
}

func (b *bench) measureWide(ctx context.Context, c wideCase, dir string, size int) ([]reading, error) {
	s, err := b.startStint(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	t := &wideTrial{ctx: ctx, bench: b, server: s, via: s, jobs: newLedger(payloadBytes, 0), size: size}
	err = c.run(t)
	return t.readings, err
}

// growth sets each cost at the small size beside the same at ten times that.
func growth(c wideCase, size int, summaries []summary) (rows table) {
	for _, small := range summaries {
		at := slices.IndexFunc(summaries, func(s summary) bool { return s.row == small.row && s.system == strconv.Itoa(10*size) })
		if small.system != strconv.Itoa(size) || at < 0 {
			continue
		}
		large, word := summaries[at], "level"
		if large.value > levelWithin*small.value {
			word = "GROWS"
		}
		rows = append(rows, []string{
			c.name, small.row,
			humanize.Comma(int64(size)) + " " + c.counts, small.unit.format(small.value), optional(small.p99),
			humanize.Comma(int64(10 * size)), large.unit.format(large.value), optional(large.p99),
			times(large.value / small.value), word,
		})
	}
	return rows
}

// record keeps a reading as a cost: a rate becomes the time for each job.
func (t *wideTrial) record(what string, r reading) {
	if r.unit == perSecond {
		r.unit, r.value = seconds, 1/r.value
	}
	r.system = strconv.Itoa(t.size)
	t.readings = append(t.readings, r.of(what))
}

// drive runs a load that may submit up to n more jobs. It records the cost, unless what is empty.
func (t *wideTrial) drive(what string, n int, l load) error {
	r, err := t.bench.drive(t.ctx, t.via, t.jobs.allow(n), l)
	if err == nil && what != "" {
		t.record(what, r)
	}
	return err
}

func (t *wideTrial) loadTime() time.Duration { return t.bench.duration(loadTime) }

// drainAll runs a load that must leave no job unfinished.
func (t *wideTrial) drainAll(what string, l load) error {
	if err := t.drive(what, 0, l); err != nil {
		return err
	}
	if left := t.jobs.submitted() - t.jobs.claimed(); left > 0 {
		return fmt.Errorf("%d jobs were never offered", left)
	}
	return nil
}

// live runs the first workload of the comparison beside whatever the service holds.
func (t *wideTrial) live(what string) error {
	return t.drive(what, t.bench.count(mostJobs), load{connections: 64, pattern: living, within: t.loadTime(), warm: true})
}

// time records the median of n calls.
func (t *wideTrial) time(what string, n int, call func(i int) error) error {
	r, err := t.bench.timeEach(n, call)
	if err == nil {
		t.record(what, r)
	}
	return err
}

// timeOnce records the time of one call, shared among the trial's size.
func (t *wideTrial) timeOnce(what string, call func() error) error {
	r, err := t.bench.timeEach(1, func(int) error { return call() })
	if err == nil {
		t.record(what, reading{unit: seconds, value: r.value / float64(t.size)})
	}
	return err
}
