package httpapi_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

const succeeded = `{"reports": [{"id": 1, "attempt": 1, "outcome": "succeeded", "result": "<script>"}]}`

func (r *rig) write(stream string, offset int, data string) {
	r.t.Helper()
	r.do(204, fmt.Sprintf("PUT /v1/workers/w/jobs/1/output/%s?attempt=1&offset=%d", stream, offset), data, "Content-Type", "application/octet-stream")
}

func TestTheServiceSumsAWorkersOutput(t *testing.T) {
	r := start(t)
	page := "<html><script>alert(1)</script>" + strings.Repeat("\xff", protocol.MaxChunk)
	r.do(201, "POST /v1/jobs", `{"kind": "k", "payload": ""}`)
	r.do(200, "POST /v1/workers/w/claim", `{"kinds": ["k"]}`).has("jobs.#.payload", `[""]`)
	r.write("stdout", 0, page[:100])
	r.write("stdout", 0, page[:100])
	r.do(400, "PUT /v1/workers/w/jobs/1/output/stdout?attempt=1&offset=101", "gap")
	r.do(413, "PUT /v1/workers/w/jobs/1/output/stdout?attempt=1&offset=0", page)
	r.write("stdout", 100, page[100:])
	r.do(200, "POST /v1/workers/other/report", succeeded).has("reports.0.error", "stale")
	for range 2 {
		r.do(200, "POST /v1/workers/w/report", succeeded).has("reports.0.state", "succeeded")
	}
	if last, err := r.Client.Logs(t.Context(), 1, client.LogOptions{}, io.Discard, io.Discard); err != nil || !last.Sealed {
		t.Errorf("the output is sealed: %v, with the error %v", last.Sealed, err)
	}
	for path, body := range map[string]string{"output/stdout": page, "result": "<script>"} {
		r.do(200, "GET /v1/jobs/1/"+path, "").is(body).header("Content-Type", "application/octet-stream").
			header("X-Content-Type-Options", "nosniff").header("Content-Disposition", "attachment")
	}

	if err := os.WriteFile(filepath.Join(r.Config.Dir, "output/0/1.1.stdout"), []byte("!"+page[1:]), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(r.open("GET /v1/jobs/1/output/stdout").Body); !errors.Is(err, io.ErrUnexpectedEOF) { //nolint:bodyclose // open sees to it
		t.Errorf("damaged output ended with %v", err)
	}
}

func TestAttachReleasesAClaimWhoseAnswerWasLost(t *testing.T) {
	r := start(t)
	r.do(200, "POST /v1/jobs/batch", `{"jobs": [{"kind": "k", "payload": ""}, {"kind": "k", "payload": ""}]}`)
	r.do(200, "POST /v1/workers/w/attach", `{"epoch": 1, "held": []}`)
	r.do(200, "POST /v1/workers/w/claim", `{"epoch": 1, "kinds": ["k"], "max": 2}`)
	r.do(400, "POST /v1/workers/w/attach", `{"epoch": 2}`).mentions("held")
	r.do(200, "POST /v1/workers/w/attach", `{"epoch": 2, "held": [{"id": 1, "attempt": 1}]}`)
	r.do(200, "POST /v1/workers/w/claim", `{"epoch": 1, "kinds": ["k"]}`).has("jobs", "[]")
	r.do(200, "GET /v1/jobs", "").has("jobs.#.state", `["running","accepted"]`)
}
