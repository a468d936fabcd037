package httpapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/metrics"
)

// samples reads a page as Prometheus does. A key is a name and its label values; a histogram gives its count.
func samples(t *testing.T, page string) map[string]float64 {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			key := name
			for _, label := range metric.GetLabel() {
				key += " " + label.GetValue()
			}
			if _, twice := values[key]; twice {
				t.Errorf("%s is there twice", key)
			}
			values[key] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue() + float64(metric.GetHistogram().GetSampleCount())
		}
	}
	return values
}

func expectSamples(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for key, value := range want {
		if actual, ok := got[key]; !ok || actual != value {
			t.Errorf("%s is %v (present: %v), want %v", key, actual, ok, value)
		}
	}
}

func TestMetricsCountWhatHappened(t *testing.T) {
	r := start(t)
	for range 4 {
		r.do(201, "POST /v1/jobs", `{"kind": "secret", "payload": "secret", "label": "secret", "queue": "a\"b\\"}`)
	}
	r.do(200, "POST /v1/workers/secret/claim", `{"kinds": ["secret"], "max": 2}`)
	for range 2 {
		r.do(200, "POST /v1/workers/secret/report", `{"reports": [{"id": 1, "attempt": 1, "outcome": "succeeded"}, {"id": 2, "attempt": 1, "outcome": "lost"}]}`)
		r.do(200, "POST /v1/jobs/cancel", `{"ids": [3, 1, 50]}`)
	}
	r.do(200, "POST /v1/workers/other/report", succeeded)
	r.do(400, "POST /v1/jobs", "{")
	must(r.Client.SubmitBatch(t.Context(), []client.Spec{{Kind: "double", Payload: []byte("x")}, {Kind: "double"}}))
	if _, err := r.Client.Result(t.Context(), 50); err == nil {
		t.Fatal("a missing job has a result")
	}

	page := r.do(200, "GET /metrics", "").body
	got := samples(t, page)
	expectSamples(t, got, map[string]float64{
		`stint_queue_depth a"b\ accepted`: 1, `stint_queue_depth a"b\ running`: 0, `stint_queue_depth a"b\ unknown`: 1, "stint_unknown_jobs": 1,
		"stint_jobs_accepted_total": 4, "stint_jobs_finished_total succeeded": 1, "stint_jobs_finished_total canceled": 1, "stint_jobs_finished_total failed": 0,
		"stint_attempts_ended_total succeeded": 1, "stint_attempts_ended_total lost": 1,
		"stint_refusals_total http not_found": 2, "stint_refusals_total http stale": 1, "stint_refusals_total http invalid": 1,
		"stint_refusals_total frames invalid": 2, "stint_refusals_total frames not_found": 1,
		"stint_commit_events": got["stint_fsync_seconds"], "stint_commit_bytes": got["stint_fsync_seconds"],
	})
	if got["stint_fsync_seconds"] < 8 || got[`stint_queue_oldest_wait_seconds a"b\`] <= 0 || strings.Contains(page, "secret") {
		t.Errorf("commits or the wait are missing, or a job's text is there:\n%s", page)
	}
}

func TestMetricsNameOnlyTheDeepestQueues(t *testing.T) {
	r := start(t)
	jobs := []client.Spec{{Kind: "k", Queue: "z"}, {Kind: "k", Queue: "z"}}
	for i := range metrics.MaxQueues + 49 {
		jobs = append(jobs, client.Spec{Kind: "k", Queue: fmt.Sprint("q", i)})
	}
	must(r.Client.SubmitBatch(t.Context(), jobs))
	page := r.do(200, "GET /metrics", "").body
	expectSamples(t, samples(t, page), map[string]float64{"stint_queue_depth z accepted": 2, "stint_queue_depth " + metrics.OtherQueues + " accepted": 50})
	if n := strings.Count(page, "\nstint_queue_bytes{"); n != metrics.MaxQueues+1 {
		t.Errorf("%d queues have a series", n)
	}
}
