package query

import (
	"cmp"
	"errors"
	"io"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// Output returns part of an attempt's output, without waiting for more.
func (v *View) Output(request *protocol.ReadOutput) (*protocol.Output, error) {
	job, err := v.state.Visible(v.actor, request.ID)
	if err != nil {
		return nil, err
	}
	if request.StdoutAt < 0 || request.StderrAt < 0 || request.Limit < 0 {
		return nil, protocol.Errorf(protocol.Invalid, "an offset or limit is negative")
	}
	output := &protocol.Output{Attempt: cmp.Or(request.Attempt, job.Attempt), State: State(job.Phase), Latest: job.Attempt}
	if output.Attempt == 0 || output.Attempt > job.Attempt {
		output.Attempt, output.Ended = 0, job.Phase.Final() || job.Phase == projection.Unknown
		return output, nil
	}
	output.Ended = output.Attempt < job.Attempt || job.Phase != projection.Running
	limit := min(cmp.Or(request.Limit, protocol.MaxChunk), protocol.MaxChunk)
	if output.Stdout, output.StdoutSum.Size, err = v.readStream(job.ID, output.Attempt, protocol.Stdout, request.StdoutAt, limit); err != nil {
		return nil, err
	}
	if output.Stderr, output.StderrSum.Size, err = v.readStream(job.ID, output.Attempt, protocol.Stderr, request.StderrAt, limit); err != nil || !output.Ended {
		return output, err
	}
	report, err := FindReport(v.outcomes, &job, output.Attempt)
	// A file longer than reported had a write in flight, and no checksum covers it.
	if report != nil && output.StdoutSum.Size <= report.Stdout.Size && output.StderrSum.Size <= report.Stderr.Size {
		output.Sealed, output.StdoutSum, output.StderrSum = true, protocol.StreamSum(report.Stdout), protocol.StreamSum(report.Stderr)
	}
	return output, err
}

func (v *View) readStream(id uint64, attempt uint32, stream protocol.Stream, at int64, limit int) (data []byte, size int64, err error) {
	outputs := v.storage.Outputs()
	if size, err = outputs.Size(id, attempt, uint8(stream)); err != nil || at >= size {
		return nil, size, err
	}
	data = make([]byte, min(size-at, int64(limit)))
	n, err := outputs.ReadAt(id, attempt, uint8(stream), data, at)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], size, err
}

// FindReport returns the worker's report that ended an attempt, or nil. It is valid until the next read.
func FindReport(bodies Bodies, job *projection.Job, attempt uint32) (report *projection.Ended, err error) {
	err = WalkBack(bodies, job, func(event projection.Event) bool {
		switch body := event.Body.(type) {
		case *projection.Ended:
			if body.Attempt == attempt && body.Reporter != 0 {
				report = body
			}
		case *projection.Started:
			return body.Attempt > attempt
		}
		return report == nil
	})
	return report, err
}
