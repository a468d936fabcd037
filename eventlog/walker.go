package eventlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"sync"
)

const (
	windowBytes = 256 << 10
	noLimit     = math.MaxInt64
)

var windows = sync.Pool{New: func() any { return new([windowBytes]byte) }}

// A commit is a header and where its parts lie in the segment.
type commit struct {
	header
	offset     int64  // of wal's length prefix
	bodyOffset int64  // of the first event
	body       []byte // set by walker.load; valid until the walker's next call
}

func (c commit) end() int64 { return c.bodyOffset + int64(c.bodyBytes) }

// A walker parses the commits of one segment through a sliding window.
type walker struct {
	file  io.ReaderAt
	path  string
	sum   checksum
	limit int64 // nothing at or past it is read

	pooled *[windowBytes]byte
	window []byte
	start  int64 // the offset of window[0]
}

func newWalker(file io.ReaderAt, path string, sum checksum, limit int64) *walker {
	pooled := windows.Get().(*[windowBytes]byte)
	return &walker{file: file, path: path, sum: sum, limit: limit, pooled: pooled, window: pooled[:0]}
}

func (w *walker) release() { windows.Put(w.pooled) }

// peek returns the bytes from offset on: at least n, unless the segment ends first.
func (w *walker) peek(offset int64, n int) ([]byte, error) {
	left := max(w.limit-offset, 0)
	n = int(min(int64(n), left))
	if skip := offset - w.start; skip >= 0 && skip+int64(n) <= int64(len(w.window)) {
		return w.window[skip:], nil
	}
	if n > cap(w.window) {
		w.window = make([]byte, n)
	}
	w.window = w.window[:min(int64(max(n, windowBytes)), left)]
	got, err := w.file.ReadAt(w.window, offset)
	w.window, w.start = w.window[:got], offset
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return w.window, err
}

// head parses the header of the commit at offset. It returns io.EOF at the end.
func (w *walker) head(offset int64) (commit, error) {
	p, err := w.peek(offset, binary.MaxVarintLen32+headerBytes)
	if err != nil {
		return commit{}, err
	}
	if len(p) == 0 {
		return commit{}, io.EOF
	}
	size, n := binary.Uvarint(p)
	h, ok := parseHeader(p[max(n, 0):], w.sum)
	if !ok {
		return commit{}, damaged(w.path, offset, "no valid commit begins here")
	}
	if err := checkVersion(w.path, h.version); err != nil {
		return commit{}, err
	}
	if size != headerBytes+uint64(h.bodyBytes) || h.bodyBytes > MaxCommit || n != uvarintBytes(int(size)) {
		return commit{}, damaged(w.path, offset, "commit %d has a wrong length", h.index)
	}
	return commit{header: h, offset: offset, bodyOffset: offset + int64(n) + headerBytes}, nil
}

// load reads and checks a commit's body.
func (w *walker) load(c *commit) error {
	p, err := w.peek(c.bodyOffset, int(c.bodyBytes))
	if err != nil {
		return err
	}
	if len(p) < int(c.bodyBytes) {
		return damaged(w.path, c.offset, "commit %d is cut short", c.index)
	}
	c.body = p[:c.bodyBytes]
	if w.sum.of(c.body) != c.bodySum || !holdsEvents(c.body, c.count) {
		return damaged(w.path, c.offset, "the checksum of commit %d does not match", c.index)
	}
	return nil
}

// find scans from offset for the header of a commit with at least this index,
// trusting no length on the way. It returns io.EOF if there is none.
func (w *walker) find(offset int64, index uint64) (commit, error) {
	for {
		p, err := w.peek(offset, headerBytes)
		if err != nil {
			return commit{}, err
		}
		if len(p) < headerBytes {
			return commit{}, io.EOF
		}
		if at := bytes.Index(p, []byte(commitMagic)); at != 0 {
			if at < 0 {
				at = len(p) - len(commitMagic) + 1
			}
			offset += int64(at)
			continue
		}
		if h, ok := parseHeader(p, w.sum); ok && h.index >= index && h.bodyBytes <= MaxCommit {
			prefix := int64(uvarintBytes(headerBytes + int(h.bodyBytes)))
			return commit{header: h, offset: max(offset-prefix, 0), bodyOffset: offset + headerBytes}, checkVersion(w.path, h.version)
		}
		offset++
	}
}

// salvage visits every valid commit from this index on, in order, and calls hurt
// for each stretch of bytes between them that is not one.
func (w *walker) salvage(index uint64, visit func(commit) error, hurt func(*DamageError) error) error {
	for offset := int64(0); ; {
		c, err := w.head(offset)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && c.index < index {
			err = damaged(w.path, offset, "commit %d is out of order", c.index)
		}
		if err == nil {
			err = w.load(&c)
		}
		if damage, ok := errors.AsType[*DamageError](err); ok {
			if err := hurt(damage); err != nil {
				return err
			}
			if c, err = w.findWhole(offset, index); errors.Is(err, io.EOF) {
				return nil
			}
		}
		if err == nil {
			err = visit(c)
		}
		if err != nil {
			return err
		}
		offset, index = c.end(), c.index+1
	}
}

// findWhole is find for a commit whose body is valid too.
func (w *walker) findWhole(offset int64, index uint64) (commit, error) {
	for {
		c, err := w.find(offset, index)
		if err == nil {
			err = w.load(&c)
		}
		if !errors.Is(err, ErrDamaged) {
			return c, err
		}
		offset = c.bodyOffset
	}
}
