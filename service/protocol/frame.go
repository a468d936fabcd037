// Package protocol defines Stint's frames, messages and error names.
//
// A frame is a 20-byte header, big-endian, and a msgpack body:
//
//	+---------+------------+---------+-----------+---------------+------+
//	| "STNT"  | version u16| kind u16| length u32| request id u64| body |
//	+---------+------------+---------+-----------+---------------+------+
//
// A reply repeats the request's kind and id, or has the kind OpError.
package protocol

import (
	"encoding/binary"

	"github.com/stint/stint/projection/codec"
)

const (
	// Version is the protocol version that this build speaks.
	Version = 1
	// HeaderSize is the length of a frame's header.
	HeaderSize = 20

	magic = "STNT"
)

// Message is the body of a request or a reply.
type Message = codec.Record

// Header starts a frame.
type Header struct {
	Op     Op
	Length int
	ID     uint64
}

// ParseHeader checks as much of a header as b holds, so that a stranger's first
// bytes are refused without waiting for more. Complete is false while b is short.
func ParseHeader(b []byte) (h Header, complete bool, err *Error) {
	if n := min(len(b), len(magic)); string(b[:n]) != magic[:n] {
		return h, false, Errorf(Invalid, "wrong magic %q: a frame starts with %q", string(b[:n]), magic)
	}
	if len(b) < HeaderSize {
		return h, false, nil
	}
	h.Op, h.ID = Op(binary.BigEndian.Uint16(b[6:])), binary.BigEndian.Uint64(b[12:])
	if version := binary.BigEndian.Uint16(b[4:]); version != Version {
		return h, false, Errorf(Unsupported, "protocol version %d is not supported: this build speaks version %d", version, Version)
	}
	length := binary.BigEndian.Uint32(b[8:])
	if length > MaxFrame {
		return h, false, frameTooLarge(int64(length))
	}
	h.Length = int(length)
	return h, true, nil
}

// AppendFrame appends a whole frame to dst, or nothing if m is too large for one.
func AppendFrame(dst []byte, c *codec.Coder, op Op, id uint64, m Message) ([]byte, *Error) {
	start := len(dst)
	dst = append(dst, magic...)
	dst = binary.BigEndian.AppendUint16(dst, Version)
	dst = binary.BigEndian.AppendUint16(dst, uint16(op))
	dst = binary.BigEndian.AppendUint32(dst, 0)
	dst = binary.BigEndian.AppendUint64(dst, id)
	dst = c.Encode(dst, m)
	length := len(dst) - start - HeaderSize
	if length > MaxFrame {
		return dst[:start], frameTooLarge(int64(length))
	}
	binary.BigEndian.PutUint32(dst[start+8:], uint32(length))
	return dst, nil
}

func frameTooLarge(length int64) *Error {
	return Errorf(TooLarge, "a frame of %d bytes is over the bound of %d", length, MaxFrame)
}
