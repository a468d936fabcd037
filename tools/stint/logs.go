package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

func init() { register(logsCommand) }

func logsCommand(a *app) *cobra.Command {
	var id uint64
	var options client.LogOptions
	cmd := &cobra.Command{
		Use:     "logs ID",
		GroupID: groupJobs,
		Short:   "Print an attempt's output, byte for byte",
		Long: `Print an attempt's output, byte for byte: its stdout on stdout, and its stderr
on stderr.

With --json, each piece is an object with stream, and data or data_base64.`,
		Example: `  stint logs 7
  stint logs -f --tail 20 7
  stint logs --attempt 1 7 2>&1 | less`,
		Args:              oneID(&id),
		ValidArgsFunction: a.completeIDs(),
	}
	cmd.Flags().BoolVarP(&options.Follow, "follow", "f", false, "go on until the attempt ends")
	cmd.Flags().Uint32Var(&options.Attempt, "attempt", 0, "the attempt's `number` (default the latest)")
	tail := cmd.Flags().UintP("tail", "n", 0, "only the last `N` lines of each stream")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		c, err := a.connectOrRead(ctx)
		if err != nil {
			return err
		}
		var now protocol.Output
		if err := c.Call(ctx, &protocol.ReadOutput{ID: id, Attempt: options.Attempt, Limit: 1}, &now); err != nil {
			return err
		}
		options.Follow = options.Follow && !a.offline
		switch toCome := options.Follow && !now.State.Final(); {
		case options.Attempt > now.Latest && !toCome:
			return protocol.Errorf(protocol.NotFound, "job %d has no attempt %d: it has had %d", id, options.Attempt, now.Latest)
		case now.Latest == 0 && !toCome:
			a.notef("job %d is %s, and has had no attempt", id, now.State)
			return nil
		case options.Attempt == 0:
			options.Attempt = max(now.Latest, 1)
		}
		if cmd.Flags().Changed("tail") {
			if err := seekTail(ctx, c, id, now, *tail, &options); err != nil {
				return err
			}
		}
		stdout, stderr := io.Writer(os.Stdout), io.Writer(os.Stderr)
		if a.json {
			out := &pieceWriter{a: a, piece: piece{ID: id, Attempt: options.Attempt, Stream: "stdout"}}
			errs := &pieceWriter{a: a, piece: piece{ID: id, Attempt: options.Attempt, Stream: "stderr"}}
			defer func() { _, _ = out.emit(len(out.held)), errs.emit(len(errs.held)) }()
			stdout, stderr = out, errs
		}
		_, err = c.Logs(ctx, id, options, stdout, stderr)
		return err
	}
	return cmd
}

// seekTail sets the offsets at which each stream's last lines begin.
func seekTail(ctx context.Context, c *client.Client, id uint64, now protocol.Output, lines uint, options *client.LogOptions) (err error) {
	read := func(stdoutAt, stderrAt int64, limit int) (reply protocol.Output, err error) {
		err = c.Call(ctx, &protocol.ReadOutput{ID: id, Attempt: options.Attempt, StdoutAt: stdoutAt, StderrAt: stderrAt, Limit: limit}, &reply)
		return reply, err
	}
	options.StdoutAt, err = tailOffset(now.StdoutSum.Size, lines, func(at int64, limit int) ([]byte, error) {
		reply, err := read(at, now.StderrSum.Size, limit)
		return reply.Stdout, err
	})
	if err != nil {
		return err
	}
	options.StderrAt, err = tailOffset(now.StderrSum.Size, lines, func(at int64, limit int) ([]byte, error) {
		reply, err := read(now.StdoutSum.Size, at, limit)
		return reply.Stderr, err
	})
	return err
}

// tailOffset reads a stream backwards, so its cost does not depend on what comes before the tail.
func tailOffset(size int64, lines uint, read func(at int64, limit int) ([]byte, error)) (int64, error) {
	const block = 256 << 10
	if lines == 0 {
		return size, nil
	}
	for end := size - 1; end > 0; end -= block { // a newline at the very end begins no line
		start := max(end-block, 0)
		data, err := read(start, int(end-start))
		if err != nil {
			return 0, err
		}
		for at := bytes.LastIndexByte(data, '\n'); at >= 0; at = bytes.LastIndexByte(data[:at], '\n') {
			if lines--; lines == 0 {
				return start + int64(at) + 1, nil
			}
		}
	}
	return 0, nil
}

// piece is part of an output stream in JSON.
type piece struct {
	ID      uint64 `json:"id"`
	Attempt uint32 `json:"attempt"`
	Stream  string `json:"stream"`
	Text    string `json:"data,omitempty"`
	Binary  []byte `json:"data_base64,omitempty"`
}

// pieceWriter holds back a character that is not yet whole, so that text stays text.
type pieceWriter struct {
	a     *app
	piece piece
	held  []byte
}

func (w *pieceWriter) Write(data []byte) (int, error) {
	w.held = append(w.held, data...)
	whole := len(w.held)
	for at := max(whole-utf8.UTFMax+1, 0); at < whole; at++ {
		if !utf8.FullRune(w.held[at:]) {
			whole = at
		}
	}
	return len(data), w.emit(whole)
}

func (w *pieceWriter) emit(n int) error {
	if n == 0 {
		return nil
	}
	object := w.piece
	if utf8.Valid(w.held[:n]) {
		object.Text = string(w.held[:n])
	} else {
		object.Binary = w.held[:n]
	}
	w.held = bytes.Clone(w.held[n:])
	if err := w.a.printJSON(object); err != nil {
		return err
	}
	return w.a.out.Flush()
}
