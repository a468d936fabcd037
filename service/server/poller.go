package server

import (
	"encoding/binary"
	"errors"
	"os"
	"sync"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/sequencer"
	"golang.org/x/sys/unix"
)

const (
	// largeFrame is the size at which decoding is worth a goroutine of its own.
	largeFrame = 16 << 10
	// mostRounds bounds how often the poller looks for more requests before it commits those that it has.
	mostRounds = 5
)

// errWouldWait stops the poller's reading of a connection, with the frame left unhandled.
var errWouldWait = errors.New("the request would hold up other connections")

// poller serves every ordinary local connection on one goroutine: it reads what has come, commits it,
// answers, and reads again. Requests that come during a sync wait in their sockets for the next commit.
// For small requests, waking a thread costs more than the work that it could share.
//
// As soon as a connection is not ordinary (it would have to wait, sends a large frame, errs or ends)
// it goes back to its own goroutine for good.
type poller struct {
	// fd is not given to Go's own poller, which would wake a second thread for each request.
	fd     int
	stop   int // an eventfd
	ended  chan struct{}
	writer *sequencer.Sequencer

	mu    sync.Mutex
	polls map[int32]*poll
}

type poll struct {
	*connection
	socket   *protocol.Polled
	returned chan struct{}
}

func newPoller(writer *sequencer.Sequencer) (p *poller, err error) {
	p = &poller{writer: writer, ended: make(chan struct{}), polls: map[int32]*poll{}}
	if p.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if p.stop, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return nil, errors.Join(os.NewSyscallError("eventfd", err), unix.Close(p.fd))
	}
	if err := p.watch(p.stop); err != nil {
		return nil, errors.Join(os.NewSyscallError("epoll_ctl", err), unix.Close(p.stop), unix.Close(p.fd))
	}
	go p.run()
	return p, nil
}

func (p *poller) watch(fd int) error {
	return unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

// close needs every connection to have ended.
func (p *poller) close() {
	_, _ = unix.Write(p.stop, binary.NativeEndian.AppendUint64(nil, 1)) // a new counter has room
	<-p.ended
	_, _ = unix.Close(p.stop), unix.Close(p.fd)
}

// serve reads the connection for as long as it is ordinary.
func (p *poller) serve(c *connection, s *protocol.Polled) {
	entry := &poll{connection: c, socket: s, returned: make(chan struct{})}
	c.polled = true
	p.mu.Lock()
	err := p.watch(s.Descriptor())
	if err == nil {
		p.polls[int32(s.Descriptor())] = entry
	}
	p.mu.Unlock()
	if err == nil {
		<-entry.returned
	}
	c.polled = false
}

func (p *poller) run() {
	const untilAny, notAtAll = -1, 0
	defer close(p.ended)
	events := make([]unix.EpollEvent, 128)
	for {
		for round, wait := 0, untilAny; round < mostRounds; round, wait = round+1, notAtAll {
			n, _ := unix.EpollWait(p.fd, events, wait) // only a signal can fail it
			if n <= 0 {
				break
			}
			for _, event := range events[:n] {
				if int(event.Fd) == p.stop {
					return
				}
				p.read(event.Fd)
			}
		}
		p.writer.Flush()
	}
}

func (p *poller) read(fd int32) {
	p.mu.Lock()
	entry := p.polls[fd]
	p.mu.Unlock()
	n, _ := entry.socket.ReadNow(entry.framer.Space()) // its goroutine meets an end or an error again
	if n > 0 && entry.framer.Received(n) == nil && entry.framer.Header.Length < largeFrame {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, int(fd), nil) // it was added, and is still open
	delete(p.polls, fd)
	close(entry.returned)
}
