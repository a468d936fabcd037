package main_test

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

func startStintWork(t *testing.T, s *stintbin.Service, args ...string) *exec.Cmd {
	t.Helper()
	worker := s.Command(append([]string{"work"}, args...)...)
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = worker.Wait() })
	return worker
}

func TestAHandlerTurnsPayloadIntoResult(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	startStintWork(t, s, "--queue", "q", "--kind", "script", "--concurrency", "2", "--", "sh")
	submit := func(script string) string {
		return s.OK("submit", "--queue", "q", "--kind", "script", "--attempts", "2", "--retry-delay", "1ms", "--payload", script)
	}

	id := submit(`echo "result of $STINT_ATTEMPT"; echo remark >&2; [ $STINT_ATTEMPT = 2 ]`)
	s.Await(id, protocol.Succeeded)
	if result, logs := s.OK("result", id), s.Exits(0, "logs", id); result != "result of 2" || logs.Stdout != "" || logs.Stderr != "remark\n" {
		t.Errorf("result %q, output %+v", result, logs)
	}
	if job := s.Await(submit("head -c 1048576 /dev/zero"), protocol.Succeeded); job.ResultSize != protocol.MaxPayload {
		t.Errorf("the result has %d bytes", job.ResultSize)
	}
	for _, script := range []string{"head -c 1048577 /dev/zero", "yes"} {
		if job := s.Await(submit(script), protocol.Failed); job.Attempt != 1 || !strings.Contains(job.Reason, "at most 1.0 MiB") {
			t.Errorf("%s: attempt %d, %q", script, job.Attempt, job.Reason)
		}
	}
}

func TestWorkFinishesWhatItHoldsOnSIGTERM(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	held, next := s.OK("submit", "--kind", "slow", "--payload", "a"), s.OK("submit", "--kind", "slow", "--payload", "b")
	worker := s.Command("work", "--kind", "slow", "--", "sh", "-c", "stint progress 50% halfway; echo >started; "+untilReleased+"; cat")
	messages, err := worker.StderrPipe()
	if err == nil {
		err = worker.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	awaitFile(t, s.Home, "started")
	if p := s.Job(held).Progress; p == nil || p.Text != "halfway" {
		t.Errorf("the progress is %+v", p)
	}
	signalAll(t, syscall.SIGTERM, []int{worker.Process.Pid})
	if _, err := messages.Read(make([]byte, 200)); err != nil { // it says that it is finishing
		t.Fatal(err)
	}
	releaseJobs(t, s.Home)
	if err := worker.Wait(); err != nil {
		t.Fatal(err)
	}
	if result, job := s.OK("result", held), s.Job(next); result != "a" || job.Attempt != 0 {
		t.Errorf("result %q; the next job is on attempt %d", result, job.Attempt)
	}
}

func TestKillingWorkEndsItsHandlers(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t, "--lease", "1h")
	id := s.OK("submit", "--kind", "slow", "--payload", "a")
	worker := startStintWork(t, s, "--kind", "slow", "--", "sh", "-c", stubbornTree)
	tree := awaitPids(t, s.Home, 3)
	signalAll(t, syscall.SIGKILL, []int{worker.Process.Pid})
	s.Await(id, protocol.Unknown)
	awaitGone(t, tree...)
}

func TestWorkRunsCommands(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t, "--slots", "0")
	startStintWork(t, s, "--kind", "command")
	if got := s.OK("run", "--env", "WHO=me", "--", "printenv", "WHO"); got != "me" {
		t.Errorf("the output is %q", got)
	}
}

func TestWorkRefusesBadUsageBeforeItClaims(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	id := s.OK("submit", "--kind", "k", "--payload", "a")
	for cause, args := range map[string][]string{
		"name a handler":        {"--kind", "k"},
		"leave out the handler": {"--kind", "command", "--", "cat"},
		"--concurrency":         {"--kind", "k", "--concurrency", "0", "--", "cat"},
		"./typo":                {"--kind", "k", "--", "./typo"},
	} {
		if got := s.Exits(2, append([]string{"work"}, args...)...).Stderr; !strings.Contains(got, cause) {
			t.Errorf("%q: %s", args, got)
		}
	}
	if job := s.Job(id); job.Attempt != 0 {
		t.Errorf("the job is on attempt %d", job.Attempt)
	}
}
