package httpapi_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/tidwall/gjson"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/stinttest"
)

// spec is the OpenAPI file, made strict: a field that it does not describe is an error.
var spec = sync.OnceValue(func() *openapi3.T {
	doc := must(openapi3.NewLoader().LoadFromFile("../../docs/openapi.yaml"))
	for _, schema := range doc.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	return doc
})

// operations routes a request as the OpenAPI file says.
var operations = sync.OnceValue(func() *http.ServeMux {
	mux := http.NewServeMux()
	for path, item := range spec().Paths.Map() {
		for method := range item.Operations() {
			mux.HandleFunc(method+" "+path, func(http.ResponseWriter, *http.Request) {})
		}
	}
	return mux
})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a real service, and a client that checks every exchange against the OpenAPI file.
type rig struct {
	*stinttest.Service
	t    *testing.T
	http *http.Client
	// seen has "METHOD /path STATUS" for each answer so far.
	seen sync.Map
}

func start(t *testing.T, changes ...func(*service.Config)) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{Service: stinttest.Start(t, changes...), t: t}
	r.http = clientOf(t, r.socket())
	return r
}

func (r *rig) socket() string {
	return filepath.Join(filepath.Dir(r.Config.Socket), service.HTTPSocketName)
}

func dial(socket string) (conn net.Conn, err error) {
	err = protocol.WithSocketPath(socket, func(short string) (err error) {
		conn, err = net.Dial("unix", short)
		return err
	})
	return conn, err
}

func clientOf(t *testing.T, socket string) *http.Client {
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return dial(socket) }}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: time.Minute}
}

type reply struct {
	t *testing.T
	*http.Response
	body string
}

// request takes its headers as name, value, name, value.
func request(call, body string, headers ...string) *http.Request {
	method, target, _ := strings.Cut(call, " ")
	req := must(http.NewRequest(method, "http://stint"+target, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return req
}

// open returns a response whose body is still to be read.
func (r *rig) open(call string, headers ...string) *http.Response {
	response := must(r.http.Do(request(call, "", headers...))) //nolint:bodyclose // on the next line
	r.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// do expects the status, such as in do(201, "POST /v1/jobs", `{...}`).
func (r *rig) do(status int, call, body string, headers ...string) reply {
	r.t.Helper()
	response := must(r.http.Do(request(call, body, headers...)))
	defer response.Body.Close()
	got := reply{r.t, response, string(must(io.ReadAll(response.Body)))}
	if response.StatusCode != status {
		r.t.Fatalf("%s: got %d %.300s, want %d", call, response.StatusCode, got.body, status)
	}
	r.validate(request(call, body, headers...), got)
	return got
}

// validate checks the answer, and the request too if the service took all of it.
func (r *rig) validate(req *http.Request, got reply) {
	r.t.Helper()
	operations().ServeHTTP(discard{}, req)
	method, path, described := strings.Cut(req.Pattern, " ")
	if !described {
		if got.StatusCode < 400 {
			r.t.Errorf("%s %s is served, and not described", req.Method, req.URL.Path)
		}
		return
	}
	item := spec().Paths.Value(path)
	input := &openapi3filter.RequestValidationInput{
		Request: req, PathParams: map[string]string{}, Options: &openapi3filter.Options{SkipSettingDefaults: true},
		Route: &routers.Route{Spec: spec(), Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)},
	}
	for _, name := range []string{"id", "name", "stream", "instance"} {
		input.PathParams[name] = req.PathValue(name)
	}
	if got.StatusCode < 400 && !strings.Contains(got.body, `"error":"invalid"`) {
		if err := openapi3filter.ValidateRequest(r.t.Context(), input); err != nil {
			r.t.Errorf("%s took a request that is not described: %.600v", req.Pattern, err)
		}
	}
	if err := openapi3filter.ValidateResponse(r.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: got.StatusCode, Header: got.Header, Body: io.NopCloser(bytes.NewBufferString(got.body)),
	}); err != nil {
		r.t.Errorf("%s gave an answer that is not described: %.600v", req.Pattern, err)
	}
	r.seen.Store(req.Pattern+" "+got.Status[:3], true)
}

type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

// has takes paths into the JSON and their values as path, value, path, value.
func (got reply) has(pairs ...string) reply {
	got.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if value := gjson.Get(got.body, pairs[i]).String(); value != pairs[i+1] {
			got.t.Errorf("%s is %.200q, want %q, in %.600s", pairs[i], value, pairs[i+1], got.body)
		}
	}
	return got
}

func (got reply) is(body string) reply {
	got.t.Helper()
	if got.body != body {
		got.t.Errorf("got %.200q, want %.200q", got.body, body)
	}
	return got
}

func (got reply) header(name, want string) reply {
	got.t.Helper()
	if value := got.Header.Get(name); value != want {
		got.t.Errorf("%s is %q, want %q", name, value, want)
	}
	return got
}

func (got reply) mentions(text string) reply {
	got.t.Helper()
	if !strings.Contains(got.body, text) {
		got.t.Errorf("%.600s lacks %q", got.body, text)
	}
	return got
}
