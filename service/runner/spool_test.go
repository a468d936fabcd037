package runner

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stint/stint/service/protocol"
)

// gatedWriter is a service that is down until open is closed.
type gatedWriter struct {
	open    chan struct{}
	refusal error
	got     bytes.Buffer
	writes  int
}

func (w *gatedWriter) Write(p []byte) (int, error) {
	<-w.open
	w.writes++
	w.got.Write(p)
	return len(p), w.refusal
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

func pour(s *spool, data []byte) {
	for piece := range slices.Chunk(data, 50_000) {
		_, _ = s.Write(piece)
	}
}

func TestSpoolKeepsOrderAcrossAnOutage(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	service, data := &gatedWriter{open: make(chan struct{})}, noise(12*protocol.MaxChunk)
	s := newSpool(service, func() { t.Error("the spool failed") })
	pour(s, data[:len(data)/2]) // returns although the service takes nothing
	if names, _ := os.ReadDir(dir); len(names) > 0 || len(s.fresh) > protocol.MaxChunk {
		t.Errorf("the spool has the files %v, and %d bytes in memory", names, len(s.fresh))
	}
	close(service.open)
	pour(s, data[len(data)/2:])
	s.end()
	if err := s.wait(); err != nil || !bytes.Equal(service.got.Bytes(), data) {
		t.Errorf("%d of %d bytes arrived, or not in order: %v", service.got.Len(), len(data), err)
	}
}

func TestSpoolWithNoRoomOnDiskWaitsAndLosesNothing(t *testing.T) {
	t.Setenv("TMPDIR", "/nowhere")
	service, data := &gatedWriter{open: make(chan struct{})}, noise(4*protocol.MaxChunk)
	s := newSpool(service, func() { t.Error("the spool failed") })
	go func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for !s.stalled || !s.full {
			s.changed.Wait()
		}
		close(service.open)
	}()
	pour(s, data)
	s.end()
	if err := s.wait(); err != nil || !bytes.Equal(service.got.Bytes(), data) {
		t.Errorf("%d of %d bytes arrived, or not in order: %v", service.got.Len(), len(data), err)
	}
}

func TestSpoolStopsAtARefusal(t *testing.T) {
	service := &gatedWriter{open: make(chan struct{}), refusal: protocol.TooLarge}
	close(service.open)
	failures := 0
	s := newSpool(service, func() { failures++ })
	pour(s, noise(4*protocol.MaxChunk))
	s.end()
	if err := s.wait(); !errors.Is(err, protocol.TooLarge) || failures != 1 || service.writes != 1 {
		t.Errorf("got %v after %d failures and %d writes", err, failures, service.writes)
	}
}
