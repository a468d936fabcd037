// Package codec maps Stint's records to msgpack, for events and frames alike.
//
// A record is an array of its fields in a fixed order. A field that holds its zero
// value is nil, or is left out if all after it are too, so a field added at the end
// costs nothing until it is used. One Fields method per record drives both directions.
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

	position
	decoding bool
	buf      buffer
	enc      *msgpack.Encoder
	dec      *msgpack.Decoder
	err      error
	elements int
	names    [64]string
}

// position is the place within the innermost record or list.
type position struct {
	// at is the field being coded. fields is how many the bytes have: so far, or in all.
	at, fields int
	// explicit means that even a zero must be coded: it is in a list or an
	// Optional, or when decoding, the record has more bytes.
	explicit bool
}

// Encode appends r to dst.
func (c *Coder) Encode(dst []byte, r Record) []byte {
	if c.enc == nil {
		c.enc = msgpack.NewEncoder(&c.buf)
	}
	c.buf, c.decoding, c.position = buffer{data: dst}, false, position{explicit: true}
	c.encodeRecord(r)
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
	c.position = position{fields: 1, explicit: true}
	c.decodeRecord(r)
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
	if err != nil {
		c.fail(err)
	}
}

func (c *Coder) fail(err error) {
	if c.err == nil {
		c.err = fmt.Errorf("at byte %d: %w", c.buf.at, err)
	}
}

// Record codes a nested record.
func (c *Coder) Record(r Record) {
	if c.decoding {
		c.decodeRecord(r)
	} else {
		c.encodeRecord(r)
	}
	c.at++
}

func (c *Coder) encodeRecord(r Record) {
	before, unwritten := len(c.buf.data), c.position
	c.begin()
	outer, start := c.position, len(c.buf.data)
	c.buf.writeByte(0)
	c.position = position{}
	r.Fields(c)
	switch fields := c.fields; {
	case fields == 0 && !outer.explicit:
		c.buf.data, outer = c.buf.data[:before], unwritten
	case fields <= int(msgpcode.FixedArrayMask):
		c.buf.data[start] = msgpcode.FixedArrayLow | byte(fields)
	default:
		c.buf.data[start] = msgpcode.Array16
		c.buf.data = slices.Insert(c.buf.data, start+1, byte(fields>>8), byte(fields))
	}
	c.position = outer
}

// begin makes ready to write the current field, by writing the zero ones before it.
func (c *Coder) begin() {
	for range c.at - c.fields {
		c.buf.writeByte(msgpcode.Nil)
	}
	c.fields = c.at + 1
}

func (c *Coder) decodeRecord(r Record) {
	fields := c.arrayLen()
	outer := c.position
	c.position = position{fields: fields, explicit: fields > 0}
	if r.Fields(c); c.at < c.fields {
		if !c.SkipUnknown {
			c.Fail(ErrUnknownField)
		}
		c.skipRest()
	}
	c.position = outer
}

// skipRest passes over unread fields without recursion, so depth costs no stack.
func (c *Coder) skipRest() {
	for ; c.err == nil && c.at < c.fields; c.at++ {
		code, err := c.dec.PeekCode()
		switch {
		case err != nil:
			c.Fail(err)
		case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
			nested := c.arrayLen()
			c.fields += nested
		case msgpcode.IsString(code) || msgpcode.IsBin(code):
			c.view()
		case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32 || msgpcode.IsExt(code):
			c.Fail(errors.New("maps and extensions are not used"))
		default:
			c.Fail(c.dec.Skip())
		}
	}
}

// next reports whether the current field has a value to decode. It passes over a nil.
func (c *Coder) next() bool {
	if c.at+1 >= c.fields {
		c.explicit = false
	}
	if c.at >= c.fields || c.err != nil {
		return false
	}
	if c.buf.nextIn(msgpcode.Nil, msgpcode.Nil) {
		c.buf.at++
		return false
	}
	return true
}

// arrayLen and view read the one-byte headers in place, which nearly all are, and leave the rest to the library.

func (c *Coder) arrayLen() int {
	switch {
	case !c.next():
		return 0
	case c.buf.nextIn(msgpcode.FixedArrayLow, msgpcode.FixedArrayHigh):
		return c.checkedLen(int(c.buf.takeByte()&msgpcode.FixedArrayMask), nil)
	}
	return c.checkedLen(c.dec.DecodeArrayLen())
}

// view returns the current str or bin field without copying it.
func (c *Coder) view() []byte {
	switch {
	case !c.next():
		return nil
	case c.buf.nextIn(msgpcode.FixedStrLow, msgpcode.FixedStrHigh):
		return c.buf.take(c.checkedLen(int(c.buf.takeByte()&msgpcode.FixedStrMask), nil))
	}
	return c.buf.take(c.checkedLen(c.dec.DecodeBytesLen()))
}

func (c *Coder) checkedLen(n int, err error) int {
	if err != nil || n > c.buf.left() {
		c.badLen(n, err)
		return 0
	}
	return n
}

func (c *Coder) badLen(n int, err error) {
	c.Fail(err)
	c.Fail(fmt.Errorf("a length of %d runs past the %d bytes that are left", n, c.buf.left()))
}
