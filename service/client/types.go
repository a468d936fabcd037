package client

import (
	"errors"

	"github.com/stint/stint/service/protocol"
)

// The types that calls take and return. Package protocol documents their fields.
type (
	// Spec describes a job to submit.
	Spec = protocol.Spec
	// Answer says what a request did to one job.
	Answer = protocol.Answer
	// Job is what a query shows of a job.
	Job = protocol.Job
	// State is where a job is in its life.
	State = protocol.State
	// Filter selects jobs.
	Filter = protocol.Filter
	// Report says how an attempt ended.
	Report = protocol.Report
	// Error is a named refusal or failure.
	Error = protocol.Error
)

// The states.
const (
	Accepted  = protocol.Accepted
	Running   = protocol.Running
	Unknown   = protocol.Unknown
	Succeeded = protocol.Succeeded
	Failed    = protocol.Failed
	Canceled  = protocol.Canceled
	Expired   = protocol.Expired
)

// The errors, for errors.Is. After any but ErrOutcomeUnknown, nothing was changed.
const (
	ErrInvalid     = protocol.Invalid
	ErrTooLarge    = protocol.TooLarge
	ErrConflict    = protocol.Conflict
	ErrFull        = protocol.Full
	ErrNotFound    = protocol.NotFound
	ErrForbidden   = protocol.Forbidden
	ErrStale       = protocol.Stale
	ErrWrongState  = protocol.WrongState
	ErrStopping    = protocol.Stopping
	ErrUnavailable = protocol.Unavailable
	ErrUnsupported = protocol.Unsupported
	ErrDamaged     = protocol.Damaged
	// ErrOutcomeUnknown means that the request may or may not have been committed.
	// For a submit, the Error has the key that settles it.
	ErrOutcomeUnknown = protocol.OutcomeUnknown
)

// ErrClosed ends the calls and handlers of a closed Client or Session.
var ErrClosed = errors.New("the client is closed")
