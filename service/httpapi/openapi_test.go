package httpapi_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stint/stint/service/httpapi"
	"github.com/stint/stint/service/jobfile"
	"github.com/stint/stint/service/protocol"
)

func TestOpenAPIHasTheServersRoutesAndNames(t *testing.T) {
	if err := spec().Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	described := map[string][]string{}
	for path, item := range spec().Paths.Map() {
		for method, operation := range item.Operations() {
			var names []string
			for _, param := range operation.Parameters {
				if param.Value.In == "query" {
					names = append(names, param.Value.Name)
				}
			}
			described[method+" "+path] = names
		}
	}
	schemas := spec().Components.Schemas
	described["job fields"] = slices.Collect(maps.Keys(schemas["NewJob"].Value.Properties))
	for _, name := range schemas["Problem"].Value.Properties["error"].Value.Enum {
		described["errors"] = append(described["errors"], name.(string))
	}
	served := httpapi.Routes()
	served["job fields"] = jobfile.Fields
	for _, code := range protocol.Codes {
		served["errors"] = append(served["errors"], string(code))
	}
	if diff := cmp.Diff(served, described, cmpopts.EquateEmpty(), cmpopts.SortSlices(func(a, b string) bool { return a < b })); diff != "" {
		t.Errorf("-served +described:\n%s", diff)
	}
}

func TestEveryDescribedAnswerIsGiven(t *testing.T) {
	r := start(t)
	const w = "/v1/workers/w1"

	job := `{"kind": "greet", "payload": "world", "label": "a", "timeout": "1h", "deadline": "2h", "group": "g"}`
	r.do(201, "POST /v1/jobs", job, "Idempotency-Key", `"k 1"`).has("id", "1", "key", "k 1").header("Location", "/v1/jobs/1")
	r.do(200, "POST /v1/jobs", job, "Idempotency-Key", "k 1").has("id", "1", "duplicate", "true")
	r.do(200, "POST /v1/jobs/batch", `{"jobs": [{"kind": "greet", "payload_base64": "/w==", "after": [1]}, {"kind": "idle", "payload": {"n": 1}}, {"kind": "idle", "payload": ""}]}`).
		has("jobs.#.id", "[2,3,4]")
	r.do(200, "GET /v1/job?key=k+1", "").has("id", "1")
	r.do(200, "GET /v1/jobs?state=accepted&kind=idle&since=1h&limit=1", "").has("jobs.#.id", "[3]", "next", "4", "jobs.0.payload_bytes", "8")
	r.do(200, "GET /v1/jobs?newest=true&from=2", "").has("jobs.#.id", "[2,1]")
	r.do(200, "GET /v1/jobs?label=none", "").has("jobs", "[]")

	r.do(200, "POST "+w+"/attach", `{"epoch": 1, "held": [], "name": "tester"}`).has("lease_seconds", "30")
	r.do(200, "POST "+w+"/claim", `{"epoch": 1, "kinds": ["greet"], "max": 5}`).has("jobs.#.payload", `["world"]`, "jobs.0.timeout_seconds", "3600")
	r.do(204, "PUT /v1/jobs/1/progress", `{"attempt": 1, "fraction": 0.25, "text": "greeting"}`)
	r.do(200, "GET /v1/jobs/1/wait?within=1ms", "").has("state", "running", "progress.fraction", "0.25", "history.0.worker", "tester")
	r.do(204, "PUT "+w+"/jobs/1/output/stderr?attempt=1&offset=0", "note", "Content-Type", "application/octet-stream")
	r.do(202, "POST /v1/jobs/1/cancel", "").has("cancel_requested", "true")
	r.do(200, "POST "+w+"/heartbeat?within=1m", `{"held": [{"id": 1, "attempt": 1}]}`).has("stop.0.cause", "canceled")
	r.do(200, "POST "+w+"/report", `{"reports": [{"id": 1, "attempt": 1, "outcome": "succeeded", "result": "hello", "exit_code": 0}], "claim": {"epoch": 1, "kinds": ["greet"]}}`).
		has("reports.0.state", "succeeded", "jobs.0.payload_base64", "/w==", "jobs.0.after", "[1]")
	r.do(200, "GET /v1/jobs/1/result?child=2", "").is("hello")
	r.do(200, "GET /v1/jobs/1/output/stderr?offset=1", "").is("ote").header("Stint-Attempt", "1")
	r.do(200, "GET /v1/jobs/1/events", "").has("events.0.state", "accepted", "events.@reverse.0.state", "succeeded")

	r.do(200, "POST "+w+"/report", `{"reports": [{"id": 2, "attempt": 1, "outcome": "lost"}, {"id": 3, "attempt": 1, "outcome": "succeeded"}]}`).
		has("reports.0.state", "unknown", "reports.1.error", "stale")
	r.do(200, "POST /v1/jobs/2/resolve", `{"attempt": 1, "as": "failed", "note": "looked"}`).has("state", "failed")
	r.do(201, "POST /v1/jobs/2/retry", "").has("id", "5")
	r.do(200, "POST /v1/jobs/2/retry", "").has("id", "5")
	r.do(200, "POST /v1/jobs/3/cancel", "").has("state", "canceled")
	r.do(200, "POST /v1/jobs/cancel", `{"ids": [4, 99]}`).has("jobs.0.state", "canceled", "jobs.1.error", "not_found", "jobs.1.id", "99")
	r.do(200, "POST /v1/jobs/wait", `{"ids": [1, 2, 3]}`).has("jobs.#.state", `["succeeded","failed","canceled"]`)
	r.do(200, "POST /v1/jobs/retry", `{"ids": [3, 5]}`).has("jobs.0.id", "6", "jobs.1.error", "wrong_state")

	r.do(200, "PATCH /v1/queues/far", `{"no_runner": true, "rate": 5, "rate_per": "1m", "timeout": "1d", "grant": ["root"]}`).has("grants", `["uid:0"]`, "timeout", "24h0m0s")
	r.do(200, "GET /v1/queues", "").has("queues.#.name", `["default","far"]`)
	r.do(201, "POST /v1/jobs", `{"argv": ["true"], "dir": "/", "env": {"A": "1"}, "stdin": "x", "queue": "far"}`)
	r.do(200, "POST "+w+"/claim", `{"epoch": 1, "kinds": ["command"], "queues": ["far"]}`).has("jobs.0.command.argv", `["true"]`, "jobs.0.command.env", `["A=1"]`)
	r.do(200, "GET /v1/jobs/7?env=true", "").has("env", `["A=1"]`)

	r.do(200, "PUT /v1/schedules/nightly", `{"cron": "@daily", "tz": "UTC", "job": {"argv": ["true"], "dir": "/"}}`).has("next.#", "3")
	r.do(204, "POST /v1/schedules/nightly/pause", "")
	r.do(200, "GET /v1/schedules", "").has("schedules.0.paused", "true")
	r.do(204, "POST /v1/schedules/nightly/resume", "")
	r.do(204, "DELETE /v1/schedules/nightly", "")
	r.do(200, "GET /v1/schedules", "").has("schedules", "[]")
	r.do(200, "GET /v1/status", "").has("admin", "true", "http_socket", r.socket())
	r.do(200, "GET /metrics", "")
	// A stream has no end, so its events are checked one by one.
	r.events("GET /v1/events?from=1").until(`"job":7`)

	for path, item := range spec().Paths.Map() {
		for method, operation := range item.Operations() {
			for status := range operation.Responses.Map() {
				if _, seen := r.seen.Load(method + " " + path + " " + status); !seen && status != "default" {
					t.Errorf("%s %s is described as answering %s, and did not", method, path, status)
				}
			}
		}
	}
}
