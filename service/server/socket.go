package server

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// transport is what a connection needs of a socket or of TLS.
type transport interface {
	io.ReadWriteCloser
	SetWriteDeadline(time.Time) error
	// CloseRead makes reads end, now or after what has already arrived.
	CloseRead() error
}

// stream is a transport on any net.Conn.
type stream struct{ net.Conn }

func (s stream) CloseRead() error { return s.SetReadDeadline(time.Now()) }

// socket is a unix socket that Go's own poller does not know until something has to wait on it.
// That poller would wake a thread each time that the peer reads.
type socket struct {
	fd   int
	file func() *os.File
}

// takeSocket takes the descriptor from conn, which it closes unless it fails.
func takeSocket(conn *net.UnixConn) (*socket, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := new(socket)
	if controlErr := raw.Control(func(fd uintptr) { s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }); controlErr != nil || err != nil {
		return nil, errors.Join(controlErr, err)
	}
	s.file = sync.OnceValue(func() *os.File { return os.NewFile(uintptr(s.fd), "socket") })
	_ = conn.Close() // nothing was written to it
	return s, nil
}

func (s *socket) Read(p []byte) (int, error)         { return s.file().Read(p) }
func (s *socket) Write(p []byte) (int, error)        { return s.file().Write(p) }
func (s *socket) Close() error                       { return s.file().Close() }
func (s *socket) SetWriteDeadline(t time.Time) error { return s.file().SetWriteDeadline(t) }

func (s *socket) CloseRead() error {
	raw, err := s.file().SyscallConn()
	if err != nil {
		return err
	}
	return errors.Join(raw.Control(func(fd uintptr) { err = unix.Shutdown(int(fd), unix.SHUT_RD) }), err)
}

// readNow and WriteNow never wait, so they need not tell the scheduler. They return 0 for
// an end or an error, which a Read or Write then meets again. Neither may race with Close.

func (s *socket) readNow(p []byte) int { return s.transfer(unix.SYS_RECVFROM, p) }

func (s *socket) WriteNow(p []byte) int { return s.transfer(unix.SYS_SENDTO, p) }

func (s *socket) transfer(call uintptr, p []byte) int {
	n, _, errno := unix.RawSyscall6(call, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
