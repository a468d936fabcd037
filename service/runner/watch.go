package runner

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/service/protocol"
)

const (
	// settle is how long a finished command's leftovers get to end by themselves, so
	// that a filter such as >(tee log) is not cut off in mid-flow.
	settle = 250 * time.Millisecond
	// reapEvery bounds how long an orphan stays a zombie; endingReapEvery, once the job waits for that.
	reapEvery       = time.Second
	endingReapEvery = 10 * time.Millisecond
	killEvery       = 100 * time.Millisecond
)

// What a slot polls while a job runs.
const (
	pollRunner = iota
	pollExit
	pollStdout
	pollStderr
	pollCount
)

// tree is one job in a slot: its first process and all that descend from it.
type tree struct {
	slot *slotProcess
	// pipes are stdout and stderr, each as read end and write end. The slot keeps the write
	// ends open, so a pipe wakes it only for data.
	pipes  [2][2]int
	pid    int
	pidfd  int
	exited bool
	end    ending

	// nextSignal is when the tree gets SIGTERM, or SIGKILL if it has had that. Zero is never.
	nextSignal time.Time
	terminated time.Time
}

func newTree(s *slotProcess) (*tree, error) {
	t := &tree{slot: s, pidfd: -1}
	for i := range t.pipes {
		if err := unix.Pipe2(t.pipes[i][:], unix.O_CLOEXEC); err != nil {
			return nil, os.NewSyscallError("pipe", err)
		}
	}
	return t, nil
}

func (t *tree) close() {
	for _, fd := range [...]int{t.pipes[0][0], t.pipes[0][1], t.pipes[1][0], t.pipes[1][1], t.pidfd} {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
}

// run returns when nothing of the job is left, or with an error when the runner is gone.
// The end is judged by processes, never by the pipes, which anyone may have been handed.
func (t *tree) run(l *launch) (ending, error) {
	if failure := t.start(l); failure != nil {
		return *failure, nil
	}
	for alive := true; alive; alive = t.reap() && !t.end.Retired {
		t.escalate()
		if err := t.poll(); err != nil {
			return t.end, err
		}
	}
	return t.end, t.drain()
}

// poll waits for something to happen, and passes on what output there is.
func (t *tree) poll() error {
	fds := [pollCount]unix.PollFd{
		pollRunner: {Fd: runnerSocket, Events: unix.POLLIN},
		pollExit:   {Fd: int32(t.pidfd), Events: unix.POLLIN},
		pollStdout: {Fd: int32(t.pipes[0][0]), Events: unix.POLLIN},
		pollStderr: {Fd: int32(t.pipes[1][0]), Events: unix.POLLIN},
	}
	if len(t.slot.unsent) > 0 { // the job waits for the runner, but can still be stopped
		fds[pollRunner].Events |= unix.POLLOUT
		fds[pollStdout].Fd, fds[pollStderr].Fd = -1, -1
	}
	if t.exited {
		fds[pollExit].Fd = -1
	}
	timeout := reapEvery
	if !t.nextSignal.IsZero() {
		timeout = endingReapEvery
	}
	if _, err := unix.Poll(fds[:], int(timeout.Milliseconds())); err != nil && !errors.Is(err, unix.EINTR) {
		return os.NewSyscallError("poll", err)
	}
	if fds[pollRunner].Revents&^unix.POLLOUT != 0 {
		op, _, err := t.slot.frames.next() // it can only be opStop or opKill
		if err != nil {
			return err
		}
		if t.reap(); t.terminated.IsZero() {
			t.end.Stopped, t.nextSignal = !t.exited, time.Now()
		}
		if op == opKill {
			t.terminated, t.nextSignal = time.Now(), time.Now()
		}
	}
	for i := range t.pipes {
		if fds[pollStdout+i].Revents != 0 {
			t.forward(i)
		}
	}
	return t.slot.send(unix.MSG_DONTWAIT)
}

// forward queues one read of a pipe that has data, and returns its size.
func (t *tree) forward(pipe int) int {
	n, _ := unix.Read(t.pipes[pipe][0], t.slot.scratch) // a pipe with data neither blocks nor fails
	if n > 0 {
		t.slot.queue(opStdout+protocol.Op(pipe), &chunk{t.slot.scratch[:n]})
	}
	return max(n, 1)
}

// drain passes on what the pipes held when the last process ended.
func (t *tree) drain() error {
	for i := range t.pipes {
		left, err := unix.IoctlGetUint32(t.pipes[i][0], unix.TIOCINQ)
		if err != nil {
			return os.NewSyscallError("measure a pipe", err)
		}
		for n := int(left); n > 0; {
			n -= t.forward(i)
		}
	}
	return nil
}

// reap collects the processes that have ended, and reports whether any is left.
func (t *tree) reap() bool {
	for {
		pid, status, children := reapAny()
		if pid == 0 {
			if children && t.exited && t.nextSignal.IsZero() {
				t.nextSignal = time.Now().Add(settle)
			}
			return children
		}
		if pid == t.pid && !t.exited {
			t.exited, t.end.Code = true, status.ExitStatus()
			if status.Signaled() {
				t.end.Signal, t.end.Code = int(status.Signal()), 128+int(status.Signal())
			}
		}
	}
}

// escalate sends the signal that is due.
func (t *tree) escalate() {
	if t.nextSignal.IsZero() || time.Now().Before(t.nextSignal) {
		return
	}
	if t.terminated.IsZero() {
		signalTree(unix.SIGTERM, unix.SIGCONT)
		t.terminated = time.Now()
		t.nextSignal = t.terminated.Add(grace)
		return
	}
	signalTree(unix.SIGKILL)
	t.nextSignal = time.Now().Add(killEvery)
	// What is left now is another user's, or stuck in the kernel. If that is the command
	// itself, the job is truly still running.
	t.end.Retired = t.exited && time.Since(t.terminated) > 2*grace
}
