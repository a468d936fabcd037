package server

import (
	"errors"
	"os"
	"sync"

	"github.com/stint/stint/service/sequencer"
	"golang.org/x/sys/unix"
)

// largeFrame is the size at which decoding is worth a goroutine of its own.
const largeFrame = 16 << 10

// errWouldWait stops the poller's reading of a connection, with the frame left unhandled.
var errWouldWait = errors.New("the request would hold up other connections")

// poller reads every ordinary local connection on one goroutine, which takes about a third less CPU
// for a small request than a goroutine for each. As soon as a connection is not ordinary (it would
// have to wait, sends a large frame, errs or ends) it goes back to its own goroutine for good.
type poller struct {
	fd     int
	file   *os.File
	writer *sequencer.Sequencer

	mu    sync.Mutex
	polls map[int32]*poll
}

type poll struct {
	*connection
	socket   *socket
	returned chan struct{}
}

func newPoller(writer *sequencer.Sequencer) (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err == nil {
		err = unix.SetNonblock(fd, true) // so that Go waits for it as for any other file
	}
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	p := &poller{fd: fd, file: os.NewFile(uintptr(fd), "epoll"), writer: writer, polls: map[int32]*poll{}}
	raw, err := p.file.SyscallConn()
	if err != nil {
		return nil, err
	}
	go func() { _ = raw.Read(p.drain()) }() // until close
	return p, nil
}

func (p *poller) close() { _ = p.file.Close() }

// serve reads the connection for as long as it is ordinary.
func (p *poller) serve(c *connection, s *socket) {
	entry := &poll{connection: c, socket: s, returned: make(chan struct{})}
	c.polled = true
	p.mu.Lock()
	err := unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, s.fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(s.fd)})
	if err == nil {
		p.polls[int32(s.fd)] = entry
	}
	p.mu.Unlock()
	if err == nil {
		<-entry.returned
	}
	c.polled = false
}

// drain returns the function that reads until no connection has anything more.
func (p *poller) drain() func(uintptr) bool {
	events := make([]unix.EpollEvent, 128)
	var last int32
	return func(uintptr) (done bool) {
		for {
			n, err := unix.EpollWait(p.fd, events, 0)
			if n <= 0 && !errors.Is(err, unix.EINTR) {
				return false
			}
			frames := 0
			for _, event := range events[:max(n, 0)] {
				frames += p.read(event.Fd)
			}
			// A client that has the service to itself is spared a hand-off. With more, reading goes on during the sync.
			if frames == 1 && events[0].Fd == last {
				p.writer.Flush()
			} else {
				p.writer.FlushLater()
			}
			last = events[0].Fd
		}
	}
}

// read returns the number of frames that it handled.
func (p *poller) read(fd int32) (frames int) {
	p.mu.Lock()
	entry := p.polls[fd]
	p.mu.Unlock()
	before := entry.handled
	n := entry.socket.readNow(entry.framer.Space())
	ordinary := n > 0 && entry.framer.Received(n) == nil && entry.framer.Header.Length < largeFrame
	if frames = entry.handled - before; !ordinary {
		p.mu.Lock()
		defer p.mu.Unlock()
		_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, int(fd), nil) // it was added, and is still open
		delete(p.polls, fd)
		close(entry.returned)
	}
	return frames
}
