package stintbin

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

// Service is a scratch data directory and the service on it. Its User is the test's own.
// When the test ends, the service and everything that it started are ended and removed.
type Service struct {
	User
	// Dir is the data directory, and Socket the service's socket.
	Dir, Socket string

	flags   []string
	process *exec.Cmd
	exited  chan struct{}
}

// New prepares a data directory, and starts nothing.
func New(t testing.TB) *Service {
	t.Helper()
	home, err := os.MkdirTemp("", "stint") // t.TempDir is closed to other users
	if err == nil {
		err = os.Chmod(home, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	s := &Service{Dir: filepath.Join(home, "data")}
	s.Socket = filepath.Join(s.Dir, protocol.SocketName)
	s.User = User{Binary: Path(t), Home: home, t: t}
	s.Env = []string{"PATH=" + filepath.Dir(s.Binary) + ":" + os.Getenv("PATH"), "HOME=" + home, "STINT_DIR=" + s.Dir}
	t.Cleanup(s.cleanUp)
	return s
}

// Start starts a service with these flags of `stint serve`.
func Start(t testing.TB, flags ...string) *Service {
	t.Helper()
	s := New(t)
	s.Start(flags...)
	return s
}

// StartShared starts a service that other users can reach: see As.
func StartShared(t testing.TB, flags ...string) *Service {
	t.Helper()
	s := New(t)
	s.Socket = filepath.Join(s.Home, protocol.SocketName)
	s.Env = append(s.Env, "STINT_SOCKET="+s.Socket)
	s.Start(append([]string{"--shared"}, flags...)...)
	return s
}

// As returns another user, with a home of their own. Without root, it skips the test.
func (s *Service) As(uid int) *User {
	s.t.Helper()
	NeedRoot(s.t)
	home := filepath.Join(s.Home, "user"+strconv.Itoa(uid))
	err := os.MkdirAll(home, 0o755)
	if err == nil {
		err = os.Chown(home, uid, uid)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	env := append(slices.Clone(s.Env), "HOME="+home)
	return &User{Binary: s.Binary, Home: home, Env: env, t: s.t, credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
}

// Start runs `stint serve` and returns once it answers. Without flags it uses the last ones.
func (s *Service) Start(flags ...string) {
	s.t.Helper()
	if len(flags) > 0 {
		s.flags = flags
	}
	log, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	process, exited := s.command(context.Background(), append([]string{"serve"}, s.flags...)), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	Eventually(s.t, "the service to answer", func() bool {
		select {
		case <-exited:
			s.t.Fatalf("the service ended with %v", process.ProcessState)
		default:
		}
		c, err := client.Dial(s.t.Context(), client.Options{Socket: s.Socket})
		if err != nil {
			return false
		}
		defer c.Close()
		_, err = c.Status(s.t.Context())
		return err == nil
	})
}

// Pid returns the process id of the service that Start started.
func (s *Service) Pid() int { return s.process.Process.Pid }

// Kill ends the service with SIGKILL. Its runner and jobs go on.
func (s *Service) Kill() { s.signal(syscall.SIGKILL) }

// Stop ends the service with SIGTERM, and returns its exit status.
func (s *Service) Stop() int { return s.signal(syscall.SIGTERM) }

// Restart kills the service and starts it again.
func (s *Service) Restart() {
	s.t.Helper()
	s.Kill()
	s.Start()
}

func (s *Service) signal(signal syscall.Signal) int {
	_ = s.process.Process.Signal(signal) // it may have ended already
	return s.Wait()
}

// Wait returns the service's exit status once it has ended.
func (s *Service) Wait() int {
	<-s.exited
	return s.process.ProcessState.ExitCode()
}

// Client returns a client of the service, which is closed when the test ends.
func (s *Service) Client() *client.Client {
	s.t.Helper()
	c, err := client.Dial(s.t.Context(), client.Options{Socket: s.Socket})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = c.Close() })
	return c
}

// Job returns a job as `show --json` prints it.
func (s *Service) Job(id string) protocol.Job {
	s.t.Helper()
	return JSON[protocol.Job](s.t, s.OK("show", "--json", id))[0]
}

// Await waits until the job is in the state, and returns it.
func (s *Service) Await(id string, state protocol.State) (job protocol.Job) {
	s.t.Helper()
	Eventually(s.t, "job "+id+" to be "+string(state), func() bool {
		if job = s.Job(id); job.State.Final() && job.State != state {
			s.t.Fatalf("job %s is %s (%s), want %s", id, job.State, job.Reason, state)
		}
		return job.State == state
	})
	return job
}

func (s *Service) logPath() string { return filepath.Join(s.Home, "serve.log") }

// Log returns what the services that Start started have written so far.
func (s *Service) Log() string {
	log, _ := os.ReadFile(s.logPath())
	return string(log)
}

// Processes returns the live processes that came from this Service. They detach, so
// they are known by its unique scratch directory in their environment or arguments.
func (s *Service) Processes() []int {
	var pids []int
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		environ, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "environ"))
		cmdline, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "cmdline"))
		exe, _ := os.Readlink(filepath.Join("/proc", entry.Name(), "exe"))
		mark := []byte(s.Home + "/")
		if bytes.Contains(environ, mark) || strings.HasPrefix(exe, s.Binary) && bytes.Contains(cmdline, mark) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (s *Service) cleanUp() {
	Eventually(s.t, "the service's processes to end", func() bool {
		pids := s.Processes()
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return len(pids) == 0
	})
	if log := s.Log(); s.t.Failed() && log != "" {
		s.t.Logf("the service's log ends:\n%s", log[max(0, len(log)-4000):])
	}
	Eventually(s.t, "the scratch directory to go", func() bool { return os.RemoveAll(s.Home) == nil })
}
