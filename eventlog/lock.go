package eventlog

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/eventlog/disk"
)

// A Lock makes its holder the only writer of a data directory.
//
// It is a flock on the directory itself, so there is no file to delete or to go
// stale. The holder also read-locks as many bytes of the directory as its pid,
// which tells others who it is without writing anything.
type Lock struct{ dir *os.File }

// LockDir takes the lock, or fails at once with ErrLocked.
func LockDir(dir string) (*Lock, error) {
	f, err := disk.Open(dir, os.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		err = unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Len: int64(os.Getpid())})
	}
	if err == nil {
		return &Lock{f}, nil
	}
	closeRead(f)
	if !errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	if pid, held := Holder(dir); held {
		return nil, fmt.Errorf("%w: %s is locked by pid %d", ErrLocked, dir, pid)
	}
	return nil, fmt.Errorf("%w: %s is locked by another process", ErrLocked, dir)
}

// Holder returns the pid of the process that has locked dir, as that process knows it.
func Holder(dir string) (pid int, held bool) {
	f, err := disk.Open(dir, os.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return 0, false
	}
	defer closeRead(f)
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &probe) != nil || probe.Type == unix.F_UNLCK {
		return 0, false
	}
	return int(probe.Len), true
}

// Release unlocks by name, because a child between fork and exec shares the descriptor.
func (l *Lock) Release() error {
	return errors.Join(
		unix.FcntlFlock(l.dir.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK}),
		unix.Flock(int(l.dir.Fd()), unix.LOCK_UN),
		l.dir.Close())
}
