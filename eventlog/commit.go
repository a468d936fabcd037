package eventlog

// A commit is one entry of a wal segment. Integers are little-endian.
//
//	uvarint  length of all that follows (wal's own framing)
//	 0  magic "\xf5STC"
//	 4  u32 format version
//	 8  u64 index of the commit, from 1
//	16  u64 sequence number of its first event, from 1
//	24  u32 number of events
//	28  u32 length of the body
//	32  u32 checksum of the body
//	36  u32 checksum of bytes 0 to 35
//	40  body: for each event, a uvarint length and that many bytes

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
)

const (
	// FormatVersion is the newest format that this build reads, and the one it writes.
	FormatVersion = 1
	// MaxCommit bounds Batch.Size.
	MaxCommit = 256 << 20

	commitMagic = "\xf5STC"
	headerBytes = 40
	// keptBufferBytes bounds a reused buffer, so one huge commit does not hold memory for ever.
	keptBufferBytes = 8 << 20
)

var le = binary.LittleEndian

// A Batch gathers the events of one commit. The zero value is empty and ready.
type Batch struct {
	buf   []byte // room for the header, then the body
	count int
}

// Append copies an event into the batch.
func (b *Batch) Append(event []byte) {
	if len(b.buf) == 0 {
		b.buf = slices.Grow(b.buf, headerBytes)[:headerBytes]
	}
	b.buf = append(binary.AppendUvarint(b.buf, uint64(len(event))), event...)
	b.count++
}

// Len is the number of events.
func (b *Batch) Len() int { return b.count }

// Size is the number of bytes that the events take in the log.
func (b *Batch) Size() int { return max(len(b.buf)-headerBytes, 0) }

// Events yields the events in order. They are valid until the batch changes.
func (b *Batch) Events() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		event, rest, ok := cutEvent(b.buf[len(b.buf)-b.Size():])
		for ok && yield(event) {
			event, rest, ok = cutEvent(rest)
		}
	}
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	if cap(b.buf) > keptBufferBytes && len(b.buf) < cap(b.buf)/4 {
		b.buf = nil
	}
	b.buf, b.count = b.buf[:0], 0
}

// A position names a commit and its first event.
type position struct{ index, seq uint64 }

type header struct {
	position
	version, count, bodyBytes, bodySum uint32
}

// next is the position of the commit that must follow.
func (h header) next() position { return position{h.index + 1, h.seq + uint64(h.count)} }

// encode fills in the header and returns the whole commit.
func (b *Batch) encode(sum checksum, at position) (header, []byte) {
	h := header{at, FormatVersion, uint32(b.count), uint32(b.Size()), sum.of(b.buf[headerBytes:])}
	h.put(b.buf, sum)
	return h, b.buf
}

func (h header) put(p []byte, sum checksum) {
	copy(p, commitMagic)
	le.PutUint32(p[4:], h.version)
	le.PutUint64(p[8:], h.index)
	le.PutUint64(p[16:], h.seq)
	le.PutUint32(p[24:], h.count)
	le.PutUint32(p[28:], h.bodyBytes)
	le.PutUint32(p[32:], h.bodySum)
	le.PutUint32(p[36:], sum.of(p[:36]))
}

func parseHeader(p []byte, sum checksum) (header, bool) {
	if len(p) < headerBytes || string(p[:4]) != commitMagic || le.Uint32(p[36:]) != sum.of(p[:36]) {
		return header{}, false
	}
	return header{
		position: position{le.Uint64(p[8:]), le.Uint64(p[16:])},
		version:  le.Uint32(p[4:]), count: le.Uint32(p[24:]),
		bodyBytes: le.Uint32(p[28:]), bodySum: le.Uint32(p[32:]),
	}, true
}

// cutEvent splits the first event off a body.
func cutEvent(body []byte) (event, rest []byte, ok bool) {
	size, n := binary.Uvarint(body)
	if n <= 0 || size > uint64(len(body)-n) {
		return nil, nil, false
	}
	end := n + int(size)
	return body[n:end:end], body[end:], true
}

// holdsEvents reports whether a body is exactly count events.
func holdsEvents(body []byte, count uint32) bool {
	ok := count > 0
	for ; ok && count > 0; count-- {
		_, body, ok = cutEvent(body)
	}
	return ok && len(body) == 0
}

func uvarintBytes(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// appendFraming appends what precedes the body in a segment.
func (h header) appendFraming(p []byte, sum checksum) []byte {
	p = binary.AppendUvarint(p, headerBytes+uint64(h.bodyBytes))
	p = append(p, make([]byte, headerBytes)...)
	h.put(p[len(p)-headerBytes:], sum)
	return p
}
