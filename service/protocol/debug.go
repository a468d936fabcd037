package protocol

import (
	"time"

	"github.com/stint/stint/projection/codec"
)

// MaxProfile bounds how long a Debug request watches the service.
const MaxProfile = time.Minute

// Debug asks for a Bundle. Only an administrator may.
type Debug struct {
	// Profile is how long to watch the service first.
	Profile time.Duration
}

// Op implements Request.
func (*Debug) Op() Op { return OpDebug }

// Fields implements Message.
func (m *Debug) Fields(c *codec.Coder) {
	codec.Int(c, &m.Profile)
}

// Bundle is what a developer needs to diagnose a service. It has no payloads or environments.
type Bundle struct {
	Zip []byte
	// Missing names each file that could not be made, and says why.
	Missing []string
}

// Fields implements Message.
func (m *Bundle) Fields(c *codec.Coder) {
	codec.Bytes(c, &m.Zip)
	codec.List(c, &m.Missing, codec.MaxElements, codec.String)
}
