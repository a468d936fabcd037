package console

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/tools/stint/stintbin"
)

// BenchmarkMillionJobs times the page in Chromium, beside a service that holds a million jobs
// and is taking and finishing 5,000 more each second. Run it with -benchtime 1x.
func BenchmarkMillionJobs(b *testing.B) {
	const rounds, batch = 9, 500
	s := stintbin.Start(b)
	c := s.Client()
	session := must(c.NewSession(client.SessionOptions{Kinds: []string{"quick"}}))
	offer := func(spec client.Spec, n int) { must(c.SubmitBatch(b.Context(), slices.Repeat([]client.Spec{spec}, n))) }
	finish := func(n int) {
		offer(client.Spec{Kind: "quick", Queue: "busy"}, n)
		for n > 0 {
			var reports []client.Report
			for _, attempt := range must(session.Claim(b.Context(), n, time.Minute)).Attempts {
				reports = append(reports, attempt.Succeeded(nil))
			}
			n -= len(must(session.ReportAndClaim(b.Context(), reports, 0)).Reports)
		}
	}
	offer(client.Spec{Kind: "slow", Label: "oldest"}, 1)
	for range 250 {
		offer(client.Spec{Kind: "slow", Queue: "backlog"}, 2000)
		finish(2000)
	}
	events := must(c.Status(b.Context())).Seq
	browser := startBrowser(b)

	ctx, stop := context.WithTimeout(b.Context(), 2*time.Minute)
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	load.Go(func() {
		began, done := time.Now(), 0
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			finish(batch)
			done += batch
		}
		b.ReportMetric(float64(done)/time.Since(began).Seconds(), "load-jobs/s")
	})

	began := time.Now()
	since := func(name string) { b.ReportMetric(float64(time.Since(began).Milliseconds()), name+"-ms") }
	link, process := ui(b, &s.User)
	p := visit(b, browser, link)
	p.sees(".queues tr", "backlog")
	since("first-page")
	p.sees("#slider")
	since("whole-history")

	times := map[string][]time.Duration{}
	timed := func(name, path, selector string, texts ...string) {
		began := time.Now()
		p.open(path)
		p.sees(selector, texts...)
		times[name] = append(times[name], time.Since(began))
	}
	for round := range uint64(rounds) {
		timed("list", "jobs", ".jobs tr", "quick")
		timed("filter-all", "jobs?label=oldest", ".jobs tr", "oldest")
		timed("job", fmt.Sprint("jobs/", 100_000*(round+1)), ".story")
		timed("queues", "", ".queues tr", "backlog")
		timed("past", fmt.Sprint("?at=", events*(round+1)/rounds), "body.past .ends", "event")
	}
	for name, taken := range times {
		slices.Sort(taken)
		b.ReportMetric(float64(taken[rounds/2].Milliseconds()), name+"-median-ms")
		b.ReportMetric(float64(taken[rounds-1].Milliseconds()), name+"-max-ms")
	}
	began = time.Now()
	must(0, process.Process.Signal(os.Interrupt))
	must(0, process.Wait())
	since("close")
	b.ReportMetric(float64(process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10), "peak-MiB")
}
