package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// process is a server that the benchmark started.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// command prepares a program whose home is dir, so that it meets none of the user's settings or services.
func command(ctx context.Context, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "XDG_RUNTIME_DIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return cmd
}

// output runs a command to its end.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, stderr.String())
	}
	return string(out), nil
}

// launch starts a server and returns as soon as it answers. It is killed if the command's context ends.
func launch(ctx context.Context, cmd *exec.Cmd, answers func() error) (*process, error) {
	p := &process{cmd: cmd, log: filepath.Join(cmd.Dir, "server.log"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // a server ends by our signal; any other end shows as a failed request
		close(p.exited)
	}()
	for {
		if err = answers(); err == nil {
			return p, nil
		}
		select {
		case <-p.exited:
			return nil, p.explain(fmt.Errorf("%s ended before it answered: %w", filepath.Base(cmd.Path), err))
		case <-ctx.Done():
			p.kill()
			return nil, p.explain(err)
		case <-time.After(time.Millisecond):
		}
	}
}

// explain adds the end of the server's log to an error.
func (p *process) explain(err error) error {
	if err == nil {
		return nil
	}
	log, _ := os.ReadFile(p.log) // the error stands without it
	return fmt.Errorf("%w\nthe server's log ends:\n%s", err, log[max(len(log)-1000, 0):])
}

// kill is kill -9 of the server and whatever it forked.
func (p *process) kill() {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // fails only if it has just ended
		<-p.exited
	}
}

// end asks the server to exit, and kills it if it does not.
func (p *process) end(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // fails only if it has ended
	select {
	case <-p.exited:
	case <-time.After(10 * time.Second):
		p.kill()
	}
}

// resident returns the server's resident set in bytes.
func (p *process) resident() (float64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var size, pages int
	_, err = fmt.Sscan(string(statm), &size, &pages)
	return float64(pages * os.Getpagesize()), err
}

// cpu returns the processor time of the server and its main thread's live children.
func (p *process) cpu() time.Duration {
	pid := p.cmd.Process.Pid
	total := processCPU(pid)
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid)) // the server may have ended
	for child := range strings.FieldsSeq(string(children)) {
		pid, _ := strconv.Atoi(child)
		total += processCPU(pid)
	}
	return total
}

// processCPU reads the clock that clock_getcpuclockid(3) names. It is 0 for a process that has ended.
func processCPU(pid int) time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|2), &used)
	return time.Duration(used.Nano())
}

// until polls a condition that its system offers no prompt way to wait for.
func until(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
