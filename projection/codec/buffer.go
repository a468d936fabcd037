package codec

import "io"

// buffer is what the msgpack library reads and writes. Unlike bytes.Buffer it
// lets the Coder patch what it wrote and slice what it reads.
type buffer struct {
	data []byte
	at   int
}

func (b *buffer) left() int { return len(b.data) - b.at }

// nextIn reports whether there is another byte, and it is from low to high.
func (b *buffer) nextIn(low, high byte) bool {
	return b.at < len(b.data) && b.data[b.at]-low <= high-low
}

func (b *buffer) takeByte() byte {
	b.at++
	return b.data[b.at-1]
}

func (b *buffer) writeByte(c byte) { b.data = append(b.data, c) }

func (b *buffer) take(n int) []byte {
	if n == 0 {
		return nil
	}
	b.at += n
	return b.data[b.at-n : b.at : b.at]
}

func (b *buffer) Write(p []byte) (int, error) {
	b.data = append(b.data, p...)
	return len(p), nil
}

func (b *buffer) WriteByte(c byte) error {
	b.writeByte(c)
	return nil
}

func (b *buffer) Read(p []byte) (int, error) {
	if b.left() == 0 {
		return 0, io.ErrUnexpectedEOF
	}
	n := copy(p, b.data[b.at:])
	b.at += n
	return n, nil
}

func (b *buffer) ReadByte() (byte, error) {
	if b.at >= len(b.data) {
		return 0, io.ErrUnexpectedEOF
	}
	return b.takeByte(), nil
}

func (b *buffer) UnreadByte() error {
	b.at--
	return nil
}
