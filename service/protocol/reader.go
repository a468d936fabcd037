package protocol

import (
	"io"
	"slices"
)

const (
	smallBuffer = 4 << 10
	keptBuffer  = 256 << 10 // a larger buffer is dropped once it is empty
)

// ReadFrames calls handle for each frame of r until r or handle fails. The body
// is valid only during the call, and is nil for a kind that wanted refuses: such
// a frame is passed over without being held. After a bad header the stream cannot
// be followed, so ReadFrames returns its *Error, with the header as far as known.
func ReadFrames(r io.Reader, wanted func(Op) bool, handle func(h Header, body []byte) error) (Header, error) {
	f := frames{buf: make([]byte, 0, smallBuffer), wanted: wanted, handle: handle}
	for {
		n, readErr := r.Read(f.space())
		if err := f.received(n); err != nil {
			return f.header, err
		}
		if readErr != nil {
			return f.header, readErr
		}
	}
}

// frames cuts a byte stream into frames.
type frames struct {
	buf    []byte
	skip   int // bytes of an unwanted body that are still to come
	header Header
	wanted func(Op) bool
	handle func(Header, []byte) error
}

// space returns room for the next read. The buffer grows with the bytes that
// have come, never with the length that a header claims.
func (f *frames) space() []byte {
	if len(f.buf) == cap(f.buf) {
		f.buf = slices.Grow(f.buf, min(3*len(f.buf), max(f.header.Length+HeaderSize-len(f.buf), smallBuffer)))
	}
	return f.buf[len(f.buf):cap(f.buf)]
}

// received takes in n bytes that were read into space, and handles each whole frame.
func (f *frames) received(n int) error {
	rest := f.buf[:len(f.buf)+n]
	for {
		skipped := min(f.skip, len(rest))
		f.skip, rest = f.skip-skipped, rest[skipped:]
		h, complete, refusal := ParseHeader(rest)
		f.header = h
		if refusal != nil {
			return refusal
		}
		if !complete {
			break
		}
		var body []byte
		if end := HeaderSize + h.Length; !f.wanted(h.Op) {
			f.skip = end
		} else if end <= len(rest) {
			body, rest = rest[HeaderSize:end:end], rest[end:]
		} else {
			break
		}
		if err := f.handle(h, body); err != nil {
			return err
		}
	}
	switch {
	case len(rest) == 0 && cap(f.buf) > keptBuffer:
		f.buf = make([]byte, 0, smallBuffer)
	case len(rest) == len(f.buf)+n:
		f.buf = rest
	default:
		f.buf = append(f.buf[:0], rest...)
	}
	return nil
}
