package kinds

import (
	"bytes"
	"math"
	"strconv"

	"github.com/stint/stint/service/protocol"
)

// double turns a uint32 in decimal text into twice that number.
var double = Kind{
	Check: func(payload []byte) *protocol.Error {
		_, refusal := parseNumber(payload)
		return refusal
	},
	Compute: func(payload []byte) ([]byte, error) {
		n, refusal := parseNumber(payload)
		if refusal != nil {
			return nil, refusal
		}
		return strconv.AppendUint(nil, 2*n, 10), nil
	},
	Idempotent: true,
}

func parseNumber(payload []byte) (uint64, *protocol.Error) {
	text := bytes.TrimSpace(bytes.TrimPrefix(payload, []byte("\ufeff"))) // editors save a byte order mark
	n, err := strconv.ParseUint(string(text), 10, 32)
	if err != nil {
		return 0, protocol.Errorf(protocol.Invalid, "the payload of a double job is a whole number from 0 to %d, not %.40q", uint32(math.MaxUint32), text)
	}
	return n, nil
}
