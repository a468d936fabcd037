package diagnosis

import (
	"slices"
	"sync"
)

// halfBytes is half of what a RecentLog holds at most, and the least that it remembers.
const halfBytes = 128 << 10

// RecentLog remembers the latest lines that were written to it. The zero value is ready.
type RecentLog struct {
	mu           sync.Mutex
	older, newer []byte
}

// Write takes one line.
func (r *RecentLog) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.newer)+len(line) > halfBytes {
		r.older, r.newer = r.newer, r.older[:0]
	}
	r.newer = append(r.newer, line[max(len(line)-halfBytes, 0):]...)
	return len(line), nil
}

func (r *RecentLog) lines() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.older, r.newer)
}
