package client

import (
	"context"
	"hash/crc32"
	"io"
	"sync"
	"time"

	"github.com/stint/stint/service/protocol"
)

// castagnoli is made on first use, because a short-lived command would notice the cost.
var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// LogOptions selects output.
type LogOptions struct {
	// Attempt is 0 for the latest, or for the first if none has started.
	Attempt uint32
	// Follow waits for the attempt to start and end, and rides out restarts of the service.
	Follow bool
	// StdoutAt and StderrAt are the offsets to begin at.
	StdoutAt, StderrAt int64
}

// Logs copies one attempt's output, byte for byte, and returns the last reply, which says how the job stands.
func (c *Client) Logs(ctx context.Context, id uint64, options LogOptions, stdout, stderr io.Writer) (protocol.Output, error) {
	limit := c.options.ResendFor
	if options.Follow {
		limit = forever
	}
	return CopyOutput(id, options, stdout, stderr, func(request *protocol.ReadOutput) (reply protocol.Output, err error) {
		err = c.call(ctx, limit, request, &reply)
		return reply, err
	})
}

// CopyOutput is Logs over any source of output. A stream that was read from its start is
// checked against the checksum in the attempt's report, and fails with ErrDamaged if it differs.
func CopyOutput(id uint64, options LogOptions, stdout, stderr io.Writer, read func(*protocol.ReadOutput) (protocol.Output, error)) (protocol.Output, error) {
	request := protocol.ReadOutput{ID: id, Attempt: options.Attempt, StdoutAt: options.StdoutAt, StderrAt: options.StderrAt}
	if options.Follow {
		request.Within = time.Minute
	}
	var outCRC, errCRC uint32
	for {
		part, err := read(&request)
		if err == nil {
			err = pass(stdout, part.Stdout, &request.StdoutAt, &outCRC)
		}
		if err == nil {
			err = pass(stderr, part.Stderr, &request.StderrAt, &errCRC)
		}
		if err != nil {
			return part, err
		}
		if part.Attempt != 0 {
			request.Attempt = part.Attempt
		}
		caughtUp := request.StdoutAt >= part.StdoutSum.Size && request.StderrAt >= part.StderrSum.Size
		if !caughtUp && len(part.Stdout)+len(part.Stderr) > 0 || options.Follow && !part.Ended {
			continue
		}
		if part.Sealed && (!caughtUp || options.StdoutAt == 0 && outCRC != part.StdoutSum.CRC || options.StderrAt == 0 && errCRC != part.StderrSum.CRC) {
			return part, protocol.Errorf(ErrDamaged, "the stored output of job %d, attempt %d, is not what its worker wrote; run `stint verify`", id, part.Attempt)
		}
		return part, nil
	}
}

func pass(w io.Writer, data []byte, offset *int64, crc *uint32) error {
	if len(data) == 0 {
		return nil
	}
	*offset += int64(len(data))
	*crc = crc32.Update(*crc, castagnoli(), data)
	_, err := w.Write(data)
	return err
}
