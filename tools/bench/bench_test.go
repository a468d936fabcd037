package main

import (
	"context"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestStatistics(t *testing.T) {
	var values []int
	for v := 200; v > 0; v-- {
		values = append(values, v)
	}
	if got := percentile(values, 99); got != 198 {
		t.Errorf("p99 of 1 to 200 is %d, want 198", got)
	}
	if got := percentile([]int{7, 9}, 99); got != 9 {
		t.Errorf("p99 of 7 and 9 is %d, want 9", got)
	}
	if got := median([]float64{9, 1, 4, 2}); got != 3 {
		t.Errorf("the median of 1, 2, 4 and 9 is %g, want 3", got)
	}
	got := summarize([]reading{{system: "a", value: 90, p99: 3}, {system: "b", value: 1}, {system: "a", value: 140, p99: 1}, {system: "a", value: 100, p99: 9}})
	if len(got) != 2 || got[0].value != 100 || got[0].p99 != 3 || got[0].spread != 0.5 || got[1].value != 1 {
		t.Errorf("the summaries are %+v", got)
	}
	shown := []string{perSecond.format(176_432.1), seconds.format(0.00029), seconds.format(0.9996), memory.format(303 << 20), times(1.999)}
	if want := []string{"176,000/s", "290 µs", "1 s", "303 MiB", "1.99x"}; !slices.Equal(shown, want) {
		t.Errorf("figures read %q, want %q", shown, want)
	}
}

func TestVerdictsTakeTheBestPeerAndTheRightDirection(t *testing.T) {
	verdicts := judge(summarize([]reading{
		{row: rowConcurrent, system: natsName, value: 10, p99: 8},
		{row: rowConcurrent, system: redisName, value: 100, p99: 1},
		{row: rowConcurrent, system: beanstalkd, value: 20, p99: 8},
		{row: rowConcurrent, system: stint, value: 150, p99: 2},
		{row: rowMemory, system: stint, unit: memory, value: 100},
		{row: rowMemory, system: redisName, unit: memory, value: 300},
		{row: rowProcess, system: stint, unit: seconds, value: 1}, // with no peer, so no verdict
	}))
	want := []verdict{
		{rowConcurrent, redisName, perSecond, 150, 100, 1.5, 1.3},
		{rowConcurrent + ": p99", redisName, seconds, 2, 1, 0.5, 1},
		{rowMemory, redisName, memory, 100, 300, 3, 2},
	}
	if !slices.Equal(verdicts, want) || !verdicts[0].met() || verdicts[1].met() {
		t.Errorf("the verdicts are %+v, want %+v", verdicts, want)
	}
	var drawn struct {
		Text []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(chart(verdicts)), &drawn); err != nil || !slices.Contains(drawn.Text, "0.50x, short") {
		t.Errorf("the chart has %q, %v", drawn.Text, err)
	}
}

func TestLedgerCatchesWhatAServerGetsWrong(t *testing.T) {
	jobs := newLedger(payloadBytes, 3)
	next := jobs.source(2)
	first := next()[1]
	if first.key != keyOf(1) {
		t.Errorf("job 1 has the key %q, want %q", first.key, keyOf(1))
	}
	changed := slices.Clone(first.payload)
	changed[100]++
	unsent := newLedger(payloadBytes, 3).source(3)()[2].payload
	for what, payload := range map[string][]byte{"changed": changed, "cut": first.payload[:99], "invented": unsent} {
		if jobs.receive(payload) == nil {
			t.Errorf("a %s payload passed", what)
		}
	}
	if err := jobs.receive(first.payload); err != nil {
		t.Error(err)
	}
	if jobs.receive(first.payload) == nil {
		t.Error("a job passed twice")
	}
	if last, none := len(next()), len(next()); last != 1 || none != 0 {
		t.Errorf("at the limit, batches have %d and %d jobs, want 1 and 0", last, none)
	}
	if jobs.agrees(tally{waiting: 2, finished: 1}) != nil || jobs.agrees(tally{waiting: 1, finished: 1}) == nil || jobs.agrees(tally{waiting: 2, held: 1}) == nil {
		t.Error("the audit must pass 2 waiting jobs and 1 finished, and nothing else")
	}
}

func TestResultsReplaceOnlyWhatIsBetweenTheirMarkers(t *testing.T) {
	page := filepath.Join(t.TempDir(), "page.md")
	const head, tail = "before\n<!-- begin wide results -->\n", "<!-- end wide results -->\nafter\n"
	if err := os.WriteFile(page, []byte(head+"old\n"+tail), 0o600); err != nil {
		t.Fatal(err)
	}
	r := report{tables: []table{{{"a"}, {"1"}}}, notes: []string{"note"}}
	if err := r.save(options{suite: "wide", write: page}); err != nil {
		t.Fatal(err)
	}
	if r.save(options{suite: "peers", write: page}) == nil {
		t.Error("a page without the suite's markers was written")
	}
	got, _ := os.ReadFile(page)
	if want := head + "\n| a |\n| --- |\n| 1 |\n\nnote\n\n" + tail; string(got) != want {
		t.Errorf("the page is %q, want %q", got, want)
	}
}

// forgetful acknowledges the last job of each batch without sending it.
type forgetful struct{ connection }

func (f forgetful) submit(ctx context.Context, jobs []job) error {
	return f.connection.submit(ctx, jobs[:len(jobs)-1])
}

func TestStintDriver(t *testing.T) {
	ctx := t.Context()
	b, err := newBench(ctx, options{dir: "/var/tmp", scale: 0.01, rounds: 1, systems: "stint"})
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(b.root)

	r := b.runPeers(ctx)
	for _, target := range targets {
		if !slices.ContainsFunc(r.tables[1], func(cells []string) bool { return cells[0] == target.row }) {
			t.Errorf("%q was not measured: %q", target.row, b.notes)
		}
	}

	s, err := b.startStint(ctx, b.root)
	if err != nil {
		t.Fatal(err)
	}
	defer s.stop()
	jobs := newLedger(payloadBytes, 300)
	if _, err := b.drive(ctx, s, jobs, load{connections: 8, pattern: living}); err != nil {
		t.Fatal(err)
	}
	if job, err := s.admin.ShowKey(ctx, keyOf(299)); err != nil || job.State != "succeeded" || job.PayloadSize != payloadBytes || jobs.claimed() != 300 {
		t.Errorf("after %d of 300 lives, the last job is %+v, %v", jobs.claimed(), job, err)
	}
	lossy := func(c connection, jobs *ledger) step { return submitting(10)(forgetful{c}, jobs) }
	if _, err := b.drive(ctx, s, jobs.allow(10), load{connections: 1, pattern: lossy}); err == nil || !strings.Contains(err.Error(), "waiting:9") {
		t.Errorf("a lost job gave %v", err)
	}
}
