package server

import (
	"errors"
	"syscall"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
)

// writeOutput returns when the bytes are on disk.
func (c *caller) writeOutput(r *protocol.WriteOutput) error {
	options := &c.server.options
	switch {
	case r.Stream != protocol.Stdout && r.Stream != protocol.Stderr || r.Offset < 0:
		return protocol.Errorf(protocol.Invalid, "output needs the stream 1 or 2, and an offset that is not negative")
	case len(r.Data) > protocol.MaxChunk:
		return protocol.Errorf(protocol.TooLarge, "a piece of output is %d bytes, and may be at most %d", len(r.Data), protocol.MaxChunk)
	}
	if err := options.Sequencer.BeginOutput(c.peer, r); err != nil {
		return err
	}
	c.server.writing <- struct{}{}
	defer func() { <-c.server.writing }()

	outputs := options.Store.Outputs()
	other, err := outputs.Size(r.ID, r.Attempt, uint8(protocol.Stdout+protocol.Stderr-r.Stream))
	if err != nil {
		return err
	}
	if r.Offset > options.MaxOutput-other-int64(len(r.Data)) {
		return protocol.Errorf(protocol.TooLarge, "the output passed the limit of %d bytes (--max-output)", options.MaxOutput)
	}
	if refusal := options.CheckDisk(len(r.Data)); refusal != nil {
		return refusal
	}
	switch err := outputs.Append(r.ID, r.Attempt, uint8(r.Stream), r.Offset, r.Data); {
	case errors.Is(err, store.ErrOutputGap):
		return protocol.AsError(err, protocol.Invalid)
	case errors.Is(err, syscall.ENOSPC):
		return protocol.AsError(err, protocol.Full)
	case err != nil:
		return err
	}
	options.Sequencer.Announce(r.ID)
	return nil
}
