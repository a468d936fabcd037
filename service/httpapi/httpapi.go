// Package httpapi serves JSON over HTTP on a unix socket. It only translates: each
// request becomes one of the framed protocol's, under the same identity and bounds.
package httpapi

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/stint/stint/service/metrics"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/server"
)

const (
	// sendWithin is how long a client may take over sending one request.
	sendWithin = time.Minute
	idleFor    = 5 * time.Minute
	maxHeader  = 64 << 10
	// farewell is how long a client has to take its last answer.
	farewell = time.Second
)

// route is a method and path, as http.ServeMux and the OpenAPI file write them.
type route struct {
	pattern string
	serve   func(*exchange) error
	// params lists the query parameters. Any other is refused, so that a slip cannot widen a filter.
	params string
}

func routes() []route {
	const room = "wait_for_room library_key resent_after"
	return []route{
		{"POST /v1/jobs", submit, room},
		{"POST /v1/jobs/batch", submitBatch, room},
		{"GET /v1/jobs", list, "state queue label since kind owner group from limit newest"},
		{"GET /v1/job", showByKey, "key env"},
		{"GET /v1/jobs/{id}", show, "env"},
		{"GET /v1/jobs/{id}/result", result, "child"},
		{"GET /v1/jobs/{id}/output/{stream}", readOutput, "attempt offset follow"},
		{"GET /v1/jobs/{id}/wait", wait, "within"},
		{"GET /v1/jobs/{id}/events", jobEvents, ""},
		{"POST /v1/jobs/{id}/cancel", cancel, ""},
		{"POST /v1/jobs/{id}/retry", retry, ""},
		{"POST /v1/jobs/{id}/resolve", resolve, ""},
		{"PUT /v1/jobs/{id}/progress", progress, ""},
		{"POST /v1/jobs/wait", waitMany, "within"},
		{"POST /v1/jobs/cancel", cancelMany, ""},
		{"POST /v1/jobs/retry", retryMany, ""},
		{"POST /v1/workers/{instance}/attach", attach, ""},
		{"POST /v1/workers/{instance}/claim", claim, "within"},
		{"POST /v1/workers/{instance}/heartbeat", heartbeat, "within"},
		{"POST /v1/workers/{instance}/report", report, ""},
		{"PUT /v1/workers/{instance}/jobs/{id}/output/{stream}", writeOutput, "attempt offset"},
		{"GET /v1/queues", listQueues, ""},
		{"PATCH /v1/queues/{name}", setQueue, ""},
		{"GET /v1/schedules", listSchedules, ""},
		{"PUT /v1/schedules/{name}", addSchedule, ""},
		{"DELETE /v1/schedules/{name}", changeSchedule(protocol.ScheduleRemove), "owner"},
		{"POST /v1/schedules/{name}/pause", changeSchedule(protocol.SchedulePause), "owner"},
		{"POST /v1/schedules/{name}/resume", changeSchedule(protocol.ScheduleResume), "owner"},
		{"GET /v1/events", streamEvents, "from job"},
		{"GET /v1/status", status, ""},
		{"GET /metrics", scrape, ""},
	}
}

// Routes returns the query parameters of each route, such as "GET /v1/jobs/{id}".
func Routes() map[string][]string {
	params := map[string][]string{}
	for _, r := range routes() {
		params[r.pattern] = strings.Fields(r.params)
	}
	return params
}

// API is the HTTP side of one service.
type API struct {
	server  *server.Server
	metrics *metrics.Registry
	logger  zerolog.Logger
	mux     *http.ServeMux
	http    *http.Server
	// endWaits ends the context of every request.
	endWaits context.CancelFunc
}

// New returns an API with no listener yet.
func New(front *server.Server, registry *metrics.Registry, logger zerolog.Logger) *API {
	a := &API{server: front, metrics: registry, logger: logger, mux: http.NewServeMux()}
	for _, r := range routes() {
		a.mux.Handle(r.pattern, a.handler(r.serve, strings.Fields(r.params)))
	}
	a.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { a.noRoute(a.newExchange(w, r)) })
	var alive context.Context
	alive, a.endWaits = context.WithCancel(context.Background())
	a.http = &http.Server{
		Handler: a.mux, ReadTimeout: sendWithin, IdleTimeout: idleFor, MaxHeaderBytes: maxHeader, ErrorLog: log.New(logger, "", 0),
		BaseContext: func(net.Listener) context.Context { return alive },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, peerKey{}, conn)
		},
		// Only now has the last handler ended, which the service waits for before it closes its storage.
		ConnState: func(conn net.Conn, state http.ConnState) {
			if admitted, ok := conn.(*peer); ok && state == http.StateClosed {
				admitted.release()
			}
		},
	}
	return a
}

// Serve serves until Close.
func (a *API) Serve(listener *net.UnixListener) {
	err := a.http.Serve(&gate{UnixListener: listener, api: a, lingering: make(chan struct{}, maxLingering)})
	if !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
		a.logger.Error().Err(err).Msg("HTTP is no longer served")
	}
}

// Close ends every connection, giving each a moment to take its last answer.
func (a *API) Close() {
	a.endWaits()
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	_ = a.http.Shutdown(ctx) // those who are late are cut off below
	_ = a.http.Close()
}

func (a *API) handler(serve func(*exchange) error, params []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := a.newExchange(w, r)
		err := x.readParams(params)
		if err == nil {
			err = serve(x)
		}
		if err != nil {
			x.sendProblem(x.problem(err))
		}
	}
}

// noRoute tells a wrong method from a wrong path.
func (a *API) noRoute(x *exchange) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := a.mux.Handler(&http.Request{Method: method, URL: x.request.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		x.sendProblem(x.problem(protocol.Errorf(protocol.NotFound, "there is no route %.200q; they begin with /v1/, as in /v1/jobs", x.request.URL.Path)))
		return
	}
	x.Header().Set("Allow", strings.Join(allowed, ", "))
	wrong := x.problem(protocol.Errorf(protocol.Unsupported, "this path takes %s, not %.20s", strings.Join(allowed, " or "), x.request.Method))
	wrong.setStatus(http.StatusMethodNotAllowed)
	x.sendProblem(wrong)
}
