package httpapi

import (
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

// rawBytes marks an answer as a job's own bytes, which nothing should interpret.
func (x *exchange) rawBytes() {
	x.Header().Set("Content-Type", "application/octet-stream")
	x.Header().Set("Content-Disposition", "attachment")
}

func (x *exchange) flush() error { return http.NewResponseController(x.ResponseWriter).Flush() }

func (x *exchange) stream() protocol.Stream {
	switch name := x.request.PathValue("stream"); name {
	case "stdout":
		return protocol.Stdout
	case "stderr":
		return protocol.Stderr
	default:
		x.fail(invalid("the streams are stdout and stderr, not %.40q", name))
		return 0
	}
}

func result(x *exchange) error {
	reply, err := ask[*protocol.Result](x, &protocol.GetResult{ID: x.id(), Child: param(x, "child", parseNumber[uint64])})
	if err != nil {
		return err
	}
	if len(reply.Data) == 0 { // a command's result is its stdout
		switch job, err := ask[*protocol.Job](x, &protocol.Show{ID: x.id()}); {
		case errors.Is(err, protocol.NotFound): // a worker may read a parent's result without seeing the job
		case err != nil:
			return err
		case job.Kind == protocol.KindCommand:
			return x.copyOutput(client.LogOptions{Attempt: job.Attempt, StderrAt: math.MaxInt64})
		}
	}
	x.rawBytes()
	x.Header().Set("Content-Length", strconv.Itoa(len(reply.Data)))
	_, _ = x.Write(reply.Data) // it fails only when the client has gone
	return nil
}

func readOutput(x *exchange) error {
	// The other stream is read from past its end.
	options := client.LogOptions{Attempt: param(x, "attempt", parseNumber[uint32]), Follow: x.flag("follow"), StdoutAt: math.MaxInt64, StderrAt: math.MaxInt64}
	if offset := param(x, "offset", parseNumber[int64]); x.stream() == protocol.Stdout {
		options.StdoutAt = offset
	} else {
		options.StderrAt = offset
	}
	return x.copyOutput(options)
}

func (x *exchange) copyOutput(options client.LogOptions) error {
	begun := false
	_, err := client.CopyOutput(x.id(), options, x, x, func(request *protocol.ReadOutput) (protocol.Output, error) {
		if !begun {
			request.Within = 0 // the headers go out at once
		} else if err := x.flush(); err != nil {
			return protocol.Output{}, err
		} else if err := x.request.Context().Err(); err != nil {
			return protocol.Output{}, err
		} else if options.Follow {
			request.Within = protocol.MaxWait
		}
		part, err := ask[*protocol.Output](x, request)
		if err != nil {
			return protocol.Output{}, err
		}
		if !begun {
			begun = true
			x.rawBytes()
			x.Header().Set("Stint-Attempt", strconv.FormatUint(uint64(part.Attempt), 10))
		}
		return *part, nil
	})
	if err != nil && begun {
		// It is too late for a status. Breaking the response off keeps a part from passing for the whole.
		if x.request.Context().Err() == nil {
			x.api.logger.Warn().Err(err).Uint64("job", x.id()).Msg("output was broken off")
		}
		panic(http.ErrAbortHandler)
	}
	return err
}

func writeOutput(x *exchange) error {
	if !x.params.Has("attempt") || !x.params.Has("offset") {
		return invalid("output needs its attempt and its offset, so that a resend cannot write it twice")
	}
	return relay(x, &protocol.WriteOutput{
		Instance: x.instance(), ID: x.id(), Attempt: param(x, "attempt", parseNumber[uint32]), Stream: x.stream(),
		Offset: param(x, "offset", parseNumber[int64]), Data: x.body(protocol.MaxChunk),
	})
}
