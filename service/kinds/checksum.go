package kinds

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/stint/stint/service/protocol"
)

// checksum turns any bytes into their SHA-256, as lower-case hex.
var checksum = Kind{
	Check: func([]byte) *protocol.Error { return nil },
	Compute: func(payload []byte) ([]byte, error) {
		sum := sha256.Sum256(payload)
		return hex.AppendEncode(nil, sum[:]), nil
	},
	Idempotent: true,
}
