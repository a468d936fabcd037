package eventlog

// A snapshot file is named after the last event that it covers.
//
//	header:  a record with magic "STSN" and the u64 fields sequence number and
//	         Unix time in nanoseconds
//	chunks:  u32 length (at most 256 KiB) | u32 checksum | bytes
//	end:     a chunk of length 0
//
// A chunk's checksum covers its length and bytes, and goes on from the checksum
// before it; the first goes on from the header's. So none can be moved or dropped.

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/eventlog/disk"
)

const (
	snapshotMagic       = "STSN"
	snapshotHeaderBytes = recordOverhead + 16
	chunkBytes          = windowBytes
	chunkHeaderBytes    = 8
)

// A Snapshot describes a file that holds the state after event Seq.
type Snapshot struct {
	Seq   uint64
	Time  time.Time // of that event; zero if the header cannot be read
	Bytes int64
	File  string
}

// SnapshotDir is where the snapshots lie.
func (r *Reader) SnapshotDir() string { return filepath.Join(r.dir, snapshotDir) }

func (r *Reader) snapshotPath(seq uint64) string {
	return filepath.Join(r.SnapshotDir(), numberedName(seq))
}

// Snapshots lists, oldest first, the snapshots from which the log can be folded.
func (r *Reader) Snapshots() ([]Snapshot, error) {
	v := r.current()
	seqs, err := listNumbered(r.SnapshotDir())
	var snapshots []Snapshot
	for _, seq := range seqs {
		if seq+1 < v.first.seq || seq >= v.next.seq && v.damage == nil {
			continue
		}
		s := Snapshot{Seq: seq, File: r.snapshotPath(seq)}
		info, err := os.Stat(s.File)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		s.Bytes = info.Size()
		if chunks, err := r.openSnapshot(seq); err == nil { // ReadSnapshot reports the error
			s.Time = chunks.time
			closeRead(chunks.file)
		}
		snapshots = append(snapshots, s)
	}
	return snapshots, err
}

// ReadSnapshot streams a snapshot to read, which only ever sees checked bytes. The
// error is fs.ErrNotExist if the snapshot was removed.
func (r *Reader) ReadSnapshot(seq uint64, read func(io.Reader) error) error {
	chunks, err := r.openSnapshot(seq)
	if err != nil {
		return err
	}
	defer closeRead(chunks.file)
	window := windows.Get().(*[windowBytes]byte)
	defer windows.Put(window)
	chunks.buf = window[:]
	if err = read(chunks); err == nil {
		_, err = io.Copy(io.Discard, chunks)
	}
	if chunks.err != nil && !errors.Is(chunks.err, io.EOF) {
		return chunks.err
	}
	return err
}

type chunkReader struct {
	file        *os.File
	time        time.Time
	offset      int64
	sum         checksum
	buf, unread []byte
	err         error
}

func (r *Reader) openSnapshot(seq uint64) (*chunkReader, error) {
	f, err := disk.Open(r.snapshotPath(seq), os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	var record [snapshotHeaderBytes]byte
	readErr := readKept(f, record[:], 0)
	id, fields, err := parseRecord(f.Name(), 0, snapshotMagic, record[:])
	if err = cmp.Or(readErr, err); err == nil && (id != r.id || fields[0] != seq) {
		err = damaged(f.Name(), 0, "the snapshot is not the one that its name says")
	}
	if err != nil {
		closeRead(f)
		return nil, err
	}
	return &chunkReader{file: f, time: time.Unix(0, int64(fields[1])), offset: snapshotHeaderBytes, sum: recordSum(record[:])}, nil
}

func recordSum(record []byte) checksum { return checksum(le.Uint32(record[len(record)-4:])) }

func (c *chunkReader) Read(p []byte) (int, error) {
	if len(c.unread) == 0 && c.err == nil {
		c.err = c.next()
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, c.err
}

func (c *chunkReader) next() error {
	var head [chunkHeaderBytes]byte
	if err := readKept(c.file, head[:], c.offset); err != nil {
		return err
	}
	chunk := c.buf[:min(le.Uint32(head[:]), chunkBytes)]
	if err := readKept(c.file, chunk, c.offset+chunkHeaderBytes); err != nil {
		return err
	}
	if c.sum = c.sum.ofChunk(head[:4], chunk); uint32(c.sum) != le.Uint32(head[4:]) {
		return damaged(c.file.Name(), c.offset, "the checksum of the snapshot does not match")
	}
	if len(chunk) == 0 {
		return io.EOF
	}
	c.unread, c.offset = chunk, c.offset+chunkHeaderBytes+int64(len(chunk))
	return nil
}

func (c checksum) ofChunk(length, chunk []byte) checksum {
	return checksum(checksum(c.of(length)).of(chunk))
}

type chunkWriter struct {
	stopped func() error
	draft   *disk.Draft
	sum     checksum
}

// Write turns p into chunks; an empty p becomes the end mark.
func (c *chunkWriter) Write(p []byte) (int, error) {
	for written := 0; ; {
		chunk := p[written:min(len(p), written+chunkBytes)]
		head := le.AppendUint32(make([]byte, 0, chunkHeaderBytes), uint32(len(chunk)))
		c.sum = c.sum.ofChunk(head, chunk)
		_, err := c.draft.Write(le.AppendUint32(head, uint32(c.sum)))
		crashpoint.Hit("snapshot.mid-write")
		if err == nil {
			_, err = c.draft.Write(chunk)
		}
		if err = cmp.Or(err, c.stopped()); err != nil {
			return written, err
		}
		if written += len(chunk); written == len(p) {
			return written, nil
		}
	}
}

// WriteSnapshot stores what write produces as the state after event seq, which
// must be durable and happened at this time. It runs beside commits.
func (l *Log) WriteSnapshot(ctx context.Context, seq uint64, at time.Time, write func(io.Writer) error) (Snapshot, error) {
	if last := l.LastSeq(); seq == 0 || seq > last {
		return Snapshot{}, fmt.Errorf("%w: no snapshot of event %d, the log ends at %d", ErrNotYet, seq, last)
	}
	path := l.snapshotPath(seq)
	draft, err := disk.NewDraft(path)
	if err != nil {
		return Snapshot{}, err
	}
	defer draft.Discard()
	record := encodeRecord(snapshotMagic, l.id, seq, uint64(at.UnixNano()))
	if _, err := draft.Write(record); err != nil {
		return Snapshot{}, err
	}
	chunks := &chunkWriter{stopped: ctx.Err, draft: draft, sum: recordSum(record)}
	buffered := bufio.NewWriterSize(chunks, chunkBytes)
	if err := cmp.Or(write(buffered), buffered.Flush()); err != nil {
		return Snapshot{}, err
	}
	if _, err := chunks.Write(nil); err != nil {
		return Snapshot{}, err
	}
	return Snapshot{Seq: seq, Time: at, Bytes: draft.Size(), File: path}, draft.Publish(path,
		func() { crashpoint.Hit("snapshot.before-rename") },
		func() { crashpoint.Hit("snapshot.before-dir-sync") })
}

// KeepSnapshots unlinks every snapshot that keep does not choose.
func (l *Log) KeepSnapshots(keep func(seq uint64) bool) error {
	seqs, err := listNumbered(l.SnapshotDir())
	if err != nil {
		return err
	}
	for _, seq := range seqs {
		if keep(seq) {
			continue
		}
		if err := disk.Remove(l.snapshotPath(seq)); err != nil {
			return err
		}
		crashpoint.Hit("snapshot.after-unlink")
	}
	return nil // unsynced: an old snapshot that a power cut brings back is still true
}
