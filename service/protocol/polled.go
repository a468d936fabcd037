package protocol

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Polled is a unix socket for an epoll set of its owner's. Go's own poller, which would wake
// a thread each time that the peer reads, learns of it only when a Read or Write has to wait.
type Polled struct {
	file func() *os.File
	// closing keeps the descriptor's number from being used after Close, when it may be another file's.
	closing sync.RWMutex
	fd      int
}

// TakeSocket takes the descriptor from conn, which it closes unless it fails.
func TakeSocket(conn *net.UnixConn) (*Polled, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var own int
	if controlErr := raw.Control(func(fd uintptr) { own, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }); controlErr != nil || err != nil {
		return nil, errors.Join(controlErr, err)
	}
	_ = conn.Close() // nothing was written to it
	return &Polled{fd: own, file: sync.OnceValue(func() *os.File { return os.NewFile(uintptr(own), "socket") })}, nil
}

// Descriptor is for adding the socket to an epoll set and removing it, before Close.
func (s *Polled) Descriptor() int { return s.fd }

func (s *Polled) Read(p []byte) (int, error)  { return s.file().Read(p) }
func (s *Polled) Write(p []byte) (int, error) { return s.file().Write(p) }

// SetWriteDeadline bounds the writes that wait.
func (s *Polled) SetWriteDeadline(t time.Time) error { return s.file().SetWriteDeadline(t) }

// Close ends any Read or Write that waits.
func (s *Polled) Close() error {
	s.closing.Lock()
	defer s.closing.Unlock()
	s.fd = -1
	return s.file().Close()
}

// CloseRead makes reads end after what has already arrived.
func (s *Polled) CloseRead() error {
	s.closing.RLock()
	defer s.closing.RUnlock()
	return unix.Shutdown(s.fd, unix.SHUT_RD)
}

// ReadNow reads without waiting. It returns 0 and no error at the end of the stream.
func (s *Polled) ReadNow(p []byte) (int, error) { return s.transfer(unix.SYS_RECVFROM, p) }

// WriteNow writes what it can without waiting. An error comes again in Write.
func (s *Polled) WriteNow(p []byte) int {
	n, _ := s.transfer(unix.SYS_SENDTO, p)
	return n
}

// transfer never waits, so it need not tell the scheduler.
func (s *Polled) transfer(call uintptr, p []byte) (int, error) {
	s.closing.RLock()
	defer s.closing.RUnlock()
	n, _, errno := unix.RawSyscall6(call, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
