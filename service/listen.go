package service

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"syscall"

	"github.com/stint/stint/service/protocol"
)

// socketListener is a unix socket that is removed when it closes.
type socketListener struct {
	*net.UnixListener
	path string
}

// listen replaces a dead socket at path, and nothing else.
func listen(path string, shared bool) (*socketListener, error) {
	l := &socketListener{path: path}
	err := protocol.WithSocketPath(path, func(short string) (err error) {
		if err := removeDeadSocket(short); err != nil {
			return err
		}
		l.UnixListener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: short})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", path, err)
	}
	l.SetUnlinkOnClose(false) // the short name will not last
	// Peers are checked one by one as well, so the moment before this lets nobody in.
	mode := fs.FileMode(0o600)
	if shared {
		mode = 0o666
	}
	if err := os.Chmod(path, mode); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func removeDeadSocket(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return errors.New("a file that is not a socket is in the way")
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
		return errors.New("another service is listening there")
	}
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return err
	}
	return os.Remove(path)
}

// close leaves at worst a dead socket, which the next start removes.
func (l *socketListener) close() {
	_ = os.Remove(l.path)
	_ = l.Close()
}

// connectionBound keeps descriptors in reserve, so that clients can never starve the log of them.
func connectionBound() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt
	}
	descriptors := int(min(limit.Cur, 1<<30))
	return max(descriptors-56-descriptors/16, 4)
}
