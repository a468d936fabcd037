package codec

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Most fields are zero, so each function below begins with that case, and is small enough
// to be inlined. The library's errors are dropped when encoding: writes to a buffer cannot fail.

type (
	unsigned interface {
		~uint8 | ~uint16 | ~uint32 | ~uint64
	}
	signed interface {
		~int | ~int16 | ~int32 | ~int64
	}
)

// Uint codes an unsigned integer.
func Uint[T unsigned](c *Coder, v *T) {
	if *v != 0 || c.explicit {
		codeUint(c, v)
	}
	c.at++
}

func codeUint[T unsigned](c *Coder, v *T) {
	if !c.decoding {
		if c.begin(); uint64(*v) <= uint64(msgpcode.PosFixedNumHigh) {
			c.buf.writeByte(byte(*v))
		} else {
			_ = c.enc.EncodeUint(uint64(*v))
		}
		return
	}
	n := c.readUint()
	if *v = T(n); uint64(*v) != n {
		c.Fail(fmt.Errorf("%d is out of range", n))
	}
}

func (c *Coder) readUint() uint64 {
	if !c.next() {
		return 0
	}
	if c.buf.nextIn(0, msgpcode.PosFixedNumHigh) {
		return uint64(c.buf.takeByte())
	}
	n, err := c.dec.DecodeUint64()
	c.Fail(err)
	return n
}

// Int codes a signed integer or a duration.
func Int[T signed](c *Coder, v *T) {
	if *v != 0 || c.explicit {
		codeInt(c, v)
	}
	c.at++
}

func codeInt[T signed](c *Coder, v *T) {
	if !c.decoding {
		c.begin()
		_ = c.enc.EncodeInt(int64(*v))
		return
	}
	n := int64(c.readUint()) // the library reads any integer, and keeps a negative one's bits
	if *v = T(n); int64(*v) != n {
		c.Fail(fmt.Errorf("%d is out of range", n))
	}
}

// Bool codes a boolean.
func Bool(c *Coder, v *bool) {
	if *v || c.explicit {
		c.codeBool(v)
	}
	c.at++
}

func (c *Coder) codeBool(v *bool) {
	if !c.decoding {
		c.begin()
		_ = c.enc.EncodeBool(*v)
	} else if *v = false; c.next() {
		b, err := c.dec.DecodeBool()
		*v = b
		c.Fail(err)
	}
}

// Float codes a float64.
func Float(c *Coder, v *float64) {
	if !c.decoding {
		c.begin()
		_ = c.enc.EncodeFloat64(*v)
	} else if *v = 0; c.next() {
		f, err := c.dec.DecodeFloat64()
		*v = f
		c.Fail(err)
	}
	c.at++
}

// String codes a string, which may hold any bytes.
func String[T ~string](c *Coder, v *T) {
	if *v != "" || c.explicit {
		codeString(c, v, false)
	}
	c.at++
}

// Name is String for short values that recur, such as queue names: decoding one
// that was seen lately allocates nothing.
func Name[T ~string](c *Coder, v *T) {
	if *v != "" || c.explicit {
		codeString(c, v, true)
	}
	c.at++
}

func codeString[T ~string](c *Coder, v *T, recurs bool) {
	if !c.decoding {
		if c.begin(); len(*v) <= int(msgpcode.FixedStrMask) {
			c.buf.data = append(append(c.buf.data, msgpcode.FixedStrLow|byte(len(*v))), *v...)
		} else {
			_ = c.enc.EncodeString(string(*v))
		}
		return
	}
	switch b := c.view(); {
	case !recurs || len(b) == 0 || len(b) > 128:
		*v = T(b)
	case string(*v) != string(b):
		seen := &c.names[(len(b)*7+int(b[0])*3+int(b[len(b)-1]))%len(c.names)]
		if *seen != string(b) {
			*seen = string(b)
		}
		*v = T(*seen)
	}
}

// Bytes codes a byte slice. A decoded one aliases the input.
func Bytes(c *Coder, v *[]byte) {
	if len(*v) != 0 || c.explicit {
		c.codeBytes(v)
	}
	c.at++
}

func (c *Coder) codeBytes(v *[]byte) {
	if c.decoding {
		*v = c.view()
		return
	}
	c.begin()
	_ = c.enc.EncodeBytesLen(len(*v))
	c.buf.data = append(c.buf.data, *v...)
}

// Array codes a byte array of fixed length, given as a slice of it.
func Array(c *Coder, v []byte) {
	b := v
	if Bytes(c, &b); c.decoding && (copy(v, b) != len(b) || len(b) != len(v)) {
		c.Fail(fmt.Errorf("%d bytes where %d belong", len(b), len(v)))
	}
}

// Time codes an instant as Unix nanoseconds, with 0 for the zero time. It decodes to UTC.
func Time(c *Coder, v *time.Time) {
	if *v != (time.Time{}) || c.explicit {
		c.codeTime(v)
	}
	c.at++
}

func (c *Coder) codeTime(v *time.Time) {
	var nanos int64
	switch {
	case c.decoding:
		if codeInt(c, &nanos); nanos != 0 {
			*v = time.Unix(0, nanos).UTC()
		} else {
			*v = time.Time{}
		}
	case !v.IsZero():
		// Sub saturates, so a year that does not fit cannot wrap to a plausible one.
		nanos = cmp.Or(int64(v.Sub(time.Unix(0, 0))), 1)
		fallthrough
	case c.explicit:
		codeInt(c, &nanos)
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
	if len(*v) != 0 || c.explicit {
		codeList(c, v, bound, element)
	}
	c.at++
}

func codeList[T any](c *Coder, v *[]T, bound int, element func(*Coder, *T)) {
	if c.decoding {
		n := c.arrayLen()
		if c.elements += n; n > bound || c.elements > MaxElements {
			c.Fail(fmt.Errorf("%w: a list of %d, where a list may have %d and a message %d", ErrTooMany, n, bound, MaxElements))
			n = 0
		}
		*v = slices.Grow((*v)[:0], n)[:n]
	} else {
		c.begin()
		_ = c.enc.EncodeArrayLen(len(*v))
	}
	outer := c.position
	c.position = position{explicit: true}
	if c.decoding {
		c.fields = len(*v)
	}
	for i := range *v {
		element(c, &(*v)[i])
	}
	c.position = outer
}

// Optional codes a value whose absence, msgpack nil, differs from its zero.
func Optional[T any](c *Coder, v **T, value func(*Coder, *T)) {
	switch {
	case *v == nil && (!c.explicit || !c.decoding):
		c.at++
	case !c.decoding:
		c.explicit = true
		value(c, *v)
		c.explicit = false
	case c.at >= c.fields || c.buf.left() == 0 || c.buf.data[c.buf.at] == msgpcode.Nil:
		*v = nil
		c.next()
		c.at++
	default:
		*v = new(T)
		value(c, *v)
	}
}
