package httpapi

import (
	"cmp"
	"net/http"

	"github.com/stint/stint/service/metrics"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

var statuses = map[protocol.Code]int{
	protocol.Invalid:     http.StatusBadRequest,
	protocol.Forbidden:   http.StatusForbidden,
	protocol.NotFound:    http.StatusNotFound,
	protocol.Conflict:    http.StatusConflict,
	protocol.Stale:       http.StatusConflict,
	protocol.WrongState:  http.StatusConflict,
	protocol.TooLarge:    http.StatusRequestEntityTooLarge,
	protocol.Full:        http.StatusTooManyRequests,
	protocol.Unsupported: http.StatusNotImplemented,
	protocol.Stopping:    http.StatusServiceUnavailable,
	protocol.Unavailable: http.StatusServiceUnavailable,
}

// problem is an error as RFC 9457 has it, with its stable name added. It has no type,
// which stands for "about:blank", so its title is that of its status.
type problem struct {
	Title  string        `json:"title"`
	Status int           `json:"status"`
	Detail string        `json:"detail"`
	Code   protocol.Code `json:"error"`
	// Key and ID say which job it is about, in a submit and in an answer about several.
	Key string `json:"key,omitempty"`
	ID  uint64 `json:"id,omitempty"`
}

func newProblem(refusal *protocol.Error) *problem {
	p := &problem{Detail: refusal.Message, Code: refusal.Code, Key: refusal.Key}
	p.setStatus(cmp.Or(statuses[refusal.Code], http.StatusInternalServerError))
	return p
}

func (p *problem) setStatus(status int) { p.Status, p.Title = status, http.StatusText(status) }

func (p *problem) describe(header http.Header) {
	header.Set("Content-Type", "application/problem+json")
	if p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable {
		header.Set("Retry-After", "1")
	}
}

// problem names an error and counts it.
func (x *exchange) problem(err error) *problem {
	refusal := query.Named(err)
	if x.request.Context().Err() == nil { // a wait that ends because its client has gone is no refusal
		x.api.metrics.Refused(x.actor.Identity, metrics.HTTP, refusal.Code)
	}
	return newProblem(refusal)
}

func (x *exchange) sendProblem(p *problem) {
	p.describe(x.Header())
	x.encode(p.Status, p)
}

func invalid(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.Invalid, format, args...)
}

// outcomes returns, for each job of a request, its protocol.Answer or its problem.
func (x *exchange) outcomes(answers []protocol.Answer) []any {
	each := make([]any, len(answers))
	for i := range answers {
		answer := &answers[i]
		if each[i] = answer; answer.Err != nil {
			p := x.problem(answer.Err)
			p.ID, p.Key = answer.ID, answer.Key
			each[i] = p
		}
	}
	return each
}

func (x *exchange) sendOutcomes(answers []protocol.Answer) {
	x.send(http.StatusOK, map[string][]any{"jobs": x.outcomes(answers)})
}
