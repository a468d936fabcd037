package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

// Killed is the exit code of a service that SIGKILL ended.
const Killed = 128 + int(syscall.SIGKILL)

// ErrExited is Ready's error for a service that ended first.
var ErrExited = errors.New("the service exited")

// Service says how to run `stint serve`. It can be started again and again.
type Service struct {
	Binary string
	// Home is an existing directory of this service alone, for its socket and its messages.
	Home string
	// Dir is the data directory.
	Dir string
	// Flags are added to the command line, and Env to the environment.
	Flags, Env []string
}

// Socket is where the service listens.
func (s Service) Socket() string { return filepath.Join(s.Home, protocol.SocketName) }

// LogFile holds the messages of every run so far.
func (s Service) LogFile() string { return filepath.Join(s.Home, "service.log") }

// LastWords returns the end of the messages.
func (s Service) LastWords() string {
	log, _ := os.ReadFile(s.LogFile()) // no file, no words
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(len(lines)-12, 0):], "\n")
}

// Process is one run of a service.
type Process struct {
	Pid     int
	process *os.Process
	socket  string
	exited  chan struct{}
	code    int
}

// Start runs the service, and does not wait for it to answer. It dies if this process does.
func (s Service) Start() (*Process, error) {
	log, err := os.OpenFile(s.LogFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	serve := exec.Command(s.Binary, append([]string{"serve", "--dir", s.Dir, "--socket", s.Socket()}, s.Flags...)...)
	serve.Dir, serve.Stdout, serve.Stderr = s.Home, log, log
	serve.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Home}, s.Env...)
	serve.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := serve.Start(); err != nil {
		return nil, err
	}
	p := &Process{Pid: serve.Process.Pid, process: serve.Process, socket: s.Socket(), exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = serve.Wait() // the status says it all
		p.code = serve.ProcessState.ExitCode()
		if status, ok := serve.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			p.code = 128 + int(status.Signal())
		}
	}()
	return p, nil
}

// Ready waits until the service answers.
func (p *Process) Ready(ctx context.Context) error {
	for {
		if c, err := client.Dial(ctx, client.Options{Socket: p.socket, ResendFor: time.Nanosecond}); err == nil {
			_, err = c.Status(ctx)
			if _ = c.Close(); err == nil {
				return nil
			}
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%w with code %d", ErrExited, p.code)
		case <-ctx.Done():
			return fmt.Errorf("the service does not answer: %w", context.Cause(ctx))
		case <-time.After(time.Millisecond):
		}
	}
}

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait returns the exit code, which is 128 + the signal if one ended the process.
func (p *Process) Wait() int {
	<-p.exited
	return p.code
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.process.Signal(signal) }

// Kill sends SIGKILL and returns the exit code.
func (p *Process) Kill() int {
	p.Signal(syscall.SIGKILL)
	return p.Wait()
}

// Stop sends SIGTERM and returns the exit code. When ctx ends it kills instead.
func (p *Process) Stop(ctx context.Context) int {
	p.Signal(syscall.SIGTERM)
	defer context.AfterFunc(ctx, func() { p.Kill() })()
	return p.Wait()
}

// KillRunners ends the runners that this service started, which outlive it by design.
// It knows them by the binary and by the socket on their command line.
func (s Service) KillRunners() {
	for s.signalRunners() > 0 {
		time.Sleep(time.Millisecond)
	}
}

func (s Service) signalRunners() (found int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if exe, _ := os.Readlink("/proc/" + entry.Name() + "/exe"); err != nil || exe != s.Binary {
			continue
		}
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline") // empty if it has ended
		args := bytes.Split(line, []byte{0})
		ours := slices.ContainsFunc(args, func(arg []byte) bool { return bytes.HasSuffix(arg, []byte(s.Socket())) })
		if ours && string(args[1]) != "serve" && syscall.Kill(pid, syscall.SIGKILL) == nil {
			found++
		}
	}
	return found
}
