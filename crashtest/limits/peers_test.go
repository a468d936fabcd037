package limits

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

func TestAClientThatNeverReadsCostsLittleAndCannotHoldUpAStop(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t, "--drain", "1h")
	c := s.Client()
	id := must(c.Submit(t.Context(), client.Spec{Kind: "task"})).ID
	session := must(c.NewSession(client.SessionOptions{Kinds: []string{"task"}}))
	a := must(session.Claim(t.Context(), 1, 0)).Attempts[0]
	must(session.ReportAndClaim(t.Context(), []client.Report{a.Succeeded(make([]byte, protocol.MaxPayload))}, 0))

	// One asks for answers that the sequencer gives, and one for answers that are read from the log.
	for _, request := range []protocol.Request{&protocol.Wait{IDs: []uint64{id}}, &protocol.GetResult{ID: id}} {
		deaf, requests := must(net.Dial("unix", s.Socket)), bytes.Repeat(frame(request), 10_000)
		defer deaf.Close()
		stintbin.Eventually(t, "the service to stop reading", func() bool {
			must(0, deaf.SetWriteDeadline(time.Now().Add(time.Second)))
			_, err := deaf.Write(requests)
			return errors.Is(err, os.ErrDeadlineExceeded)
		})
	}
	must(c.Submit(t.Context(), client.Spec{Kind: "task"}))
	if peak := statusBytes(s.Pid(), "VmHWM"); peak > 200<<20 {
		t.Errorf("the service peaked at %d MiB", peak>>20)
	}
	defer time.AfterFunc(stintbin.Patience, s.Kill).Stop()
	if code := s.Stop(); code != 0 {
		t.Fatalf("the service exited %d", code)
	}
	s.OK("verify")
}

func startWorker(t *testing.T, s *stintbin.Service, handler ...string) *exec.Cmd {
	worker := s.Command(append([]string{"work", "--kind", "task", "--"}, handler...)...)
	must(0, worker.Start())
	t.Cleanup(func() { _ = worker.Wait() }) // the test's end kills it
	return worker
}

// ticks returns the processor time of a process, in hundredths of a second.
func ticks(pid int) int {
	stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return must(strconv.Atoi(fields[11])) + must(strconv.Atoi(fields[12]))
}

func TestAWorkerKilledWhileItWaitsLeavesNoClaimAndNoSpin(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t, "--lease", "1h", "--slots", "0")
	c := s.Client()
	// A worker's interest is logged by its first claim, which then waits.
	doomed, before := startWorker(t, s, "false"), uint64(1)
	stintbin.Eventually(t, "the worker to wait", func() bool { return must(c.Status(t.Context())).Seq > before })
	must(0, doomed.Process.Kill())
	stintbin.Eventually(t, "the worker to be gone", func() bool { return must(c.Status(t.Context())).Workers == 0 })

	id := must(c.Submit(t.Context(), client.Spec{Kind: "task", Payload: []byte("hello")})).ID
	stintbin.Eventually(t, "a whole second with no processor time", func() bool {
		before := ticks(s.Pid())
		time.Sleep(time.Second)
		return ticks(s.Pid()) == before
	})
	startWorker(t, s, "cat")
	if job := must(c.Wait(t.Context(), id)); job.State != client.Succeeded || job.Attempt != 1 {
		t.Errorf("the job is %s at attempt %d: %s", job.State, job.Attempt, job.Reason)
	}
}

func TestAJobWithHoursLeftDoesNotOutlastItsWorker(t *testing.T) {
	// A stopped process is what a machine that has died looks like: only the lease can tell.
	for _, row := range []struct {
		signal      syscall.Signal
		lease, says string
	}{{syscall.SIGKILL, "1h", "process died"}, {syscall.SIGSTOP, "2s", "lease ended"}} {
		t.Run(row.signal.String(), func(t *testing.T) {
			t.Parallel()
			s := stintbin.Start(t, "--lease", row.lease, "--slots", "0")
			id := s.OK("submit", "--kind", "task", "--payload", "", "--timeout", "5h")
			worker := startWorker(t, s, "sleep", "10000")
			s.Await(id, protocol.Running)
			must(0, worker.Process.Signal(row.signal))
			if job := s.Await(id, protocol.Unknown); !strings.Contains(job.Reason, row.says) {
				t.Errorf("the reason is %q", job.Reason)
			}
		})
	}
}
