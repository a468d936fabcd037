package httpapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

// exchange is one request and its answer.
type exchange struct {
	http.ResponseWriter
	api     *API
	request *http.Request
	actor   projection.Actor
	params  url.Values
	// malformed is the first thing that could not be read. Once it is set, ask does nothing but return it.
	malformed error
}

func (a *API) newExchange(w http.ResponseWriter, r *http.Request) *exchange {
	from, _ := r.Context().Value(peerKey{}).(*peer)
	// Should a proxy ever show this to a browser, nothing in it is run or kept.
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	w.Header().Set("Cache-Control", "no-store")
	return &exchange{ResponseWriter: w, api: a, request: r, actor: from.actor}
}

func (x *exchange) fail(err error) {
	if x.malformed == nil {
		x.malformed = err
	}
}

var coders = sync.Pool{New: func() any { return new(codec.Coder) }}

// ask serves a request as if it had come in a frame, which holds it to the same bounds.
func ask[Reply protocol.Message](x *exchange, request protocol.Request) (reply Reply, err error) {
	if x.malformed != nil {
		return reply, x.malformed
	}
	coder, _ := coders.Get().(*codec.Coder)
	frame, refusal := protocol.AppendFrame(nil, coder, request.Op(), 0, request)
	if refusal == nil {
		request, refusal = protocol.DecodeRequest(coder, request.Op(), frame[protocol.HeaderSize:])
	}
	coders.Put(coder)
	if refusal != nil {
		return reply, refusal
	}
	answer, refusal := x.api.server.Do(x.request.Context(), x.actor, request)
	if refusal != nil {
		return reply, refusal
	}
	reply, _ = answer.(Reply)
	return reply, nil
}

// relay is ask for a reply that is sent as it is.
func relay(x *exchange, request protocol.Request) error {
	reply, err := ask[protocol.Message](x, request)
	if _, bare := reply.(*protocol.Done); bare {
		x.WriteHeader(http.StatusNoContent)
	} else if err == nil {
		x.send(http.StatusOK, reply)
	}
	return err
}

func (x *exchange) send(status int, body any) {
	x.Header().Set("Content-Type", "application/json")
	x.encode(status, body)
}

func (x *exchange) encode(status int, body any) {
	x.WriteHeader(status)
	_ = json.NewEncoder(x.ResponseWriter).Encode(body) // it fails only when the client has gone
}

// body returns the request's body, of at most limit bytes.
func (x *exchange) body(limit int64) []byte {
	var data []byte
	var err error = &http.MaxBytesError{}
	if x.request.ContentLength <= limit {
		data, err = io.ReadAll(http.MaxBytesReader(x.ResponseWriter, x.request.Body, limit))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		x.fail(protocol.Errorf(protocol.TooLarge, "the body may be at most %d bytes", limit))
	} else if err != nil {
		x.fail(invalid("the body cannot be read: %v", err))
	}
	return data
}

func (x *exchange) readParams(known []string) (err error) {
	if x.params, err = url.ParseQuery(x.request.URL.RawQuery); err != nil {
		return invalid("the query string cannot be read: %v", err)
	}
	for name, values := range x.params {
		switch {
		case !slices.Contains(known, name):
			return invalid("there is no parameter %.40q here; this route takes [%s]", name, strings.Join(known, ", "))
		case len(values) > 1 && name != "state":
			return invalid("the parameter %s is given %d times", name, len(values))
		}
	}
	return nil
}

// param parses a query parameter, if it is there.
func param[T any](x *exchange, name string, parse func(string) (T, error)) (value T) {
	if !x.params.Has(name) {
		return value
	}
	value, err := parse(x.params.Get(name))
	if err != nil {
		x.fail(invalid("%s: %v", name, err))
	}
	return value
}

func parseNumber[N int | int64 | uint32 | uint64](text string) (N, error) {
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil || uint64(N(n)) != n {
		return 0, errors.New(strconv.Quote(text[:min(len(text), 40)]) + " is not a whole number in range")
	}
	return N(n), nil
}

// flag is true for a parameter that is given bare, too.
func (x *exchange) flag(name string) bool {
	return param(x, name, func(text string) (bool, error) {
		value, err := strconv.ParseBool(text)
		if err != nil && text != "" {
			return false, errors.New("it must be true or false")
		}
		return value || text == "", nil
	})
}

func (x *exchange) duration(name string) time.Duration { return param(x, name, human.ParseDuration) }

// id returns the job that the path names.
func (x *exchange) id() uint64 {
	id, err := parseNumber[uint64](x.request.PathValue("id"))
	if err != nil || id == 0 {
		x.fail(invalid("%.40q is not a job id", x.request.PathValue("id")))
	}
	return id
}
