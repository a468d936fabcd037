package inspect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

func streamed(t *testing.T, dir string, filter EventFilter) (events []protocol.Event, err error) {
	stream := EventStream{Archive: open(t, dir), Filter: filter, Progress: Quiet, Show: func(e *protocol.Event) error {
		events = append(events, *e)
		return nil
	}}
	err = stream.Run(t.Context())
	return events, err
}

func TestFiltersPickFromAllEvents(t *testing.T) {
	t.Parallel()
	for _, trimmed := range []bool{false, true} {
		dir := busyDirectory(t, 3, 3, trimmed)
		state, archive := latest(t, dir)
		all, err := streamed(t, dir, EventFilter{})
		must(t, err)
		for i, event := range all {
			if event.Seq != archive.FirstSeq()+uint64(i) || event.Job != 0 && event.Owner != owner && !trimmed {
				t.Fatalf("in place %d: %+v", i, event)
			}
		}
		from, to := all[len(all)/2], all[len(all)*3/4]
		for name, filter := range map[string]EventFilter{
			"numbers":         {Window: Window{Moment{Seq: from.Seq}, Moment{Seq: to.Seq}}},
			"times":           {Window: Window{Moment{Time: from.Time}, Moment{Time: to.Time}}},
			"long ago":        {Window: Window{Since: Moment{Time: epoch.Add(-time.Hour)}}, Types: []string{"started", "forgotten"}},
			"a kept job":      {Job: state.LastID - 2},
			"a forgotten job": {Job: all[slices.IndexFunc(all, func(e protocol.Event) bool { return e.Type == "forgotten" && e.Seq > from.Seq })].Job},
			"queue and owner": {Queue: "q", Owner: owner},
		} {
			got, err := streamed(t, dir, filter)
			must(t, err)
			want := slices.DeleteFunc(slices.Clone(all), func(e protocol.Event) bool { return !filter.Match(&e) })
			if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 || len(want) == len(all) {
				t.Errorf("%s, trimmed %v: %d of %d events\n%s", name, trimmed, len(want), len(all), diff)
			}
		}
	}
}

func TestEventsGoOnPastDamage(t *testing.T) {
	t.Parallel()
	events, err := streamed(t, holedDirectory(t, false), EventFilter{Window: Window{Since: Moment{Seq: 7}}})
	var seqs []uint64
	for _, event := range events {
		seqs = append(seqs, event.Seq)
	}
	if !errors.Is(err, eventlog.ErrDamaged) || fmt.Sprint(seqs) != "[7 8 10 11 12]" {
		t.Fatalf("got %v and %v", seqs, err)
	}
}

// badNight has a quiet first minute, and then one of each kind of trouble.
func badNight(t *testing.T) string {
	s := newScript(t, 0, keepAll)
	s.submit(nil)
	s.report(s.claim(), projection.EndPermanent, "before the window", "")
	for range 6 { // jobs 2 to 7
		s.submit(nil)
	}
	s.claim()
	s.pass(time.Minute)
	s.lose(2)
	s.lose(s.claim())
	s.resolve(2, projection.EndResolvedNotApplied)
	s.worker.Instance, s.worker.Name = 2, "beta"
	s.claim()
	s.pass(time.Minute)
	s.emit(&projection.ServiceStarted{Build: "b2", Crashed: true})
	s.report(s.claim(), projection.EndPermanent, "disk full", "")
	s.report(s.claim(), projection.EndPermanent, "disk full", "")
	s.lose(s.claim())
	s.pass(time.Minute)
	s.report(6, projection.EndSucceeded, "", "")
	s.report(2, projection.EndSucceeded, "", "")
	s.emit(s.state.DecideRefusedReport(projection.Hold{ID: 2, Attempt: 1, Worker: &projection.Worker{Instance: 1, Name: "alpha"}}, projection.EndSucceeded))
	return s.end()
}

func TestIncident(t *testing.T) {
	t.Parallel()
	minute := func(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }
	got, err := Summarize(t.Context(), open(t, badNight(t)), Window{Since: Moment{Time: minute(1)}}, Quiet)
	must(t, err)
	lease, wait := "its worker's lease ended", func(id uint64, n int) Wait {
		return Wait{id, "q", protocol.Duration(minute(n).Sub(epoch)), id != 7}
	}
	want := &Incident{
		Since: minute(1), Until: minute(3), FirstSeq: 12, LastSeq: 27, Started: 5,
		Jobs:        protocol.Counts{Accepted: 1, Unknown: 1, Succeeded: 2, Failed: 2},
		Crashes:     []Crash{{17, minute(1), minute(2), "b2", 1}},
		LostWorkers: []*LostWorker{{"alpha", "a100000000000000", minute(1), lease, []uint64{2, 3}}, {"beta", "0000000000000002", minute(2), lease, []uint64{6}}},
		Unknown:     []*Doubt{{2, minute(1), protocol.Succeeded}, {3, minute(1), protocol.Unknown}, {6, minute(2), protocol.Succeeded}},
		Repeats:     []*Repeat{{2, 2, protocol.Succeeded, true, true}},
		LateReports: got.LateReports, Repairs: []protocol.Event{},
		Failures: []*Failure{{"disk full", 2, []uint64{4, 5}}},
		Waits:    []Wait{wait(7, 3), wait(4, 2), wait(5, 2), wait(6, 2), wait(3, 1)},
	}
	if diff := cmp.Diff(want, got); diff != "" || len(got.LateReports) != 1 {
		t.Error(diff, got.LateReports)
	}
}

func TestTraceHasASpanForEachAttemptAndNoneOverlap(t *testing.T) {
	t.Parallel()
	var file bytes.Buffer
	_, err := Trace(t.Context(), open(t, badNight(t)), Window{Since: Moment{Time: epoch.Add(time.Second)}}, "", &file, Quiet)
	must(t, err)
	var trace struct{ TraceEvents []traceEvent }
	must(t, json.Unmarshal(file.Bytes(), &trace))
	rows, busyUntil := map[int]string{}, map[int]int64{}
	var spans []string
	for _, event := range trace.TraceEvents {
		switch {
		case event.Name == "thread_name":
			rows[event.Thread] = event.Args.Name
		case event.Phase == "X":
			if event.Time < busyUntil[event.Thread]-1 { // an empty span is drawn a microsecond long
				t.Errorf("%s overlaps another", event.Name)
			}
			busyUntil[event.Thread] = event.Time + event.Duration
			spans = append(spans, fmt.Sprintf("%s: %s %ds on %.4s", event.Name, event.Args.Outcome, event.Duration/1e6, rows[event.Thread]))
		}
	}
	slices.Sort(spans)
	want := []string{
		"job 2, attempt 2: succeeded 120s on beta", "job 2: lost 60s on alph", "job 3: lost 0s on alph",
		"job 4: permanent_failure 0s on beta", "job 5: permanent_failure 0s on beta", "job 6: succeeded 60s on beta",
	}
	if diff := cmp.Diff(want, spans); diff != "" {
		t.Error(diff)
	}
}

func TestDiff(t *testing.T) {
	t.Parallel()
	s := newScript(t, 0, projection.Limits{KeepFor: time.Minute, KeepJobs: 100})
	s.cancel(s.submit(nil))
	s.submit(nil)
	s.submit(nil)
	before := s.state.Seq
	s.pass(time.Hour)
	s.claim()
	s.submit(nil)
	s.set(projection.QueueSettings{Concurrency: 3})
	s.addSchedule("nightly", time.Hour)
	after, archive := latest(t, s.end())
	earlier, err := archive.StateAt(before)
	must(t, err)
	changes := func(a, b *projection.State) (lines []string) {
		must(t, Diff(Side{a, archive}, Side{b, archive}, func(c *Change) error {
			line := fmt.Sprint(c.How, " ", c.What, " ", c.ID, c.Name)
			if c.How == Changed {
				line += fmt.Sprintf(" %s", c.Fields[0])
			}
			lines = append(lines, line)
			return nil
		}))
		return lines
	}
	want := []string{"removed job 1", `changed job 2 {state "accepted" "running"}`, "added job 4", "changed queue 0q {concurrency 0 3}", "added schedule 0nightly of uid:0"}
	if diff := cmp.Diff(want, changes(earlier, after)); diff != "" || changes(after, after) != nil {
		t.Error(diff)
	}
	if back := changes(after, earlier); back[0] != "added job 1" || back[2] != "removed job 4" {
		t.Errorf("backwards: %q", back)
	}
}
