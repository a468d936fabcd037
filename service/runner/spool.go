package runner

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/stint/stint/service/protocol"
)

const (
	// gatherFor is how long output waits for more, since each write to the service is a sync.
	gatherFor = 25 * time.Millisecond
	// stallAfter is how long a write may take before the service counts as down.
	stallAfter = 500 * time.Millisecond
	// maxSpilled bounds a spool's file. Past it, the command waits for the service.
	maxSpilled = 1 << 30
)

// spool carries one stream of output to the service, in two buffers of at most a chunk each.
// A service that is slow slows the command. While it is down, output goes to an unlinked file.
// A stream that stays empty costs no goroutine and no buffer.
type spool struct {
	to io.Writer
	// failed is called when the service refuses output. The rest is then dropped.
	failed func()

	mu      sync.Mutex
	changed sync.Cond
	// The oldest unsent bytes are in file, from sent to spilled. The newest are in fresh.
	file          *os.File
	sent, spilled int64
	fresh         []byte
	// full means that a Write is waiting for room in fresh.
	full    bool
	sending bool // the send goroutine is alive
	stalled bool
	ended   bool
	err     error
}

func newSpool(to io.Writer, failed func()) *spool {
	s := &spool{to: to, failed: failed}
	s.changed.L = &s.mu
	return s
}

// Write takes at most protocol.MaxChunk bytes. Errors come from wait.
func (s *spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && len(s.fresh)+len(p) > protocol.MaxChunk && (!s.stalled || !s.spill()) {
		s.full = true
		s.changed.Broadcast()
		s.changed.Wait()
	}
	s.full = false
	if s.err == nil {
		s.fresh = append(s.fresh, p...)
		if !s.sending {
			s.sending = true
			go s.send()
		}
	}
	return len(p), nil
}

// spill moves fresh to the file, if there is room. Otherwise the bytes stay where they are.
func (s *spool) spill() bool {
	if s.file == nil {
		file, err := os.CreateTemp("", "stint-output-")
		if err != nil {
			return false
		}
		_ = os.Remove(file.Name()) // at worst it is left behind
		s.file = file
	}
	if s.spilled >= maxSpilled {
		return false
	}
	if _, err := s.file.WriteAt(s.fresh, s.spilled); err != nil {
		return false
	}
	s.spilled, s.fresh = s.spilled+int64(len(s.fresh)), s.fresh[:0]
	return true
}

// end says that no more is coming.
func (s *spool) end() { s.update(func() { s.ended = true }) }

// wait returns when everything is on the service's disk, or with the reason why it is not.
func (s *spool) wait() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.sending {
		s.changed.Wait()
	}
	return s.err
}

func (s *spool) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

// send runs for as long as there is something to send.
func (s *spool) send() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var batch []byte
	for s.err == nil && (len(s.fresh) > 0 || s.sent < s.spilled) {
		if batch, s.err = s.take(batch); s.err == nil {
			s.err = s.deliver(batch)
		}
	}
	if s.err != nil {
		s.failed()
	}
	if s.file != nil {
		_ = s.file.Close() // it has no name, and nothing more is read from it
		s.file, s.sent, s.spilled = nil, 0, 0
	}
	s.sending = false
	s.changed.Broadcast()
}

// take returns the oldest unsent bytes, in exchange for a spare buffer.
func (s *spool) take(spare []byte) ([]byte, error) {
	if s.sent < s.spilled {
		size := int(min(s.spilled-s.sent, protocol.MaxChunk))
		batch := slices.Grow(spare[:0], size)[:size]
		if _, err := s.file.ReadAt(batch, s.sent); err != nil {
			return nil, fmt.Errorf("read spooled output: %w", err)
		}
		s.sent += int64(size)
		return batch, nil
	}
	due := false
	timer := time.AfterFunc(gatherFor, func() { s.update(func() { due = true }) })
	defer timer.Stop()
	for !due && !s.full && !s.ended {
		s.changed.Wait()
	}
	batch := s.fresh
	s.fresh, s.full = spare[:0], false
	s.changed.Broadcast()
	return batch, nil
}

// deliver lets go of the lock while it writes.
func (s *spool) deliver(batch []byte) error {
	delivered := false
	timer := time.AfterFunc(stallAfter, func() { s.update(func() { s.stalled = s.stalled || !delivered }) })
	defer timer.Stop()
	s.mu.Unlock()
	_, err := s.to.Write(batch)
	s.mu.Lock()
	delivered, s.stalled = true, false
	return err
}
