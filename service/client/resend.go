package client

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/stint/stint/service/protocol"
)

// forever as a time to keep resending leaves it to the context.
const forever = time.Duration(math.MaxInt64)

// Call sends any request and decodes the answer into reply, resending as every call does.
// It is for what the other methods do not cover.
func (c *Client) Call(ctx context.Context, request protocol.Request, reply protocol.Message) error {
	return c.call(ctx, c.options.ResendFor, request, reply)
}

func (c *Client) call(ctx context.Context, limit time.Duration, request protocol.Request, reply protocol.Message) error {
	r := c.resend(ctx, limit, func(l *link) result { return l.roundTrip(ctx, request, reply) })
	return r.explain(changesState(request.Op()))
}

func changesState(op protocol.Op) bool {
	switch op {
	case protocol.OpCancel, protocol.OpRetry, protocol.OpResolve, protocol.OpSetQueue, protocol.OpStop,
		protocol.OpAddSchedule, protocol.OpChangeSchedule, protocol.OpSubmit, protocol.OpWork:
		return true
	default:
		return false
	}
}

// resend runs try on a live connection until the service answers it, or has been out of reach for limit.
func (c *Client) resend(ctx context.Context, limit time.Duration, try func(*link) result) result {
	var failingSince time.Time
	unsure := false
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		l, err := c.link(ctx)
		r := result{err: err}
		if err == nil {
			r = try(l)
		}
		if r.err == nil {
			return r
		}
		unsure = unsure || r.unsure
		transient := errors.Is(r.err, errLost) || errors.Is(r.err, ErrUnavailable) || errors.Is(r.err, ErrOutcomeUnknown)
		_, named := errors.AsType[*Error](r.err)
		answered := named && err == nil
		switch {
		case answered && !transient:
			return r
		case answered && !unsure && limit != forever:
			return r // a service with no room for us should not be pressed
		case failingSince.IsZero():
			failingSince = time.Now()
		}
		if !transient || time.Since(failingSince) >= limit {
			return result{err: r.err, unsure: unsure}
		}
		if err := c.sleep(ctx, pause); err != nil {
			return result{err: err, unsure: unsure}
		}
	}
}

// explain names a failure for the caller, who must never take "maybe" for "no".
func (r result) explain(changes bool) error {
	switch {
	case r.err == nil || errors.Is(r.err, ErrOutcomeUnknown) && changes:
		return r.err
	case r.unsure && changes:
		return &Error{Code: ErrOutcomeUnknown, Message: "the request may or may not have been committed: " + r.err.Error(), Cause: localCause(r.err)}
	case errors.Is(r.err, errLost) || errors.Is(r.err, ErrOutcomeUnknown):
		return &Error{Code: ErrUnavailable, Message: r.err.Error(), Cause: localCause(r.err)}
	}
	return r.err
}

// localCause strips a name from err, so that an error never matches two names.
func localCause(err error) error {
	if named, ok := errors.AsType[*Error](err); ok {
		return named.Cause
	}
	return err
}

func (c *Client) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.alive.Done():
		return ErrClosed
	}
}
