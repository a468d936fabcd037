package main_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

// stubbornTree is a script whose three processes ignore SIGTERM. One is in a session of its
// own, and an orphan. Each adds its pid to the file "pids".
const stubbornTree = `trap '' TERM
(setsid sh -c 'echo $$ >>pids; exec sleep 600' &)
sh -c 'echo $$ >>pids; exec sleep 600' &
echo $$ >>pids; wait`

func awaitPids(t *testing.T, dir string, count int) (pids []int) {
	t.Helper()
	stintbin.Eventually(t, "the job's processes to start", func() bool { return strings.Count(contentOf(dir, "pids"), "\n") >= count })
	for word := range strings.FieldsSeq(contentOf(dir, "pids")) {
		pid, _ := strconv.Atoi(word)
		pids = append(pids, pid)
	}
	return pids
}

// stillRuns is false for a zombie, whose command line is empty.
func stillRuns(pid int) bool { return contentOf("/proc", strconv.Itoa(pid)+"/cmdline") != "" }

func awaitGone(t *testing.T, pids ...int) {
	t.Helper()
	stintbin.Eventually(t, fmt.Sprint("the end of processes ", pids), func() bool { return !slices.ContainsFunc(pids, stillRuns) })
}

// processesAs returns the service's runners or slots.
func processesAs(s *stintbin.Service, role string) []int {
	return slices.DeleteFunc(s.Processes(), func(pid int) bool {
		return !strings.HasPrefix(contentOf("/proc", strconv.Itoa(pid)+"/cmdline"), "stint\x00"+role+"\x00")
	})
}

func signalAll(t *testing.T, signal syscall.Signal, pids []int) {
	t.Helper()
	if len(pids) == 0 {
		t.Fatal("there is no process to signal")
	}
	for _, pid := range pids {
		if err := syscall.Kill(pid, signal); err != nil && stillRuns(pid) {
			t.Fatal(err)
		}
	}
}

func TestACommandOutlivesItsService(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	id := s.OK("submit", "--", "sh", "-c", "echo run >>runs; echo before; "+untilReleased+"; seq 1000000 | tee copy; echo >printed")
	stintbin.Eventually(t, "live output", func() bool { return s.Run("logs", id).Stdout == "before\n" })
	old := append(processesAs(s, "runner"), processesAs(s, "slot")...)
	s.Kill()
	releaseJobs(t, s.Home)
	awaitFile(t, s.Home, "printed") // far more than the pipes and buffers hold
	s.Start()

	job := s.Await(id, protocol.Succeeded)
	if runs := contentOf(s.Home, "runs"); runs != "run\n" || job.Attempt != 1 {
		t.Errorf("attempt %d, runs %q", job.Attempt, runs)
	}
	if got := s.Exits(0, "logs", id).Stdout; got != "before\n"+contentOf(s.Home, "copy") {
		t.Errorf("the %d bytes of output differ from what was printed", len(got))
	}
	awaitGone(t, old...)
	s.OK("run", "--", "true")
}

func TestKillingTheRunnerOrASlotLosesTheAttemptAndEndsItsTree(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"runner", "slot"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			s := stintbin.Start(t, "--lease", "1h")
			id := s.OK("submit", "--attempts", "3", "--", "sh", "-c", stubbornTree)
			tree := awaitPids(t, s.Home, 3)
			signalAll(t, syscall.SIGKILL, processesAs(s, role))
			s.Await(id, protocol.Unknown)
			awaitGone(t, tree...)

			again := s.OK("submit", "--idempotent", "--retry-delay", "1ms", "--", "sh", "-c", `[ $STINT_ATTEMPT = 2 ] || { echo >started; sleep 600; }`)
			awaitFile(t, s.Home, "started")
			signalAll(t, syscall.SIGKILL, processesAs(s, role))
			if job := s.Await(again, protocol.Succeeded); job.Attempt != 2 {
				t.Errorf("the idempotent job succeeded on attempt %d", job.Attempt)
			}

			// The new runner, which knows nothing of the first job, left it alone.
			if job := s.Job(id); job.State != protocol.Unknown || job.Attempt != 1 {
				t.Errorf("the first job is %s on attempt %d", job.State, job.Attempt)
			}
			s.OK("resolve", id, "--as", "succeeded", "--note", "checked by hand")
			s.Await(id, protocol.Succeeded)
		})
	}
}

func TestADeadSlotCostsNoOtherJob(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t, "--slots", "2")
	bystander := s.OK("submit", "--", "sh", "-c", "echo >started; "+untilReleased)
	awaitFile(t, s.Home, "started")
	idle, err := strconv.Atoi(s.OK("run", "--", "sh", "-c", "echo $PPID"))
	if err != nil {
		t.Fatal(err)
	}
	signalAll(t, syscall.SIGKILL, []int{idle})
	stintbin.Eventually(t, "the slot's last thread to end", func() bool {
		return strings.Contains(contentOf("/proc", strconv.Itoa(idle)+"/status"), "\nThreads:\t1\n") && !stillRuns(idle)
	})
	s.OK("run", "--", "true")
	s.Await(s.OK("submit", "--", "sh", "-c", "kill -KILL $PPID; sleep 600"), protocol.Unknown)
	releaseJobs(t, s.Home)
	s.Await(bystander, protocol.Succeeded)
}

func TestCancelEndsATreeThatIgnoresSIGTERM(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	id := s.OK("submit", "--", "sh", "-c", stubbornTree)
	tree := awaitPids(t, s.Home, 3)
	s.Run("cancel", id)
	s.Await(id, protocol.Canceled)
	if slices.ContainsFunc(tree, stillRuns) {
		t.Errorf("some of %v outlived the job", tree)
	}
}

func TestAStoppedCommandMayCleanUp(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	id := s.OK("submit", "--", "sh", "-c", `trap 'sleep 0.1 && echo cleaned; exit 1' TERM; echo >started; while :; do sleep 0.02; done`)
	awaitFile(t, s.Home, "started")
	s.Run("cancel", id)
	s.Await(id, protocol.Canceled)
	if got := s.OK("logs", id); got != "cleaned" {
		t.Errorf("the output is %q", got)
	}

	// Exit code 0 in answer to a timeout is not a success.
	late := s.OK("submit", "--timeout", "500ms", "--", "sh", "-c", `trap 'exit 0' TERM; while :; do sleep 0.02; done`)
	if reason := s.Await(late, protocol.Failed).Reason; !strings.Contains(reason, "timed out") {
		t.Errorf("the reason is %q", reason)
	}
}

func TestWhatACommandLeavesBehindIsStopped(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	if got := s.OK("run", "--", "sh", "-c", "setsid sleep 600 & echo $! >pids; echo done"); got != "done" {
		t.Errorf("the output is %q", got)
	}
	if pid := awaitPids(t, s.Home, 1)[0]; stillRuns(pid) {
		t.Errorf("process %d outlived the job", pid)
	}
}

func TestARunnerEndsItsJobsWhenTheDirectoryIsDeleted(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	s.OK("submit", "--", "sh", "-c", "echo $$ >pids; exec sleep 600")
	left := slices.Concat(awaitPids(t, s.Home, 1), processesAs(s, "runner"), processesAs(s, "slot"))
	s.Kill()
	if err := os.RemoveAll(s.Dir); err != nil {
		t.Fatal(err)
	}
	awaitGone(t, left...)
}

func TestCommandsRunAfterTheBinaryIsRemoved(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	binary := s.Binary
	s.Binary = binary + "-replaced"
	if err := os.Link(binary, s.Binary); err != nil {
		t.Fatal(err)
	}
	s.Start()
	if err := os.Remove(s.Binary); err != nil {
		t.Fatal(err)
	}
	s.Binary = binary
	if got := s.OK("run", "--", "echo", "ran"); got != "ran" {
		t.Errorf("the output is %q", got)
	}
}
