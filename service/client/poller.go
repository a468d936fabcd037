package client

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/service/protocol"
)

// patience is how long a caller keeps its thread to read for its own reply, deaf to its context.
const patience = 2 * time.Millisecond

// poller reads the local connections of all the process's Clients, through one epoll set.
//
// A caller that finds nobody reading reads for itself, so a lone call wakes no other thread.
// When calls overlap or last, one goroutine reads until no reply is expected.
type poller struct {
	// expected counts the calls that await a reply, and the links that are closing.
	expected atomic.Int64
	// reading is held by whoever reads. It guards events and each link's framer.
	reading atomic.Bool
	events  [64]unix.EpollEvent

	mu    sync.Mutex
	fd    int // made for the first link, and kept
	links map[int32]*link
}

var polling poller

// add takes over conn, and reads it until it or alive ends.
func (p *poller) add(alive context.Context, conn *net.UnixConn, release func()) (*link, error) {
	socket, err := protocol.TakeSocket(conn)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	l := newLink(alive, socket, nil)
	l.socket = socket
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links == nil {
		if p.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
			return nil, errors.Join(os.NewSyscallError("epoll_create1", err), socket.Close())
		}
		p.links = map[int32]*link{}
	}
	fd := socket.Descriptor()
	if err := unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)}); err != nil {
		return nil, errors.Join(os.NewSyscallError("epoll_ctl", err), socket.Close())
	}
	p.links[int32(fd)] = l
	stop := context.AfterFunc(alive, func() { p.hangUp(l) })
	l.release = func() { stop(); release() }
	return l, nil
}

// hangUp has the reader come upon the link's end, as one more call that awaits it.
func (p *poller) hangUp(l *link) {
	if c := (&call{done: make(chan result, 1)}); l.enlist(c) != 0 {
		_ = l.socket.CloseRead() // it fails only if the link has just ended
		p.attend(c.done)
	}
}

// catchUp notices connections that ended while nobody read, so that no request is sent into doubt on one.
func (p *poller) catchUp() {
	if p.lead() {
		for p.read(0) > 0 && p.expected.Load() == 0 {
		}
		p.resign()
	}
}

// attend sees to it that done gets its result.
func (p *poller) attend(done chan result) {
	if !p.lead() {
		return
	}
	for began := time.Now(); len(done) == 0 && p.expected.Load() == 1 && time.Since(began) < patience; {
		p.read(patience)
	}
	p.resign()
}

func (p *poller) lead() bool { return !p.reading.Load() && p.reading.CompareAndSwap(false, true) }

// resign looks again after it lets go, since a caller that came before that relies on it.
func (p *poller) resign() {
	if p.reading.Store(false); p.expected.Load() > 0 && p.lead() {
		go p.readForAll()
	}
}

// readForAll waits in Go's poller, and so holds no thread. That poller has the set only
// meanwhile, or it would wake a thread for each reply to a lone caller.
func (p *poller) readForAll() {
	defer p.resign()
	drained := func(uintptr) bool {
		for p.expected.Load() > 0 {
			if p.read(0) == 0 {
				return false
			}
		}
		return true
	}
	if err := p.await(drained); err != nil { // out of descriptors
		p.read(patience)
	}
}

func (p *poller) await(done func(uintptr) bool) error {
	fd, err := unix.FcntlInt(uintptr(p.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_ = unix.SetNonblock(fd, true) // for NewFile; without it, Read fails
	set := os.NewFile(uintptr(fd), "epoll")
	defer set.Close()
	raw, err := set.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(done)
}

// read reads once from each link that has something, and returns their number.
func (p *poller) read(wait time.Duration) int {
	n, err := unix.EpollWait(p.fd, p.events[:], int(wait.Milliseconds()))
	if err != nil { // a signal
		return 1
	}
	for _, event := range p.events[:n] {
		p.mu.Lock()
		l := p.links[event.Fd]
		p.mu.Unlock()
		got, err := l.socket.ReadNow(l.framer.Space())
		if got > 0 {
			err = l.framer.Received(got)
		} else if err == nil {
			err = io.EOF
		}
		if err != nil && !errors.Is(err, unix.EAGAIN) {
			p.remove(event.Fd)
			_ = l.socket.Close()
			l.end(err)
		}
	}
	return n
}

func (p *poller) remove(fd int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, int(fd), nil) // it was added, and is still open
	delete(p.links, fd)
}
