package runner

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	firstBackoff = 20 * time.Millisecond
	// maxBackoff is also how long a runner must live for the backoff to start afresh.
	maxBackoff = 10 * time.Second
	// maxRunnerLog bounds what one runner can put in the service's log.
	maxRunnerLog = 64 << 10
)

// SupervisorOptions says which service the runners work for.
type SupervisorOptions struct {
	// Socket is the service's socket.
	Socket string
	// Slots is how many jobs each runner offers to run at once. The service bounds the total.
	Slots  int
	Logger zerolog.Logger
}

// Supervisor keeps a runner alive for each user who needs one.
type Supervisor struct {
	options SupervisorOptions
	// cgroups is nil where there is none to use, and noCgroups then says why.
	cgroups   *cgroupRoot
	noCgroups error
	kept      sync.Map // the uids that have a keep goroutine

	// mu orders Close against starting a runner and writing to the log.
	mu     sync.Mutex
	closed bool
}

// NewSupervisor starts no runner yet. It clears away what runners of earlier services left.
func NewSupervisor(options SupervisorOptions) *Supervisor {
	if absolute, err := filepath.Abs(options.Socket); err == nil {
		options.Socket = absolute // runners start in the root directory
	}
	s := &Supervisor{options: options}
	if s.cgroups, s.noCgroups = findCgroupRoot(options.Socket); s.cgroups != nil {
		s.cgroups.sweep()
	}
	return s
}

// MemoryLimits returns nil if a job's memory can be bounded here, or else why not.
func (s *Supervisor) MemoryLimits() error { return s.noCgroups }

// Ensure has a runner kept alive for the user from now on. It does not wait for it.
func (s *Supervisor) Ensure(uid int) {
	if _, kept := s.kept.LoadOrStore(uid, struct{}{}); !kept {
		go s.keep(uid)
	}
}

// Close stops starting runners. Those that are alive finish their jobs and exit by themselves.
func (s *Supervisor) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}

// whileOpen runs do and reports true, unless Close came first.
func (s *Supervisor) whileOpen(do func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		do()
	}
	return !s.closed
}

func (s *Supervisor) keep(uid int) {
	log := s.options.Logger.With().Int("uid", uid).Logger()
	for pause := firstBackoff; ; pause = min(2*pause, maxBackoff) {
		began := time.Now()
		err := s.runOnce(uid, log)
		if time.Since(began) > maxBackoff {
			pause = firstBackoff
		}
		if !s.whileOpen(func() { log.Warn().Err(err).Stringer("restart_in", pause).Msg("the runner ended") }) {
			return
		}
		time.Sleep(pause)
	}
}

// runOnce starts a runner and returns when it, and all that it started, is gone.
func (s *Supervisor) runOnce(uid int, log zerolog.Logger) (err error) {
	settings := settings{Socket: s.options.Socket, Slots: s.options.Slots, Computes: uid == os.Geteuid()}
	cmd := reexecCommand(roleRunner, socketFlag(settings.Socket))
	if settings.Computes {
		cmd.Env = append(cmd.Env, "TMPDIR="+os.TempDir())
	} else if cmd.SysProcAttr.Credential, err = credentialOf(uid); err != nil {
		return err
	}
	if err := WithholdDescriptors(); err != nil {
		return err
	}
	complaints, stderr, err := os.Pipe()
	if err != nil {
		return err
	}
	go s.relay(complaints, log)
	defer stderr.Close()
	cmd.Stderr = stderr
	var stdin io.WriteCloser
	if !s.whileOpen(func() {
		if stdin, err = cmd.StdinPipe(); err == nil {
			err = runnerPace.start(cmd)
		}
	}) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("start the runner: %w", err)
	}

	// The runner does nothing before it has its settings, so all its children are born in the cgroup.
	var uncontained error
	if s.cgroups != nil {
		if settings.Cgroup, uncontained = s.cgroups.enclose(cmd.Process.Pid, uid); uncontained == nil {
			defer settings.Cgroup.destroy()
		}
	}
	s.whileOpen(func() { log.Info().Int("pid", cmd.Process.Pid).AnErr("cgroup", uncontained).Msg("runner started") })
	_ = json.NewEncoder(stdin).Encode(settings) // if it has died, Wait says how
	_ = stdin.Close()
	return cmd.Wait()
}

// relay copies a runner's standard error, such as a panic, to the service's log.
func (s *Supervisor) relay(complaints *os.File, log zerolog.Logger) {
	defer complaints.Close()
	for lines := bufio.NewScanner(io.LimitReader(complaints, maxRunnerLog)); lines.Scan(); {
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			s.whileOpen(func() { log.Warn().Bytes("text", line).Msg("the runner says") })
		}
	}
}
