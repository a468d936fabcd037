package eventlog

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"

	"github.com/tidwall/wal"

	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/eventlog/disk"
)

const (
	// wal remembers every segment that it made, so it is reopened now and then.
	rollsPerWal = 256
	// Syncing an overwrite needs no journal commit, and syncing an append does. So
	// small commits go onto zeros that were written and synced ahead of them.
	smallCommitBytes = 32 << 10
	zeroAheadBytes   = 256 << 10
	// bufferSlack is room for the commit that passes the end of a segment.
	bufferSlack = 1 << 20
)

var zeros [zeroAheadBytes]byte

// zeroAhead extends the tail after a commit that grew it. It never passes the
// segment size, so a finished segment holds no zeros.
func (l *Log) zeroAhead(c commit) error {
	if c.end() < l.zeroedTo || c.bodyBytes > smallCommitBytes {
		return nil
	}
	l.zeroedTo = min(c.end()+zeroAheadBytes, l.segmentBytes)
	_, err := l.tail.WriteAt(zeros[:l.zeroedTo-c.end()], c.end())
	return err
}

// openTail opens a mended log for appending.
func (l *Log) openTail() (err error) {
	v := l.current()
	if v.tailBytes >= l.segmentBytes { // a roll was cut short, or the size was lowered
		v.segments, v.tailBytes = append(v.segments, newSegment(l.dir, v.next.index)), 0
		if err := createSegment(v.segments[len(v.segments)-1]); err != nil {
			return err
		}
	}
	tail := v.segments[len(v.segments)-1]
	if v.tailBytes == 0 {
		tail.seq.Store(v.next.seq)
	}
	spans, err := l.buildSpans(tail, v.tailBytes)
	if err != nil {
		return err
	}
	if err := l.openWal(); err != nil {
		return err
	}
	l.buffer = make([]byte, l.segmentBytes+min(l.segmentBytes, bufferSlack))
	l.lendBuffer()
	l.tail, err = disk.Open(tail.path, os.O_WRONLY)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.view, l.recent = v, l.buffer
	l.keepSpans(tail, spans)
	return err
}

func (l *Log) openWal() error {
	l.rolls = 0
	return disk.Patiently(func() (err error) {
		l.wal, err = wal.Open(filepath.Join(l.dir, segmentDir), &wal.Options{
			NoSync:           true, // commit syncs, with fdatasync
			SegmentSize:      int(l.segmentBytes),
			SegmentCacheSize: 1,
			AllowEmpty:       true,
			DirPerms:         disk.DirMode,
			FilePerms:        disk.FileMode,
		})
		if disk.OutOfDescriptors(err) {
			runtime.GC() // wal drops its first descriptor unclosed when it cannot get its second
		}
		return err
	})
}

// lendBuffer makes wal keep its copy of the tail in our buffer. Left alone, it
// grows a new slice for each segment, which allocates five times what is written.
// It has no option for this, so the private field is set; a test holds the
// assumption. Readers take the newest events from the same buffer.
func (l *Log) lendBuffer() {
	segments := reflect.ValueOf(l.wal).Elem().FieldByName("segments")
	field := segments.Index(segments.Len() - 1).Elem().FieldByName("ebuf")
	held := reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface().(*[]byte)
	*held = append(l.buffer[:0], *held...)
}

// roll finishes a commit that filled the segment. By now wal has written it,
// synced and closed the file and tried to create the next, with this outcome.
// Each descriptor is closed before its successor is opened, so a roll needs no spare.
func (l *Log) roll(c commit, outcome error) (err error) {
	next := newSegment(l.dir, c.index+1)
	closeRead(l.tail)
	l.rolls++
	switch {
	case disk.OutOfDescriptors(outcome): // another goroutine took wal's; only the creation failed
		if err = createSegment(next); err == nil {
			err = l.openWal()
		}
	case outcome != nil:
		err = outcome
	case l.rolls >= rollsPerWal:
		if err = l.wal.Close(); err == nil {
			err = l.openWal()
		}
	default:
		err = l.wal.ClearCache()
	}
	if err != nil {
		return err
	}
	crashpoint.Hit("roll.before-dir-sync")
	if err := l.segmentDir.Sync(); err != nil {
		return err
	}
	crashpoint.Hit("roll.after-dir-sync")
	if l.tail, err = disk.Open(next.path, os.O_WRONLY); err != nil {
		return err
	}
	l.zeroedTo = 0
	l.publish(c, next)
	l.lendBuffer()
	l.wakeSealer(l.rolled)
	return nil
}
