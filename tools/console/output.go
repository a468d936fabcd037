package console

import (
	"bytes"
	"cmp"
	"net/http"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

// outputWindow is how much of the end of a stream one reply carries.
const outputWindow = 128 << 10

type outputReply struct {
	Ended  bool  `json:"ended"`
	Stdout piece `json:"stdout"`
	Stderr piece `json:"stderr"`
}

// piece is part of a stream. From is past the offset asked for, if the page had fallen behind.
type piece struct {
	From int64  `json:"from"`
	Data []byte `json:"data"`
}

// output returns what an attempt has written after the given offsets, or only the end of that.
func output(m *moment, r *http.Request) (*outputReply, error) {
	n := numbers{r: r}
	id, attempt := n.get("id", 64), uint32(n.get("attempt", 32))
	options := client.LogOptions{Attempt: attempt, StdoutAt: int64(n.get("stdout", 63)), StderrAt: int64(n.get("stderr", 63))}
	sizes, err := ask[protocol.Output](m, &protocol.ReadOutput{ID: id, Attempt: attempt, Limit: 1})
	if err = cmp.Or(n.err, err); err != nil {
		return nil, err
	}
	options.StdoutAt = max(options.StdoutAt, sizes.StdoutSum.Size-outputWindow)
	options.StderrAt = max(options.StderrAt, sizes.StderrSum.Size-outputWindow)

	var stdout, stderr bytes.Buffer
	_, err = client.CopyOutput(id, options, &stdout, &stderr, func(request *protocol.ReadOutput) (protocol.Output, error) {
		request.Limit = outputWindow
		part, err := ask[protocol.Output](m, request)
		if !sizes.Sealed { // take one part, rather than chase a fast writer
			part.Sealed, part.StdoutSum.Size, part.StderrSum.Size = false, 0, 0
		}
		return *part, err
	})
	return &outputReply{
		// With the service down, an attempt may still be running.
		Ended:  sizes.Ended && (sizes.State != protocol.Running || sizes.Attempt < sizes.Latest),
		Stdout: piece{options.StdoutAt, stdout.Bytes()}, Stderr: piece{options.StderrAt, stderr.Bytes()},
	}, err
}
