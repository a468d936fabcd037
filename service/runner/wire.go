package runner

import (
	"io"
	"slices"

	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/protocol"
)

// A runner and its slot exchange the protocol's frames, with kinds of their own, over a
// socket pair. Both are the same build. Each launch gets any number of chunks, then one ending.
const (
	opLaunch protocol.Op = iota + 1 // to the slot
	opStop                          // to the slot; ignored if the job has already ended
	opStdout
	opStderr
	opEnded
	opKill // as opStop, with no grace
)

// launch is a process to start. Its Env is complete.
type launch struct {
	protocol.Command
	Umask uint32
	// Cgroup, if it has a path, is where the process is born.
	Cgroup cgroup
}

func (m *launch) Fields(c *codec.Coder) {
	c.Record(&m.Command)
	codec.Uint(c, &m.Umask)
	codec.String(c, &m.Cgroup.Path)
	codec.Bool(c, &m.Cgroup.Unified)
}

// chunk is a piece of output.
type chunk struct{ Data []byte }

func (m *chunk) Fields(c *codec.Coder) { codec.Bytes(c, &m.Data) }

// ending says that a job's whole tree is gone and all its output has been sent.
type ending struct {
	// Code is the exit code as a shell would give it.
	Code   int
	Signal int
	// Failure says why the process did not start.
	Failure string
	// Stopped means that it was still running when it was told to stop.
	Stopped bool
	// Retired means that the slot has processes that it cannot kill, and takes no other job.
	Retired bool

	// refusal is the first error of the writers of its output. It is the runner's own.
	refusal error
}

func (m *ending) Fields(c *codec.Coder) {
	codec.Int(c, &m.Code)
	codec.Int(c, &m.Signal)
	codec.String(c, &m.Failure)
	codec.Bool(c, &m.Stopped)
	codec.Bool(c, &m.Retired)
}

// frameReader reads one frame at a time and nothing beyond it, so that poll still sees the next.
type frameReader struct {
	from io.Reader
	buf  []byte
}

// next returns a body that is valid until the next call.
func (r *frameReader) next() (protocol.Op, []byte, error) {
	if err := r.fill(protocol.HeaderSize); err != nil {
		return 0, nil, err
	}
	header, _, refusal := protocol.ParseHeader(r.buf)
	if refusal != nil {
		return 0, nil, refusal
	}
	err := r.fill(header.Length)
	return header.Op, r.buf, err
}

func (r *frameReader) fill(n int) error {
	r.buf = slices.Grow(r.buf[:0], n)[:n]
	_, err := io.ReadFull(r.from, r.buf)
	return err
}
