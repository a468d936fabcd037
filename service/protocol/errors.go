package protocol

import (
	"errors"
	"fmt"

	"github.com/stint/stint/projection/codec"
)

// Code is the stable name of an error, the same in frames, HTTP and JSON output.
// It is an error itself, so errors.Is(err, protocol.Full) works.
type Code string

// The error names.
const (
	Invalid        Code = "invalid"
	TooLarge       Code = "too_large"
	Conflict       Code = "conflict"
	Full           Code = "full"
	NotFound       Code = "not_found"
	Forbidden      Code = "forbidden"
	Stale          Code = "stale"
	WrongState     Code = "wrong_state"
	Stopping       Code = "stopping"
	Unavailable    Code = "unavailable"
	OutcomeUnknown Code = "outcome_unknown"
	Unsupported    Code = "unsupported"
	Damaged        Code = "damaged"
)

// Codes lists the error names.
var Codes = []Code{Invalid, TooLarge, Conflict, Full, NotFound, Forbidden, Stale, WrongState, Stopping, Unavailable, OutcomeUnknown, Unsupported, Damaged}

func (c Code) Error() string { return string(c) }

// Error is a named refusal or failure.
type Error struct {
	Code    Code   `json:"error"`
	Message string `json:"message"`
	// Key settles an outcome_unknown submit: look it up, or send it again.
	Key string `json:"key,omitempty"`
	// Cause is the local error behind it, if any. It does not cross the wire.
	Cause error `json:"-"`
}

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError returns the Error in err's chain, or err under the name otherwise.
func AsError(err error, otherwise Code) *Error {
	if named, ok := errors.AsType[*Error](err); ok {
		return named
	}
	return &Error{Code: otherwise, Message: err.Error(), Cause: err}
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Is matches the error's Code.
func (e *Error) Is(target error) bool { return target == e.Code }

func (e *Error) Unwrap() error { return e.Cause }

// Fields implements Message.
func (e *Error) Fields(c *codec.Coder) {
	codec.Name(c, &e.Code)
	codec.String(c, &e.Message)
	codec.String(c, &e.Key)
}
