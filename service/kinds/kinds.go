// Package kinds holds the built-in kinds of job. A new one takes a file and a line in builtIn.
package kinds

import (
	"maps"
	"slices"

	"github.com/stint/stint/service/protocol"
)

// Kind is a kind of job that the service's own runner takes.
type Kind struct {
	// Check refuses a payload that could never run, before the job is accepted.
	Check func(payload []byte) *protocol.Error
	// Compute returns the job's result. It is nil for a command, which runs as a process.
	Compute func(payload []byte) ([]byte, error)
	// Idempotent means that every job of the kind is, whatever its submitter says.
	Idempotent bool
}

var builtIn = map[string]Kind{
	protocol.KindCommand:  command,
	protocol.KindChecksum: checksum,
	protocol.KindDouble:   double,
}

// Lookup returns the built-in kind with that name.
func Lookup(name string) (Kind, bool) {
	kind, ok := builtIn[name]
	return kind, ok
}

// Names lists the built-in kinds in alphabetical order.
func Names() []string { return slices.Sorted(maps.Keys(builtIn)) }
