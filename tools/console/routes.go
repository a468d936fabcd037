package console

import (
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"strconv"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

//go:embed web
var web embed.FS

func routes(s *source) http.Handler {
	files, _ := fs.Sub(web, "web") // the name is a valid one
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	mux.Handle("GET /api/frame", answer(s.frame))
	mux.Handle("GET /api/overview", view(s, overview))
	mux.Handle("GET /api/schedules", view(s, schedules))
	mux.Handle("GET /api/jobs", view(s, jobs))
	mux.Handle("GET /api/jobs/{id}", view(s, job))
	mux.Handle("GET /api/jobs/{id}/output", view(s, output))
	mux.Handle("POST /api/jobs/{id}/{action}", answer(s.act))
	return mux
}

// view serves a question about the moment that the request's "at" names.
func view[R any](s *source, read func(*moment, *http.Request) (R, error)) http.Handler {
	return answer(func(r *http.Request) (reply R, err error) {
		m, err := s.moment(r.Context(), r.FormValue("at"))
		if err != nil {
			return reply, err
		}
		return read(m, r)
	})
}

// answer writes a reply, or a named error, as JSON.
func answer[R any](handle func(*http.Request) (R, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// A failure to write means that the page has gone.
		if reply, err := handle(r); err != nil {
			w.WriteHeader(statusOf(named(err).Code))
			_ = json.NewEncoder(w).Encode(named(err))
		} else {
			_ = json.NewEncoder(w).Encode(reply)
		}
	})
}

func named(err error) *protocol.Error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, eventlog.ErrNewerFormat):
		return protocol.AsError(err, protocol.Unsupported)
	case errors.Is(err, eventlog.ErrGone), errors.Is(err, eventlog.ErrNotYet):
		return protocol.AsError(err, protocol.NotFound)
	}
	return query.Named(err)
}

func statusOf(code protocol.Code) int {
	switch code {
	case protocol.NotFound:
		return http.StatusNotFound
	case protocol.Unavailable, protocol.OutcomeUnknown, protocol.Damaged:
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadRequest
	}
}

// numbers reads a request's whole numbers, and keeps the first error. A missing one is 0.
type numbers struct {
	r   *http.Request
	err error
}

func (n *numbers) get(name string, bits int) uint64 {
	text := n.r.PathValue(name)
	if text == "" {
		text = n.r.FormValue(name)
	}
	value, err := strconv.ParseUint(text, 10, bits)
	if err != nil && text != "" && n.err == nil {
		n.err = protocol.Errorf(protocol.Invalid, "%s must be a whole number, not %.40q", name, text)
	}
	return value
}
