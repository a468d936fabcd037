package httpapi_test

import (
	"bufio"
	"encoding/json"
	"io"
	"strings"
	"testing"
)

// stream reads server-sent events.
type stream struct {
	t      *testing.T
	lines  *bufio.Scanner
	lastID string
}

func (r *rig) events(call string, headers ...string) *stream {
	response := r.open(call, headers...) //nolint:bodyclose // open sees to it
	reply{t: r.t, Response: response}.header("Content-Type", "text/event-stream")
	r.seen.Store("GET /v1/events "+response.Status[:3], true)
	return &stream{t: r.t, lines: bufio.NewScanner(response.Body)}
}

// until returns the data of each event up to the first line that has the text.
func (s *stream) until(text string) (events []string) {
	s.t.Helper()
	for s.lines.Scan() {
		field, value, _ := strings.Cut(s.lines.Text(), ": ")
		switch field {
		case "id":
			s.lastID = value
		case "data":
			var event any
			if err := json.Unmarshal([]byte(value), &event); err != nil {
				s.t.Fatal(err)
			}
			if err := spec().Components.Schemas["Event"].Value.VisitJSON(event); err != nil {
				s.t.Fatal(err)
			}
			events = append(events, value)
		case "":
		default:
			s.t.Fatalf("the stream has the line %q", s.lines.Text())
		}
		if strings.Contains(s.lines.Text(), text) {
			return events
		}
	}
	s.t.Fatalf("the stream ended before %q: %v", text, s.lines.Err())
	return nil
}

func TestEventStreamResumesAcrossARestart(t *testing.T) {
	r := start(t)
	r.do(201, "POST /v1/jobs", `{"kind": "k", "payload": "", "key": "before"}`)
	live := r.events("GET /v1/events")
	live.until("id: ") // even a stream that has had no event says where it is
	began := live.lastID
	r.do(201, "POST /v1/jobs", `{"kind": "k", "payload": "", "key": "first\n\nevent: forged"}`)
	if got := live.until("first"); len(got) != 1 {
		t.Errorf("a stream from now on has %q", got)
	}
	if err := r.Restart(); err != nil {
		t.Fatal(err)
	}
	r.http.CloseIdleConnections()
	r.do(201, "POST /v1/jobs", `{"kind": "k", "payload": "", "key": "second"}`)

	if got := strings.Join(r.events("GET /v1/events?from=1", "Last-Event-ID", live.lastID).until("second"), ""); strings.Contains(got, "first") {
		t.Errorf("an event came twice: %s", got)
	}
	if got := r.events("GET /v1/events", "Last-Event-ID", began).until("first"); len(got) != 1 {
		t.Errorf("resuming at the first id gave %q", got)
	}
	if got := r.events("GET /v1/events?from=1&job=3").until("second"); len(got) != 1 {
		t.Errorf("one job's stream has %q", got)
	}
	r.do(404, "GET /v1/events?job=9", "")
	r.do(400, "GET /v1/events", "", "Last-Event-ID", "soon")
}

func TestFollowedOutputArrivesAsItIsWritten(t *testing.T) {
	r := start(t)
	r.do(201, "POST /v1/jobs", `{"kind": "k", "payload": ""}`)
	followed := r.open("GET /v1/jobs/1/output/stdout?follow").Body //nolint:bodyclose // open sees to it
	r.do(200, "POST /v1/workers/w/claim", `{"kinds": ["k"]}`)
	r.write("stderr", 0, "apart")
	r.write("stdout", 0, "one")
	first := make([]byte, 3)
	must(io.ReadFull(followed, first))
	r.write("stdout", 3, "two")
	r.do(200, "POST /v1/workers/w/report", succeeded)
	if got := string(first) + string(must(io.ReadAll(followed))); got != "onetwo" {
		t.Errorf("followed %q", got)
	}
}
