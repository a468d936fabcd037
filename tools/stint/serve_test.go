package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

func statusOf(t *testing.T, s *stintbin.Service) protocol.Status {
	t.Helper()
	return stintbin.JSON[protocol.Status](t, s.OK("status", "--json"))[0]
}

func TestConcurrentSubmitsStartOneService(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	var submits []*background
	for range 12 {
		submits = append(submits, inBackground(t, s.Command("submit", "--kind", "mine", "--payload", "x")))
	}
	starts := 0
	for _, submit := range submits {
		starts += strings.Count(submit.ends(0), "started the service")
	}
	mustEqual(t, "starts", starts, 1)
	mustEqual(t, "jobs", statusOf(t, s).Jobs.Accepted, len(submits))
	s.OK("stop")
	mustEqual(t, "processes after stop", len(s.Processes()), 0)
}

func TestADetachedServiceKeepsNothingOfItsStarter(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	hear, held, err := os.Pipe()
	mustDo(t, err)
	defer hear.Close()
	submit := s.Command("submit", "--shell", "--", "until test -e go; do sleep 0.02; done")
	submit.Stdin, submit.Stdout, submit.Stderr, submit.ExtraFiles = held, held, held, []*os.File{held, held, held}
	submit.SysProcAttr.Setsid = true
	mustDo(t, submit.Run())
	mustDo(t, held.Close())
	mustDo(t, hear.SetReadDeadline(time.Now().Add(stintbin.Patience)))
	_, err = io.ReadAll(hear) // ends only when nobody holds the pipe
	mustDo(t, err)

	pid := statusOf(t, s).Pid
	session, _ := unix.Getsid(pid)
	mustEqual(t, "the service's session, which no terminal's hang-up reaches", session, pid)
	directory, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
	mustEqual(t, "its directory", directory, "/")
	mustDo(t, os.WriteFile(filepath.Join(s.Home, "go"), nil, 0o600))
	s.OK("wait", "1")
}

func TestGoRunLeavesAServiceThatOutlivesItsBinary(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	// -exec runs a copy and deletes it, as go run does with a binary that it does not cache.
	copied := filepath.Join(s.Home, "stint")
	script := fmt.Sprintf(`sh -c 'cp "$0" %[1]s && STINT_DIR=%[2]s HOME=%[3]s XDG_CONFIG_HOME= %[1]s "$@" && rm %[1]s'`, copied, s.Dir, s.Home)
	run := exec.Command("go", "run", "-exec", script, "./tools/stint", "run", "--", "sha256sum", "go.mod")
	direct := exec.Command("sha256sum", "go.mod")
	run.Dir, direct.Dir = "../..", "../.."
	want, err := direct.Output()
	mustDo(t, err)
	mustContain(t, inBackground(t, run).ends(0), string(want))

	// The runner goes too, so that the next job needs a new one from the deleted binary.
	service := statusOf(t, s).Pid
	for _, pid := range s.Processes() {
		if pid != service {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	mustEqual(t, "output", s.OK("run", "--idempotent", "--retry-delay", "0", "--", "echo", "still here"), "still here")
}

func TestALogThatNobodyReadsHaltsNothing(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	unread, stderr, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	defer stderr.Close()
	room, err := unix.FcntlInt(stderr.Fd(), unix.F_GETPIPE_SZ, 0)
	if err == nil {
		_, err = stderr.Write(make([]byte, room))
	}
	serve := s.Command("serve")
	serve.Stderr = stderr
	if err := errors.Join(err, serve.Start()); err != nil {
		t.Fatal(err)
	}
	stintbin.Eventually(t, "the service to answer", func() bool { return s.Run("status").Code == 0 })
	s.OK("run", "--", "true")
	s.OK("stop")
	if err := serve.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestADeepDataDirectory(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	s.Env = append(s.Env, "STINT_DIR="+filepath.Join(s.Home, strings.Repeat("a rather long name/", 20)))
	mustEqual(t, "output", s.OK("run", "--", "echo", "deep"), "deep")
	s.OK("stop")
	mustEqual(t, "result", s.OK("result", "1"), "deep")
}

func TestSystemdHearsOfReadinessAndStop(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	path := filepath.Join(s.Home, "notify")
	manager, err := net.ListenPacket("unixgram", path)
	mustDo(t, err)
	defer manager.Close()
	mustDo(t, manager.SetReadDeadline(time.Now().Add(stintbin.Patience)))
	hear := func() string {
		message := make([]byte, 100)
		n, _, err := manager.ReadFrom(message)
		mustDo(t, err)
		return string(message[:n])
	}
	s.Env = append(s.Env, "NOTIFY_SOCKET="+path)
	serve := inBackground(t, s.Command("serve"))
	mustEqual(t, "first", hear(), "READY=1")
	s.OK("status")
	mustDo(t, serve.Process.Signal(syscall.SIGTERM))
	mustEqual(t, "second", hear(), "STOPPING=1")
	serve.ends(0)
}

func TestOnlyACrashLeavesACrashFile(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	s.Restart()
	s.Stop()
	pattern := filepath.Join(s.Dir, "crash-*")
	files, _ := filepath.Glob(pattern)
	mustEqual(t, "files after a kill and a stop", len(files), 0)

	s.OK("serve", "--detach")
	status := statusOf(t, s)
	mustDo(t, syscall.Kill(status.Pid, syscall.SIGABRT)) // the runtime dies of it as of a panic
	stintbin.Eventually(t, "the service to die", func() bool { return len(s.Processes()) == 0 })
	s.Start()
	s.Stop()
	files, _ = filepath.Glob(pattern)
	mustEqual(t, "files after a crash", len(files), 1)
	crash, _ := os.ReadFile(files[0])
	mustContain(t, string(crash), status.Build, "goroutine ")
}

func TestTheDetachedLogIsBounded(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	log := &starter{}
	log.openLog(dir)
	defer log.log.Close()
	for range (serviceLogBackups + 2) * serviceLogMegabytes {
		_, _ = log.Write(make([]byte, 1<<20))
	}
	stintbin.Eventually(t, "old logs to go", func() bool {
		files, _ := os.ReadDir(dir)
		return len(files) == serviceLogBackups+1
	})
}
