package httpapi_test

import (
	"strings"
	"testing"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/protocol"
)

const plainJob = `{"kind": "k", "payload": ""}`

func TestBatchIsAnsweredJobByJobAndSafeToResend(t *testing.T) {
	r := start(t)
	batch := `{"jobs": [
		{"kind": "k", "payload": "", "after": ["parent"]}, {"kind": "double", "payload": "many"}, {"kind": "k", "payload": "", "key": "parent"},
		{"kind": "k", "payload": "", "key": "loop", "after": ["loop"]}, {"knid": "k"}]}`
	for _, duplicate := range []string{"false", "true"} {
		r.do(200, "POST /v1/jobs/batch", batch, "Idempotency-Key", "b").mentions("cycle").mentions("knid").
			has("jobs.0.id", "2", "jobs.0.key", "b:1", "jobs.0.duplicate", duplicate, "jobs.2.id", "1", "jobs.#.error", `["invalid","invalid","invalid"]`)
	}
}

func TestFullQueueRefusesOrWaits(t *testing.T) {
	r := start(t, func(c *service.Config) { c.QueueJobs = 1 })
	r.do(201, "POST /v1/jobs", `{"kind": "k", "payload": "", "deadline": "2s"}`)
	r.do(429, "POST /v1/jobs", plainJob, "Idempotency-Key", "next").has("error", "full", "key", "next").header("Retry-After", "1")
	r.do(201, "POST /v1/jobs?wait_for_room=1m", plainJob, "Idempotency-Key", "next")
	r.do(200, "GET /v1/jobs/1", "").has("state", "expired")
}

func TestOutcomeUnknownCarriesTheKey(t *testing.T) {
	r := start(t)
	r.do(500, "POST /v1/jobs?library_key=true&resent_after=1h", plainJob, "Idempotency-Key", "old").has("error", "outcome_unknown", "key", "old")
	r.do(404, "GET /v1/job?key=old", "")
}

func TestBadRequestsNameTheirCauseAndChangeNothing(t *testing.T) {
	r := start(t)
	r.do(201, "POST /v1/jobs", plainJob, "Idempotency-Key", "used")
	for _, c := range []struct {
		status                  int
		call, body, name, cause string
	}{
		{400, "POST /v1/jobs", `{"kind": "k"`, "invalid", "JSON"},
		{400, "POST /v1/jobs", `{"kind": "k", "payload": "` + "\xff" + `"}`, "invalid", "UTF-8"},
		{400, "POST /v1/jobs", `{"argv": ["true"]}`, "invalid", "dir"},
		{400, "POST /v1/jobs?wait_for_room=soon", plainJob, "invalid", "wait_for_room"},
		{404, "POST /v1/jobs", `{"kind": "k", "payload": "", "after": [77]}`, "not_found", "77"},
		{409, "POST /v1/jobs", `{"kind": "k", "payload": "other", "key": "used"}`, "conflict", "used"},
		{413, "POST /v1/jobs", `{"kind": "k", "payload": "` + strings.Repeat("x", protocol.MaxPayload+1) + `"}`, "too_large", "payload"},
		{413, "POST /v1/jobs/batch", `{"jobs": [` + strings.Repeat(plainJob+",", protocol.MaxBatch) + `{}]}`, "too_large", "4096"},
		{400, "POST /v1/jobs/batch", `[]`, "invalid", "object"},
		{400, "POST /v1/jobs/cancel", `{"ids": [1]} {"ids": [2]}`, "invalid", "follows"},
		{400, "POST /v1/jobs/cancel", `{"ids": [1, "2"]}`, "invalid", "ids"},
		{400, "POST /v1/jobs/cancel", `{"ids": 1}`, "invalid", "ids"},
		{400, "POST /v1/jobs/cancel", `{"id": [1]}`, "invalid", `\"id\"`},
		{400, "GET /v1/jobs?qeueu=a", "", "invalid", "qeueu"},
		{400, "GET /v1/jobs?state=done", "", "invalid", "done"},
		{400, "GET /v1/jobs/one", "", "invalid", "job id"},
		{400, "GET /v1/jobs/1/output/stdout?attempt=4294967297", "", "invalid", "attempt"},
		{409, "GET /v1/jobs/1/result", "", "wrong_state", "accepted"},
		{400, "POST /v1/jobs/1/resolve", `{"as": "failed", "note": "n"}`, "invalid", "attempt"},
		{400, "PUT /v1/schedules/s", `{"cron": "61 * * * *", "job": ` + plainJob + `}`, "invalid", "61"},
		{404, "GET /jobs", "", "not_found", "/v1/"},
		{405, "DELETE /v1/jobs/1", "", "unsupported", "GET"},
	} {
		r.do(c.status, c.call, c.body).has("error", c.name).mentions(c.cause).header("Content-Type", "application/problem+json")
	}
	r.do(400, "POST /v1/jobs", `{"kind": "k", "payload": "", "key": "a"}`, "Idempotency-Key", "b").mentions("differ")
	r.do(200, "GET /v1/jobs", "").has("jobs.#.state", `["accepted"]`)
}
