package server

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/stint/stint/service/sequencer"
	"golang.org/x/sys/unix"
)

// deathWatch is how long after its connection a worker's process is watched. One that
// is killed is gone well within that; for one that lingers there is the lease.
const deathWatch = 5 * time.Second

// watchProcess tells the sequencer if a disconnected worker's process ends.
func (s *Server) watchProcess(peer *sequencer.Peer) {
	fd, err := unix.PidfdOpen(peer.Pid, unix.PIDFD_NONBLOCK)
	if errors.Is(err, unix.ESRCH) {
		s.options.Sequencer.Died(peer)
	}
	if err != nil {
		return
	}
	process := os.NewFile(uintptr(fd), "pidfd")
	defer process.Close()
	defer context.AfterFunc(s.closing, func() { _ = process.SetReadDeadline(time.Now()) })()
	raw, err := process.SyscallConn()
	if err != nil || process.SetReadDeadline(time.Now().Add(deathWatch)) != nil || s.closing.Err() != nil {
		return
	}
	ended := func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0
	}
	if raw.Read(ended) == nil {
		s.options.Sequencer.Died(peer)
	}
}
