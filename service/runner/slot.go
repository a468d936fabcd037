package runner

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/protocol"
)

// runnerSocket is a slot's standard input. Its end is how the slot learns of the runner's death.
const runnerSocket = 0

// slotProcess runs one job at a time, on one thread, with no hand-off between goroutines.
type slotProcess struct {
	frames frameReader
	coder  codec.Coder
	// unsent holds frames that the runner has not yet taken.
	unsent  []byte
	scratch []byte
	null    int // /dev/null
}

func runSlot() error {
	if err := becomeSubreaper(); err != nil {
		return err
	}
	// Only the runner ends a slot. Catching these also gives jobs their default dispositions,
	// whatever the service was started with: exec keeps an ignored signal and resets a caught one.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGPIPE,
		unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGCONT)
	runtime.LockOSThread()
	if err := unblockSignals(); err != nil {
		return err
	}
	null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	s := &slotProcess{frames: frameReader{from: os.Stdin}, scratch: make([]byte, 64<<10), null: null}
	err = s.serve()
	// The attempt is already lost, and may be about to run again, so there is no grace.
	persist(func() bool { return !reapAll() || !signalTree(unix.SIGKILL) })
	if errors.Is(err, io.EOF) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		return nil
	}
	return err
}

// unblockSignals clears this thread's signal mask, which its children inherit.
func unblockSignals() error {
	return os.NewSyscallError("sigprocmask", unix.PthreadSigmask(unix.SIG_SETMASK, new(unix.Sigset_t), nil))
}

// reapAll reports whether any child is left.
func reapAll() bool {
	for {
		if pid, _, children := reapAny(); pid == 0 {
			return children
		}
	}
}

// signalTree signals every descendant, and reports whether it reached any. Parents come
// first, so that a script does not go on to its next line when its child dies.
func signalTree(signals ...unix.Signal) (reached bool) {
	for _, pid := range descendants(nil) {
		for _, sig := range signals {
			reached = unix.Kill(pid, sig) == nil || reached
		}
	}
	return reached
}

// serve returns when the runner is gone.
func (s *slotProcess) serve() error {
	for {
		// The pipes are made while the runner is still reporting the last job.
		job, err := newTree(s)
		if err != nil {
			return err
		}
		var l launch
		if err := s.awaitLaunch(&l); err != nil {
			return err
		}
		end, err := job.run(&l)
		if err != nil {
			return err
		}
		s.queue(opEnded, &end)
		if err := s.send(0); err != nil {
			return err
		}
		job.close()
	}
}

func (s *slotProcess) awaitLaunch(l *launch) error {
	for {
		op, body, err := s.frames.next()
		if err != nil {
			return err
		}
		if op == opLaunch {
			return s.coder.Decode(body, l)
		}
	}
}

func (s *slotProcess) queue(op protocol.Op, m protocol.Message) {
	s.unsent, _ = protocol.AppendFrame(s.unsent, &s.coder, op, 0, m) // far below a frame's bound
}

// send passes queued frames to the runner: all of them, or with MSG_DONTWAIT as many as it takes now.
func (s *slotProcess) send(flags int) error {
	for len(s.unsent) > 0 {
		n, err := unix.SendmsgN(runnerSocket, s.unsent, nil, nil, flags|unix.MSG_NOSIGNAL)
		switch {
		case err == nil:
			s.unsent = s.unsent[:copy(s.unsent, s.unsent[n:])]
		case errors.Is(err, unix.EAGAIN):
			return nil
		case !errors.Is(err, unix.EINTR):
			return err
		}
	}
	return nil
}
