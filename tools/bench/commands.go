package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

const (
	trueProgram = "/bin/true"
	commandJobs = 2000
	pueueJobs   = 16 // it starts only a few a second
	submitRuns  = 100
)

// measureCommands times commands on 2 slots, from the first submit to the last one's end.
func measureCommands(ctx context.Context, b *bench, system, dir string) ([]reading, error) {
	n := b.count(commandJobs)
	var runAll func() error // fails unless all n succeed
	switch system {
	case stint:
		s, err := b.startStint(ctx, dir, "--slots", "2")
		if err != nil {
			return nil, err
		}
		defer s.stop()
		runAll = func() error { return s.explain(s.runCommands(ctx, n)) }
	case xargs:
		cmd := command(ctx, dir, "xargs", "-P2", "-n1", trueProgram)
		cmd.Stdin, runAll = strings.NewReader(strings.Repeat("x\n", n)), cmd.Run
	case taskSpooler:
		if err := spooler(ctx, dir, "-S", "2").Run(); err != nil {
			return nil, err
		}
		defer func() { _ = spooler(context.WithoutCancel(ctx), dir, "-K").Run() }()
		runAll = func() error { return runSpooled(ctx, dir, n) }
	case pueue:
		daemon, err := startPueue(ctx, dir, "parallel", "2")
		if err != nil {
			return nil, err
		}
		defer daemon.end(syscall.SIGTERM)
		n = max(b.count(pueueJobs), 2)
		runAll = func() error { return runPueued(ctx, dir, n) }
	}
	if err := b.settle(); err != nil {
		return nil, err
	}
	began := time.Now()
	err := runAll()
	return []reading{{row: rowCommands, unit: perSecond, value: float64(n) / time.Since(began).Seconds()}}, err
}

func (s *stintServer) runCommands(ctx context.Context, n int) error {
	job := protocol.Command{Argv: []string{trueProgram}, Dir: s.dir}
	specs := slices.Repeat([]client.Spec{{Kind: protocol.KindCommand, Payload: job.Payload()}}, n)
	answers, err := s.admin.SubmitBatch(ctx, specs)
	if err := allNew(answers, err); err != nil {
		return err
	}
	ids := make([]uint64, n)
	for i, answer := range answers {
		ids[i] = answer.ID
	}
	return s.awaitSuccess(ctx, ids)
}

func (s *stintServer) awaitSuccess(ctx context.Context, ids []uint64) error {
	answers, err := s.admin.WaitAll(ctx, ids)
	if err != nil {
		return err
	}
	for _, answer := range answers {
		if answer.State != client.Succeeded {
			return fmt.Errorf("job %d is %s", answer.ID, answer.State)
		}
	}
	return nil
}

// spooler prepares a run of tsp. The first one starts its server.
func spooler(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := command(ctx, dir, "tsp", args...)
	cmd.Env = append(cmd.Env, "TS_SOCKET="+filepath.Join(dir, "tsp.sock"), "TS_MAXFINISHED="+strconv.Itoa(mostJobs))
	return cmd
}

func runSpooled(ctx context.Context, dir string, n int) error {
	for range n {
		if err := spooler(ctx, dir, "-n", trueProgram).Run(); err != nil {
			return err
		}
	}
	if err := spooler(ctx, dir, "-w").Run(); err != nil {
		return err
	}
	var list string
	err := until(ctx, func() (done bool, err error) { // the last job added need not be the last to end
		list, err = output(spooler(ctx, dir, "-l"))
		return !strings.Contains(list, " running ") && !strings.Contains(list, " queued "), err
	})
	if got := len(regexp.MustCompile(`(?m)^\d+ +finished +\S+ +0 `).FindAllStringIndex(list, -1)); err == nil && got != n {
		err = fmt.Errorf("%d of %d commands succeeded", got, n)
	}
	return err
}

// startPueue starts the daemon and gives it its first order.
func startPueue(ctx context.Context, dir string, order ...string) (*process, error) {
	return launch(ctx, command(ctx, dir, "pueued"), func() error { return command(ctx, dir, "pueue", order...).Run() })
}

func pueueTally(ctx context.Context, dir string) (t tally, err error) {
	text, err := output(command(ctx, dir, "pueue", "status", "--json"))
	if err != nil {
		return t, err
	}
	var status struct {
		Tasks map[string]struct {
			Status struct {
				Done *struct{ Result json.RawMessage }
			}
		}
	}
	err = json.Unmarshal([]byte(text), &status)
	for id, task := range status.Tasks {
		switch done := task.Status.Done; {
		case done == nil:
			t.waiting++
		case string(done.Result) == `"Success"`:
			t.finished++
		default:
			return t, fmt.Errorf("task %s ended as %s", id, done.Result)
		}
	}
	return t, err
}

func runPueued(ctx context.Context, dir string, n int) error {
	for range n {
		if _, err := output(command(ctx, dir, "pueue", "add", "--", trueProgram)); err != nil {
			return err
		}
	}
	return until(ctx, func() (bool, error) { // pueue wait would look only now and then
		t, err := pueueTally(ctx, dir)
		return t.finished == n, err
	})
}

// measureProcess times the command that submits one job, from its start to its exit. The jobs do not run.
func measureProcess(ctx context.Context, b *bench, system, dir string) ([]reading, error) {
	submit := func() *exec.Cmd { return command(ctx, dir, "pueue", "add", "--", trueProgram) }
	count := func(ctx context.Context) (tally, error) { return pueueTally(ctx, dir) }
	if system == stint {
		s, err := b.startStint(ctx, dir, "--paused")
		if err != nil {
			return nil, err
		}
		defer s.stop()
		submit, count = func() *exec.Cmd { return s.command(ctx, "submit", "--", trueProgram) }, s.tally
	} else {
		daemon, err := startPueue(ctx, dir, "pause")
		if err != nil {
			return nil, err
		}
		defer daemon.end(syscall.SIGTERM)
	}
	n := b.count(submitRuns)
	r, err := b.timeEach(n, func(int) error { return submit().Run() })
	if err != nil {
		return nil, err
	}
	got, err := count(ctx)
	if err == nil && got != (tally{waiting: n}) {
		err = fmt.Errorf("after %d submits, the server counts %+v", n, got)
	}
	return []reading{r.of(rowProcess)}, err
}

// timeEach returns the median and the 99th percentile of n calls.
func (b *bench) timeEach(n int, call func(i int) error) (reading, error) {
	if err := b.settle(); err != nil {
		return reading{}, err
	}
	took := make([]float64, n)
	for i := range took {
		began := time.Now()
		if err := call(i); err != nil {
			return reading{}, err
		}
		took[i] = time.Since(began).Seconds()
	}
	return reading{unit: seconds, value: median(took), p99: percentile(took, 99)}, nil
}
