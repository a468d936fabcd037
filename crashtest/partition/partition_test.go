package partition

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/service/protocol"
)

// TestPartitions runs its cases side by side, whatever the number of processors, because they mostly wait.
func TestPartitions(t *testing.T) {
	needNamespaces(t)
	var cases sync.WaitGroup
	for name, run := range map[string]func(*cluster) error{
		"an idempotent attempt ends before its successor begins": func(c *cluster) error { return takeOver(c, bothWays) },
		"also when only requests are lost":                       func(c *cluster) error { return takeOver(c, toService) },
		"also when only answers are lost":                        func(c *cluster) error { return takeOver(c, toWorker) },
		"the oracle sees an overlap that was allowed":            allowedOverlap,
		"any other attempt runs on and reports":                  runsOn,
		"a claim that waited long has a whole lease":             longClaim,
		"both sides notice a dead connection":                    deadConnection,
		"random cuts under a mix of jobs":                        randomCuts,
	} {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				if err := run(newCluster(t)); err != nil {
					t.Error(err)
				}
			})
		})
	}
	cases.Wait()
}

// takeOver cuts a worker off in mid-job, with another standing by.
func takeOver(c *cluster, lost direction, flags ...string) error {
	first := c.addWorker(flags...)
	job := c.submit(untilFinished, true)
	c.awaitRuns(1)
	c.addWorker()
	heal := first.cut(lost)
	c.awaitRuns(2)
	heal()
	return c.finish(job)
}

func allowedOverlap(c *cluster) error {
	err := takeOver(c, bothWays, "--allow-overlap")
	if violation, ok := errors.AsType[*oracle.Violation](err); ok && strings.Contains(violation.Detail, "overlap") {
		return nil
	}
	return errors.Join(errors.New("no overlap was found"), err)
}

func runsOn(c *cluster) error {
	first := c.addWorker()
	job := c.submit(untilFinished, false)
	c.awaitRuns(1)
	c.addWorker()
	heal := first.cut(bothWays)
	c.awaitState(job, protocol.Unknown)
	heal()
	return c.finish(job)
}

func longClaim(c *cluster) error {
	c.addWorker()
	job := must(c.admin.Submit(c.ctx, protocol.Spec{Kind: "k", Payload: []byte("60"), Idempotent: true, Delay: lease + time.Second})).ID
	must(c.admin.Wait(c.ctx, job))
	if shown := must(c.admin.Show(c.ctx, job)); shown.Attempt != 1 {
		c.t.Errorf("with no cut, it took several attempts: %+v", shown.History)
	}
	return c.finish(job)
}

// deadConnection also has the service start a job for a claim whose worker can no longer hear of it.
func deadConnection(c *cluster) error {
	w := c.addWorker()
	first := c.submit(1, false)
	c.awaitState(first, protocol.Succeeded)
	heal := w.cut(bothWays)
	unheard := c.submit(1, false)
	c.await("the service to notice", func() bool { return must(c.admin.Status(c.ctx)).Connections == 1 })
	c.await("the worker to notice", func() bool { return strings.Contains(string(must(os.ReadFile(w.log))), "out of reach") })
	heal()
	return c.finish(first, unheard)
}

func randomCuts(c *cluster) error {
	const seed = 7
	random := rand.New(rand.NewPCG(seed, seed))
	workers := []worker{c.addWorker("--concurrency=2"), c.addWorker("--concurrency=2"), c.addWorker("--concurrency=2")}
	var jobs []uint64
	for i := range 30 {
		jobs = append(jobs, c.submit(10+random.IntN(100), i%3 > 0))
	}
	// Cuts begin one after another and overlap. The shorter ones end about when a lease does.
	var cuts sync.WaitGroup
	for i, w := range workers {
		lasts, lost := lease*time.Duration(2+i)/3, direction(1+random.IntN(3))
		time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
		heal := w.cut(lost)
		cuts.Go(func() {
			time.Sleep(lasts)
			heal()
		})
	}
	cuts.Wait()
	return c.finish(jobs...)
}
