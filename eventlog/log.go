package eventlog

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/tidwall/wal"

	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/eventlog/disk"
)

const (
	// DefaultSegmentBytes is small because wal keeps the tail segment in memory.
	DefaultSegmentBytes = 4 << 20
	maxSegmentBytes     = 1 << 30
	segmentsPerPack     = 16
)

// Options adjust a Log.
type Options struct {
	// SegmentBytes is the size at which a segment ends. The default is DefaultSegmentBytes.
	SegmentBytes int
}

// A Log is the one writer of a data directory. Its Reader is always current.
type Log struct {
	*Reader
	lock         *Lock
	segmentBytes int64
	packBytes    int64
	torn         *Torn

	// writing orders Commit and Close, and guards the tail.
	writing    sync.Mutex
	wal        *wal.Log
	entry      wal.Batch
	tail       *os.File // our own descriptor of the file that wal appends to
	segmentDir *os.File
	buffer     []byte // lent to wal for the tail's bytes
	framing    []byte
	zeroedTo   int64 // the tail's size, if it holds zeros after its commits
	rolls      int   // since wal was opened
	closed     bool

	sealing          sync.Mutex
	sealed           position
	unsealed, rolled chan struct{} // wake the sealer
	stop, stopped    chan struct{}

	failure atomic.Pointer[error]
	failed  chan error
}

func newLog(r *Reader, lock *Lock, options Options) *Log {
	size := int64(cmp.Or(options.SegmentBytes, DefaultSegmentBytes))
	return &Log{
		Reader: r, lock: lock, segmentBytes: size, packBytes: segmentsPerPack * size,
		unsealed: make(chan struct{}, 1), rolled: make(chan struct{}, 1),
		stop: make(chan struct{}), stopped: make(chan struct{}), failed: make(chan error, 1),
	}
}

// Commit makes a batch durable, whole or not at all, under the next sequence
// numbers. It leaves the batch's events as they are. After a disk error the
// outcome is unknown, and every later commit fails with that error.
func (l *Log) Commit(b *Batch) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	switch err := l.Err(); {
	case err != nil:
		return err
	case l.closed:
		return ErrClosed
	case b.Size() > MaxCommit:
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, b.Size(), MaxCommit)
	case b.Len() == 0:
		return nil
	}
	return l.Fail(l.commit(b))
}

func (l *Log) commit(b *Batch) error {
	v := l.current()
	h, entry := b.encode(l.sum, v.next)
	l.framing = h.appendFraming(l.framing[:0], l.sum)
	c := commit{header: h, offset: v.tailBytes, bodyOffset: v.tailBytes + int64(len(l.framing)), body: entry[headerBytes:]}
	rolls := c.end() >= l.segmentBytes

	crashpoint.Writing(h.seq, c.body)
	crashpoint.Hit("commit.before-write")
	crashpoint.HitAfter("commit.mid-write", func() {
		_, _ = l.tail.WriteAt(append(l.framing, c.body[:len(c.body)/2]...), c.offset)
	})
	l.entry.Write(c.index, entry)
	err := l.wal.WriteBatch(&l.entry)
	if l.entry.Clear(); len(entry) > keptBufferBytes {
		l.entry = wal.Batch{}
	}
	if rolls {
		return l.roll(c, err)
	}
	if err != nil {
		return err
	}
	if err := l.zeroAhead(c); err != nil {
		return err
	}
	crashpoint.Hit("commit.before-sync")
	if err := disk.SyncData(l.tail); err != nil {
		return err
	}
	crashpoint.Hit("commit.after-sync")
	l.publish(c, nil)
	return nil
}

// publish shows a durable commit to readers, and the segment that follows it, if any.
func (l *Log) publish(c commit, following *segment) {
	l.mu.Lock()
	tail := l.view.segments[len(l.view.segments)-1]
	l.spanCount -= len(tail.spans.spans)
	tail.spans.add(l.sum, c, l.framing)
	l.spanCount += len(tail.spans.spans)
	l.view.next, l.view.tailBytes = c.next(), c.end()
	if following != nil {
		tail.bytes.Store(c.end())
		following.seq.Store(l.view.next.seq)
		l.view.segments, l.view.tailBytes = append(l.view.segments, following), 0
		l.keepSpans(following, &spanIndex{spans: make([]span, 0, len(tail.spans.spans))})
	}
	l.mu.Unlock()
	l.wakeSealer(l.unsealed)
}

// Fail records that the disk failed under this log, unless err is nil. Nothing is
// written afterwards, because the page cache can no longer be trusted.
func (l *Log) Fail(err error) error {
	if err == nil {
		return nil
	}
	failure := fmt.Errorf("the disk failed under %s: %w", l.dir, err)
	if l.failure.CompareAndSwap(nil, &failure) {
		l.failed <- failure
	}
	return l.Err()
}

// Err is the log's first failure, or nil.
func (l *Log) Err() error {
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Failed delivers the log's first failure, once.
func (l *Log) Failed() <-chan error { return l.failed }

// Torn is the write that recovery cut off, or nil.
func (l *Log) Torn() *Torn { return l.torn }

// Close seals the log and releases the lock. After a failure it seals nothing,
// and returns that failure. Trim and WriteSnapshot must have returned.
func (l *Log) Close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.closed {
		return nil
	}
	l.closed = true
	close(l.stop)
	<-l.stopped
	crashpoint.Hit("close.before-cut")
	err := l.Err()
	if end := l.current().tailBytes; err == nil && l.zeroedTo > end {
		err = l.tail.Truncate(end)
	}
	crashpoint.Hit("close.before-sync")
	if err = cmp.Or(err, l.closeFiles()); err == nil {
		crashpoint.Hit("close.before-seal")
		err = l.sealProgress()
		crashpoint.Hit("close.after-seal")
	}
	return errors.Join(err, l.lock.Release())
}

func (l *Log) closeFiles() error {
	var err error
	if l.wal != nil {
		err = l.wal.Close()
	}
	closeRead(l.segmentDir)
	closeRead(l.tail) // wal has just synced the same file
	return err
}
