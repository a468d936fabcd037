package runner

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

// startPause slows a worker that can start no slot, and so releases every job that it claims.
const startPause = time.Second

// Pool runs jobs in slot processes, which it starts as they are needed. It makes this
// process a subreaper, and takes any child that is not a slot for what a dead slot left.
// So a program has one Pool and starts no other children.
type Pool struct {
	connection []string
	cgroup     *runnerCgroup // nil where there is none

	mu   sync.Mutex
	idle []*slot
	// spared holds the slots, and the children that this process had before the pool.
	spared map[int]bool
}

// NewPool returns a pool. Connection holds the flags with which the stint command reaches
// the jobs' service; Enclosing gives them to a process inside a job.
func NewPool(connection ...string) (*Pool, error) {
	if err := becomeSubreaper(); err != nil {
		return nil, err
	}
	p := &Pool{connection: connection, spared: map[int]bool{}}
	if _, _, children := reapAny(); children {
		for _, pid := range descendants(nil) {
			p.spared[pid] = true
		}
	}
	return p, WithholdDescriptors()
}

// Close ends the slots. Call it when no job is running.
func (p *Pool) Close() {
	for _, s := range p.idle {
		_ = s.conn.Close()
		_ = s.process.Wait() // it held no job
	}
	p.idle = nil
}

// slot is the runner's end of a slot process.
type slot struct {
	process *exec.Cmd
	conn    *os.File
	frames  frameReader
	coder   codec.Coder
	request []byte
}

// run returns when the job's whole tree is gone. If ctx ends or a writer fails, the tree is
// stopped; if overdue ends, it is killed. An error is one for a client.Handler to return.
func (p *Pool) run(ctx, overdue context.Context, l *launch, stdout, stderr io.Writer) (ending, error) {
	s, err := p.launch(l)
	if err != nil {
		fmt.Fprintln(os.Stderr, "stint: cannot start a slot:", err)
		select {
		case <-time.After(startPause):
		case <-ctx.Done():
		}
		return ending{}, client.Release(fmt.Errorf("cannot start a slot: %w", err))
	}
	stop, unwatch := s.tellWhen(ctx, opStop)
	_, unwatchOverdue := s.tellWhen(overdue, opKill)
	end, err := s.follow(stdout, stderr, stop)
	unwatch()
	unwatchOverdue()
	switch {
	case err != nil:
		return end, client.Lost(fmt.Errorf("its slot process died (%s)", p.discard(s)))
	case end.Retired:
		p.discard(s)
	default:
		p.mu.Lock()
		p.idle = append(p.idle, s)
		p.mu.Unlock()
	}
	return end, nil
}

// launch hands the job to a slot. After an error nothing was started.
func (p *Pool) launch(l *launch) (*slot, error) {
	for {
		s, fresh, err := p.take()
		if err != nil {
			return nil, err
		}
		// A payload and an environment at their bounds are far below a frame's.
		s.request, _ = protocol.AppendFrame(s.request[:0], &s.coder, opLaunch, 0, l)
		if _, err = s.conn.Write(s.request); err == nil {
			return s, nil
		}
		if p.discard(s); fresh {
			return nil, err
		}
	}
}

func (p *Pool) take() (s *slot, fresh bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		s, p.idle = p.idle[last], p.idle[:last]
		return s, false, nil
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, true, os.NewSyscallError("socketpair", err)
	}
	_ = unix.SetNonblock(pair[0], true) // only so that Go's poller serves it
	ours, theirs := os.NewFile(uintptr(pair[0]), "slot"), os.NewFile(uintptr(pair[1]), "runner")
	defer theirs.Close()
	s = &slot{process: reexecCommand(roleSlot, p.connection...), conn: ours, frames: frameReader{from: bufio.NewReader(ours)}}
	s.process.Stdin, s.process.Stderr = theirs, os.Stderr
	if err := slotPace.start(s.process); err != nil {
		_ = ours.Close()
		return nil, true, err
	}
	p.spared[s.process.Process.Pid] = true
	return s, true, nil
}

// discard ends a slot, kills the tree that it leaves to this process, and says how the slot ended.
func (p *Pool) discard(s *slot) string {
	_ = s.conn.Close()
	_ = s.process.Process.Kill()
	_ = s.process.Wait() // the state below has the answer
	p.mu.Lock()
	delete(p.spared, s.process.Process.Pid)
	p.mu.Unlock()
	persist(p.killStrays)
	return s.process.ProcessState.String()
}

// killStrays reports whether there was none left to kill.
func (p *Pool) killStrays() bool {
	p.mu.Lock() // a slot that is being started is not yet spared
	defer p.mu.Unlock()
	none := true
	for _, pid := range descendants(p.spared) {
		if unix.Kill(pid, unix.SIGKILL) == nil {
			none = false
		}
		_, _ = unix.Wait4(pid, nil, unix.WNOHANG|unix.WALL, nil) // fails until its parent has gone
	}
	return none
}

// tellWhen sends op once, when ctx ends or tell is called. After unwatch it cannot reach the slot's next job.
func (s *slot) tellWhen(ctx context.Context, op protocol.Op) (tell, unwatch func()) {
	tell = sync.OnceFunc(func() {
		frame, _ := protocol.AppendFrame(nil, new(codec.Coder), op, 0, &chunk{})
		_, _ = s.conn.Write(frame) // follow notices a dead slot
	})
	stop := context.AfterFunc(ctx, tell)
	return tell, func() {
		if !stop() {
			tell() // waits for the first call
		}
	}
}

// follow passes on the job's output until it has ended. It fails only if the slot does.
func (s *slot) follow(stdout, stderr io.Writer, stop func()) (end ending, err error) {
	for {
		op, body, err := s.frames.next()
		if err != nil {
			return end, err
		}
		if op == opEnded {
			err := s.coder.Decode(body, &end)
			return end, err
		}
		var output chunk
		if err := s.coder.Decode(body, &output); err != nil {
			return end, err
		}
		to := stdout
		if op == opStderr {
			to = stderr
		}
		if _, err := to.Write(output.Data); err != nil && end.refusal == nil {
			end.refusal = err
			stop()
		}
	}
}
