// Package codec maps Stint's records to msgpack, for events and frames alike.
//
// A record is an array of its fields in a fixed order. Trailing fields that hold
// their zero value are left out, so a field added at the end costs nothing until
// it is used. One Fields method per record drives both directions.
//
// Every length and count is checked against the bytes that are really there
// before anything is allocated, which the msgpack library does not do.
package codec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// MaxElements bounds the list elements of one message, over all its lists.
const MaxElements = 1 << 20

var (
	// ErrUnknownField means that a record has more fields than this build knows.
	ErrUnknownField = errors.New("a record has fields that this build does not know")
	// ErrTooMany means that a list is longer than its bound.
	ErrTooMany = errors.New("too many list elements")
)

// Record is a struct that names its fields to a Coder, always in the same order.
type Record interface {
	Fields(c *Coder)
}

// Coder encodes or decodes one message at a time. The zero value is ready, and
// reusing it avoids allocation. It must not be copied after use.
type Coder struct {
	// SkipUnknown makes Decode ignore extra trailing fields instead of refusing them.
	SkipUnknown bool

	buf      buffer
	enc      *msgpack.Encoder
	dec      *msgpack.Decoder
	decoding bool
	err      error
	open     openRecord
	elements int
	names    [64]string
}

// openRecord is the position within the innermost record.
type openRecord struct {
	fields int // encoding: written so far; decoding: still unread
	kept   int // encoding: fields up to the last one that is not zero
	keptTo int // encoding: where that field ends
}

// Encode appends r to dst.
func (c *Coder) Encode(dst []byte, r Record) []byte {
	if c.enc == nil {
		c.enc = msgpack.NewEncoder(&c.buf)
	}
	c.buf, c.decoding = buffer{data: dst}, false
	c.Record(r)
	dst, c.buf.data = c.buf.data, nil
	return dst
}

// Decode fills every field of r from data. Byte slices in r alias data, and
// lists reuse the memory that r already has.
func (c *Coder) Decode(data []byte, r Record) error {
	if c.dec == nil {
		c.dec = msgpack.NewDecoder(&c.buf)
	}
	c.buf, c.decoding, c.err, c.elements = buffer{data: data}, true, nil, 0
	c.open = openRecord{fields: 1}
	c.Record(r)
	if left := c.buf.left(); left > 0 {
		c.Fail(fmt.Errorf("%d bytes follow the record", left))
	}
	c.buf.data = nil
	return c.err
}

// Decoding reports the direction, for the rare field that needs to know.
func (c *Coder) Decoding() bool { return c.decoding }

// Fail ends decoding with err, unless err is nil or an earlier error came first.
func (c *Coder) Fail(err error) {
	if err != nil && c.err == nil {
		c.err = fmt.Errorf("at byte %d: %w", c.buf.at, err)
	}
}

// Record codes a nested record.
func (c *Coder) Record(r Record) {
	if c.decoding {
		c.decodeRecord(r)
		return
	}
	outer, start := c.open, len(c.buf.data)
	c.buf.data = append(c.buf.data, 0)
	c.open = openRecord{keptTo: start + 1}
	r.Fields(c)
	kept := c.open.kept
	c.buf.data = c.buf.data[:c.open.keptTo]
	if kept <= int(msgpcode.FixedArrayMask) {
		c.buf.data[start] = msgpcode.FixedArrayLow | byte(kept)
	} else {
		c.buf.data[start] = msgpcode.Array16
		c.buf.data = slices.Insert(c.buf.data, start+1, byte(kept>>8), byte(kept))
	}
	c.open = outer
	c.wrote(kept > 0)
}

func (c *Coder) decodeRecord(r Record) {
	fields := c.arrayLen()
	outer := c.open
	c.open = openRecord{fields: fields}
	r.Fields(c)
	if c.open.fields > 0 && !c.SkipUnknown {
		c.Fail(ErrUnknownField)
	}
	c.skipRest()
	c.open = outer
}

// skipRest passes over unread fields without recursion, so depth costs no stack.
func (c *Coder) skipRest() {
	for c.err == nil && c.open.fields > 0 {
		code, err := c.dec.PeekCode()
		switch {
		case err != nil:
			c.Fail(err)
		case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
			nested := c.arrayLen()
			c.open.fields += nested
		case msgpcode.IsString(code) || msgpcode.IsBin(code):
			c.view()
		case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32 || msgpcode.IsExt(code):
			c.Fail(errors.New("maps and extensions are not used"))
		default:
			c.open.fields--
			c.Fail(c.dec.Skip())
		}
	}
}

// wrote counts the field that was just encoded.
func (c *Coder) wrote(nonZero bool) {
	c.open.fields++
	if nonZero {
		c.open.kept, c.open.keptTo = c.open.fields, len(c.buf.data)
	}
}

// next reports whether the open record has another field to decode, and counts it.
func (c *Coder) next() bool {
	if c.open.fields == 0 || c.err != nil {
		return false
	}
	c.open.fields--
	return true
}

func (c *Coder) arrayLen() int {
	if !c.next() {
		return 0
	}
	return c.checkedLen(c.dec.DecodeArrayLen())
}

// view returns the next str or bin field without copying it.
func (c *Coder) view() []byte {
	if !c.next() {
		return nil
	}
	return c.buf.take(c.checkedLen(c.dec.DecodeBytesLen()))
}

func (c *Coder) checkedLen(n int, err error) int {
	if err == nil && n > c.buf.left() {
		err = fmt.Errorf("a length of %d runs past the %d bytes that are left", n, c.buf.left())
	}
	if err != nil {
		c.Fail(err)
		return 0
	}
	return max(n, 0) // nil reads as -1
}
