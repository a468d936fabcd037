package service

import (
	"sync"
	"time"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
	"golang.org/x/sys/unix"
)

// diskGuard refuses new data when the disk is nearly full, so that room is left for reports and cancels.
type diskGuard struct {
	dir     string
	reserve int64

	mu      sync.Mutex
	checked time.Time
	// spare is what may be taken before the disk is asked again.
	spare int64
}

func newDiskGuard(config *Config) *diskGuard {
	return &diskGuard{dir: config.Dir, reserve: config.DiskReserve}
}

func (g *diskGuard) check(bytes int) *protocol.Error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.spare -= int64(bytes); g.spare > 0 && time.Since(g.checked) < 20*time.Millisecond {
		return nil
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(g.dir, &disk); err != nil || disk.Blocks == 0 {
		return nil // a disk that is really broken fails the commit
	}
	free, reserve := int64(disk.Bavail)*disk.Bsize, min(g.reserve, int64(disk.Blocks)*disk.Bsize/10)
	// Bytes that were let in and are not written yet must fit too, so only a part is promised.
	if g.checked, g.spare = time.Now(), (free-reserve-int64(bytes))/4; g.spare < 0 {
		return protocol.Errorf(protocol.Full, "the disk is nearly full: %s are free, and %s are kept for running jobs (--disk-reserve)", human.Size(free), human.Size(reserve))
	}
	return nil
}
