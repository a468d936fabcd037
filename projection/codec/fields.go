package codec

import (
	"fmt"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// The encoder's errors are dropped below because writes to a buffer cannot fail.

// Uint codes an unsigned integer.
func Uint[T ~uint8 | ~uint16 | ~uint32 | ~uint64](c *Coder, v *T) {
	if !c.decoding {
		_ = c.enc.EncodeUint(uint64(*v))
		c.wrote(*v != 0)
		return
	}
	*v = 0
	if c.next() {
		n, err := c.dec.DecodeUint64()
		if *v = T(n); err != nil || uint64(*v) != n {
			c.Fail(err)
			c.Fail(fmt.Errorf("%d is out of range", n))
		}
	}
}

// Int codes a signed integer or a duration.
func Int[T ~int | ~int16 | ~int32 | ~int64](c *Coder, v *T) {
	if !c.decoding {
		_ = c.enc.EncodeInt(int64(*v))
		c.wrote(*v != 0)
		return
	}
	*v = 0
	if c.next() {
		n, err := c.dec.DecodeInt64()
		if *v = T(n); err != nil || int64(*v) != n {
			c.Fail(err)
			c.Fail(fmt.Errorf("%d is out of range", n))
		}
	}
}

// Bool codes a boolean.
func Bool(c *Coder, v *bool) {
	if !c.decoding {
		_ = c.enc.EncodeBool(*v)
		c.wrote(*v)
		return
	}
	*v = false
	if c.next() {
		b, err := c.dec.DecodeBool()
		*v = b
		c.Fail(err)
	}
}

// Float codes a float64.
func Float(c *Coder, v *float64) {
	if !c.decoding {
		_ = c.enc.EncodeFloat64(*v)
		c.wrote(*v != 0)
		return
	}
	*v = 0
	if c.next() {
		f, err := c.dec.DecodeFloat64()
		*v = f
		c.Fail(err)
	}
}

// String codes a string, which may hold any bytes.
func String[T ~string](c *Coder, v *T) {
	if c.decoding {
		*v = T(c.view())
		return
	}
	_ = c.enc.EncodeString(string(*v))
	c.wrote(*v != "")
}

// Name is String for short values that recur, such as queue names: decoding one
// that was seen lately allocates nothing.
func Name[T ~string](c *Coder, v *T) {
	if !c.decoding {
		String(c, v)
		return
	}
	b := c.view()
	if len(b) == 0 || len(b) > 128 {
		*v = T(b)
		return
	}
	seen := &c.names[(len(b)*7+int(b[0])*3+int(b[len(b)-1]))%len(c.names)]
	if *seen != string(b) {
		*seen = string(b)
	}
	*v = T(*seen)
}

// Bytes codes a byte slice. A decoded one aliases the input.
func Bytes(c *Coder, v *[]byte) {
	if c.decoding {
		*v = c.view()
		return
	}
	_ = c.enc.EncodeBytes(*v)
	c.wrote(len(*v) > 0)
}

// Time codes an instant as Unix nanoseconds, with 0 for the zero time. It decodes to UTC.
func Time(c *Coder, v *time.Time) {
	var nanos int64
	if !c.decoding && !v.IsZero() {
		// Sub saturates, so a year that does not fit cannot wrap to a plausible one.
		if nanos = int64(v.Sub(time.Unix(0, 0))); nanos == 0 {
			nanos = 1
		}
	}
	Int(c, &nanos)
	if c.decoding {
		if *v = (time.Time{}); nanos != 0 {
			*v = time.Unix(0, nanos).UTC()
		}
	}
}

// Struct codes a record held by value. It fits List and Optional.
func Struct[T any, P interface {
	*T
	Record
}](c *Coder, v *T) {
	c.Record(P(v))
}

// List codes a slice. Decoding refuses one of more than bound elements.
func List[T any](c *Coder, v *[]T, bound int, element func(*Coder, *T)) {
	if c.decoding {
		n := c.arrayLen()
		if c.elements += n; n > bound || c.elements > MaxElements {
			c.Fail(fmt.Errorf("%w: a list of %d, where a list may have %d and a message %d", ErrTooMany, n, bound, MaxElements))
			n = 0
		}
		*v = slices.Grow((*v)[:0], n)[:n]
	} else {
		_ = c.enc.EncodeArrayLen(len(*v))
	}
	outer := c.open
	c.open = openRecord{fields: len(*v)}
	for i := range *v {
		element(c, &(*v)[i])
	}
	c.open = outer
	if !c.decoding {
		c.wrote(len(*v) > 0)
	}
}

// Optional codes a value whose absence, msgpack nil, differs from its zero.
func Optional[T any](c *Coder, v **T, value func(*Coder, *T)) {
	switch {
	case !c.decoding && *v == nil:
		_ = c.enc.EncodeNil()
		c.wrote(false)
	case !c.decoding:
		value(c, *v)
		c.open.kept, c.open.keptTo = c.open.fields, len(c.buf.data)
	case c.open.fields == 0 || c.buf.left() == 0 || c.buf.data[c.buf.at] == msgpcode.Nil:
		*v = nil
		c.view()
	default:
		*v = new(T)
		value(c, *v)
	}
}

// Array codes a byte array of fixed length, given as a slice of it.
func Array(c *Coder, v []byte) {
	if !c.decoding {
		Bytes(c, &v)
	} else if b := c.view(); copy(v, b) != len(b) || len(b) != len(v) {
		c.Fail(fmt.Errorf("%d bytes where %d belong", len(b), len(v)))
	}
}
