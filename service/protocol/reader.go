package protocol

import (
	"io"
	"slices"
)

const (
	smallBuffer = 4 << 10
	keptBuffer  = 256 << 10 // a larger buffer is dropped once it is empty
)

// Framer cuts a byte stream into frames.
type Framer struct {
	// Wanted says which kinds to keep. Any other is passed over without being held, and handled with a nil body.
	Wanted func(Op) bool
	// Handle gets each frame, whose body is valid only during the call. If it fails, the frame is kept for the next Received.
	Handle func(h Header, body []byte) error
	// Header is the latest frame's, as far as it is known.
	Header Header

	buf  []byte
	skip int // bytes of an unwanted body that are still to come
}

// ReadAll handles the frames of r until r or Handle fails. After a bad header the
// stream cannot be followed, and the error is that header's *Error.
func (f *Framer) ReadAll(r io.Reader) error {
	for n, readErr := 0, error(nil); ; n, readErr = r.Read(f.Space()) {
		if err := f.Received(n); err != nil {
			return err
		}
		if readErr != nil {
			return readErr
		}
	}
}

// Space returns room for the next read. The buffer grows with the bytes that
// have come, never with the length that a header claims.
func (f *Framer) Space() []byte {
	if len(f.buf) == cap(f.buf) {
		f.buf = slices.Grow(f.buf, max(min(7*len(f.buf), f.Header.Length+2*HeaderSize-len(f.buf)), smallBuffer))
	}
	return f.buf[len(f.buf):cap(f.buf)]
}

// Received takes in n bytes that were read into Space, and handles each whole frame.
func (f *Framer) Received(n int) error {
	f.buf = f.buf[:len(f.buf)+n]
	rest, err := f.handleAll(f.buf)
	switch {
	case len(rest) == 0 && cap(f.buf) > keptBuffer:
		f.buf = nil
	case len(rest) < len(f.buf):
		f.buf = append(f.buf[:0], rest...)
	}
	return err
}

func (f *Framer) handleAll(data []byte) (rest []byte, err error) {
	for {
		skipped := min(f.skip, len(data))
		if f.skip, data = f.skip-skipped, data[skipped:]; len(data) == 0 {
			return nil, nil
		}
		h, complete, refusal := ParseHeader(data)
		if f.Header = h; refusal != nil {
			return data, refusal
		}
		var body []byte
		end := HeaderSize + h.Length
		switch wanted := complete && f.Wanted(h.Op); {
		case !complete || wanted && end > len(data):
			return data, nil
		case wanted:
			body = data[HeaderSize:end:end]
		}
		if err := f.Handle(h, body); err != nil {
			return data, err
		}
		f.skip = end
	}
}
