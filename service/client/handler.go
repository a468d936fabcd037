package client

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"

	"github.com/stint/stint/service/protocol"
)

// Handler runs one attempt and returns its result. A nil error is a success, whatever
// happened to ctx. An error or a panic is a temporary failure, unless the error comes
// from Permanent, Lost or Release, or ctx had asked the attempt to stop.
type Handler func(ctx context.Context, attempt *Attempt) ([]byte, error)

// JSON makes a Handler of a function on typed values. The payload and result are JSON,
// and a payload that does not decode is a permanent failure.
func JSON[In, Out any](handle func(ctx context.Context, attempt *Attempt, input In) (Out, error)) Handler {
	return func(ctx context.Context, attempt *Attempt) ([]byte, error) {
		var input In
		if err := json.Unmarshal(attempt.Payload, &input); err != nil {
			return nil, Permanent(fmt.Errorf("decode the payload: %w", err))
		}
		output, err := handle(ctx, attempt, input)
		if err != nil {
			return nil, err
		}
		result, err := json.Marshal(output)
		if err != nil {
			return nil, Permanent(fmt.Errorf("encode the result: %w", err))
		}
		return result, nil
	}
}

// Permanent marks a failure that another attempt would meet too. The job fails.
func Permanent(err error) error { return &outcomeError{protocol.OutcomePermanent, err} }

// Lost says that the handler cannot tell whether the attempt took effect.
// The job becomes unknown, unless it is idempotent.
func Lost(err error) error { return &outcomeError{protocol.OutcomeLost, err} }

// Release hands back an attempt that the handler did not touch. It does not count as a try.
func Release(err error) error { return &outcomeError{protocol.OutcomeReleased, err} }

type outcomeError struct {
	outcome protocol.Outcome
	cause   error
}

func (e *outcomeError) Error() string {
	if e.cause == nil {
		return string(e.outcome)
	}
	return e.cause.Error()
}

func (e *outcomeError) Unwrap() error { return e.cause }

func callHandler(ctx context.Context, handler Handler, attempt *Attempt) (result []byte, err error) {
	defer func() {
		if value := recover(); value != nil {
			_, _ = attempt.Stderr().Write(debug.Stack()) // the reason below is reported either way
			err = fmt.Errorf("the handler panicked: %v", value)
		}
	}()
	return handler(ctx, attempt)
}
