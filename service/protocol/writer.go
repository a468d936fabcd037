package protocol

import (
	"errors"
	"io"
	"sync"
	"syscall"

	"github.com/stint/stint/projection/codec"
)

// Writer sends frames for many goroutines and never blocks them. A lone frame is
// written by its sender; frames that come meanwhile share the next write; and
// what the peer is not ready for is left to a goroutine. A failed write ends the
// reading of the connection too.
type Writer struct {
	conn io.WriteCloser
	// writeNow writes what it can without waiting. It is nil for TLS, where every write may wait.
	writeNow func([]byte) int

	mu      sync.Mutex
	changed sync.Cond
	coder   codec.Coder
	queued  []byte
	spare   []byte
	unsent  int
	writing bool
	failed  bool

	// Only the goroutine that set writing uses these.
	out     []byte
	written int
}

// NewWriter returns a Writer on conn.
func NewWriter(conn io.WriteCloser) *Writer {
	w := &Writer{conn: conn}
	w.changed.L = &w.mu
	if socket, ok := conn.(*Polled); ok {
		w.writeNow = socket.WriteNow
	}
	return w
}

// Queue adds a frame to the next Flush. It fails only if m is too large.
func (w *Writer) Queue(op Op, id uint64, m Message) *Error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failed {
		return nil
	}
	before := len(w.queued)
	var err *Error
	w.queued, err = AppendFrame(w.queued, &w.coder, op, id, m)
	w.unsent += len(w.queued) - before
	return err
}

// Flush starts the queued frames on their way.
func (w *Writer) Flush() {
	w.mu.Lock()
	if w.writing || len(w.queued) == 0 {
		w.mu.Unlock()
		return
	}
	w.writing = true
	w.takeQueued()
	w.mu.Unlock()
	if w.writeNow != nil {
		w.written = w.writeNow(w.out)
	}
	if w.written < len(w.out) || w.advance(nil) {
		go w.drain()
	}
}

func (w *Writer) takeQueued() {
	w.out, w.written, w.queued, w.spare = w.queued, 0, w.spare, nil
}

func (w *Writer) drain() {
	for {
		_, err := w.conn.Write(w.out[w.written:])
		if !w.advance(err) {
			return
		}
	}
}

// advance ends one write and reports whether it took up another.
func (w *Writer) advance(err error) bool {
	// A peer that hung up may have said why, and the reader should get to see that.
	if socket, ok := w.conn.(interface{ CloseRead() error }); ok && err != nil {
		_ = socket.CloseRead()
	} else if err != nil && !errors.Is(err, syscall.EPIPE) {
		_ = w.conn.Close() // the write's error is the one that matters
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.changed.Broadcast()
	w.unsent -= len(w.out)
	if cap(w.out) <= keptBuffer {
		w.spare = w.out[:0]
	}
	w.out = nil
	if err != nil {
		w.failed, w.queued, w.unsent = true, nil, 0
	}
	if w.writing = len(w.queued) > 0; w.writing {
		w.takeQueued()
	}
	return w.writing
}

// Unsent returns how many bytes the peer has not taken yet.
func (w *Writer) Unsent() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.unsent
}

// WaitUnsent blocks until at most limit bytes are unsent, or a write has failed.
func (w *Writer) WaitUnsent(limit int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.unsent > limit {
		w.changed.Wait()
	}
}
