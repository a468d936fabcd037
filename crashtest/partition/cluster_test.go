package partition

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/crashtest/record"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

const (
	// lease is shorter than the grace that a stopped job usually gets, so only a kill is in time.
	lease = 4 * time.Second
	// untilFinished as a job's turns keeps it running until finish is called.
	untilFinished = 1200
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// cluster is a service on a host of its own. The test reaches it on its unix socket, which no cut touches.
type cluster struct {
	*stintbin.Service
	t       *testing.T
	ctx     context.Context
	host    host
	workers int
	admin   *client.Client
	wire    record.Wire
}

func newCluster(t *testing.T) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	c := &cluster{t: t, ctx: ctx, host: newHost(t), Service: stintbin.New(t)}
	binary := c.Binary
	c.Binary = filepath.Join(c.Home, "stint-on-its-host")
	shell(t, `mkdir %s/runs; printf '#!/bin/sh\nexec ip netns exec %s %s "$@"\n' >%[4]s; chmod +x %[4]s`, c.Home, c.host, binary, c.Binary)
	c.Start("--listen", ":7447", "--lease", lease.String(), "--drain", "0s")
	c.Binary = binary
	c.admin = must(client.Dial(ctx, client.Options{Connect: func(context.Context) (net.Conn, error) {
		conn, err := net.Dial("unix", c.Socket)
		return c.wire.Watch(conn), err
	}}))
	t.Cleanup(func() { _ = c.admin.Close() })
	return c
}

// worker is `stint work` on a new host.
type worker struct {
	*cable
	log string
}

func (c *cluster) addWorker(flags ...string) worker {
	c.workers++
	name := fmt.Sprint("worker", c.workers)
	w := worker{newCable(c.t, c.host, c.workers), filepath.Join(c.Home, name+".log")}
	credential := c.OK("cert", "issue", name)
	c.OK("queue", "grant", protocol.DefaultQueue, "cert:"+name)

	inHost := c.User
	inHost.Binary = "ip"
	args := append([]string{"netns", "exec", string(w.worker), c.Binary, "work", "--remote", w.address + ":7447", "--credential", credential, "--kind", "k"}, flags...)
	process, log := inHost.Command(append(args, "--", "bash", must(filepath.Abs("testdata/handler.sh")))...), must(os.Create(w.log))
	defer log.Close()
	if process.Stderr = log; process.Start() != nil {
		c.t.Fatal("the worker cannot be started")
	}
	c.t.Cleanup(func() { _ = process.Wait() }) // the end of the test kills it
	c.await("the worker to connect", func() bool { return must(c.admin.Status(c.ctx)).Workers == c.workers })
	return w
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	for !done() {
		if c.ctx.Err() != nil {
			c.t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (c *cluster) submit(turns int, idempotent bool) uint64 {
	job := client.Spec{Kind: "k", Payload: []byte(strconv.Itoa(turns)), Idempotent: idempotent, Attempts: 20, RetryDelay: protocol.NoDelay}
	return must(c.admin.Submit(c.ctx, job)).ID
}

// awaitRuns returns once so many runs have each lasted long enough to show an overlap.
func (c *cluster) awaitRuns(n int) {
	c.t.Helper()
	brief := func(run oracle.Run) bool { return run.Ended.Sub(run.Began) < time.Second/2 }
	c.await(fmt.Sprint(n, " runs"), func() bool { return len(slices.DeleteFunc(c.runs(), brief)) >= n })
}

func (c *cluster) awaitState(job uint64, state protocol.State) {
	c.t.Helper()
	c.await(fmt.Sprintf("job %d to be %s", job, state), func() bool { return must(c.admin.Show(c.ctx, job)).State == state })
}

// finish lets the jobs end, sees that each succeeded with all its output, and returns the oracle's verdict.
func (c *cluster) finish(jobs ...uint64) error {
	c.t.Helper()
	shell(c.t, "touch %s/finish", c.Home)
	for _, job := range jobs {
		c.awaitState(job, protocol.Succeeded)
		var output strings.Builder
		if must(c.admin.Logs(c.ctx, job, client.LogOptions{}, &output, &output)); output.String() != "begun\nended\n" {
			c.t.Errorf("the output of job %d is %q", job, &output)
		}
	}
	history := oracle.History{Calls: must(c.wire.Take()), Runs: c.runs()}
	history.Events = must(record.Events(c.Dir, 1))
	c.t.Logf("%d jobs, %d runs, %d events", len(jobs), len(history.Runs), len(history.Events))
	judge := oracle.New(oracle.Options{NoOverlap: true})
	if err := judge.Extend(history); err != nil {
		return err
	}
	return judge.Finished()
}

// runs reads what the handlers noted. Each had begun to take effect.
func (c *cluster) runs() (runs []oracle.Run) {
	for _, path := range must(filepath.Glob(c.Home + "/runs/*")) {
		run, times := oracle.Run{Effect: true}, strings.Fields(string(must(os.ReadFile(path))))
		must(fmt.Sscanf(filepath.Base(path), "%d.%d", &run.Job, &run.Attempt))
		if len(times) > 0 {
			run.Began, run.Ended = instant(times[0]), instant(times[len(times)-1])
		}
		runs = append(runs, run)
	}
	return runs
}

func instant(seconds string) time.Time {
	return time.Unix(0, 0).Add(must(time.ParseDuration(seconds + "s")))
}
