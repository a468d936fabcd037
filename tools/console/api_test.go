package console

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/stinttest"
	"github.com/stint/stint/tools/stint/stintbin"
)

func TestEveryPastMomentIsWhatTheServiceShowedThen(t *testing.T) {
	s := stinttest.Start(t)
	link, _ := serve(t, s.Config.Dir)
	seen := map[string]protocol.State{}
	note := func() {
		state := must(s.Client.Show(t.Context(), 1)).State
		seen[fmt.Sprint(must(s.Client.Status(t.Context())).Seq)] = state
		seen[time.Now().UTC().Format(time.RFC3339Nano)] = state
	}
	submit(s.Client, client.Spec{Kind: "mail"})
	note()
	attempt := claim(s.Client, "mail")
	note()
	attempt.end(protocol.OutcomeLost, "its host went away")
	note()
	must(s.Client.Resolve(t.Context(), 1, 1, protocol.AsSucceeded, "seen in the outbox"))
	note()

	check := func(link string) {
		t.Helper()
		for at, want := range seen {
			if got := get[jobReply](t, link, "jobs/1?at="+at); got.Job.State != want || strings.Contains(fmt.Sprint(got.Story), "outbox") != want.Final() {
				t.Errorf("at %s the job is %s, want %s; its story is %v", at, got.Job.State, want, got.Story)
			}
			if got := get[frame](t, link, "frame?at="+at); !got.Past || (got.Jobs.Unknown == 1) != (want == protocol.Unknown) {
				t.Errorf("at %s, when the job was %s, the frame is %+v", at, want, got)
			}
		}
	}
	check(link)
	must(0, s.Stop())
	copied, _ := serve(t, copyOf(t, s.Config.Dir))
	check(copied)
	if f := awaitHistory(t, copied); f.Down == nil || f.Problem != nil || len(f.Timeline.Marks) != 1 || f.Timeline.Marks[0].Job != 1 {
		t.Errorf("the copy's frame is %+v", f)
	}
}

func TestChartsCoverTheLogThatIsKeptFromBeforeOpening(t *testing.T) {
	s := stinttest.Start(t, func(c *service.Config) { c.SegmentBytes, c.KeepEventBytes, c.SnapshotEvery = 64<<10, 1<<20, 100 })
	submit(s.Client, client.Spec{Kind: "mail", Queue: "old"})
	stintbin.Eventually(t, "the start of the log to be dropped", func() bool {
		must(s.Client.Wait(t.Context(), submit(s.Client, client.Spec{Kind: "checksum", Payload: make([]byte, 32<<10)})))
		return must(s.Client.Status(t.Context())).FirstSeq > 1
	})
	start(s.Client, client.Spec{Kind: "print", Queue: "old"}).end(protocol.OutcomePermanent, "no paper")

	link, _ := serve(t, s.Config.Dir)
	f := awaitHistory(t, link)
	got := get[overviewReply](t, link, "overview?queue=old").Chart
	if f.Damage != nil || got.Depth[len(got.Depth)-1] != 1 || total(got.Unsuccessful) != 1 || total(got.Started) != 1 {
		t.Errorf("the chart is %+v, and the damage %v", got, f.Damage)
	}
	if f := get[frame](t, link, "frame?at=1"); f.Problem == nil || !strings.Contains(f.Problem.Message, "earliest state") || f.Timeline == nil {
		t.Errorf("a moment that is gone gives %+v", f)
	}
}

func TestJobsComeInFilteredPages(t *testing.T) {
	s := stinttest.Start(t)
	must(s.Client.SubmitBatch(t.Context(), slices.Repeat([]client.Spec{{Kind: "mail"}, {Kind: "mail", Label: "a&b c"}}, 60)))
	link, _ := serve(t, s.Config.Dir)
	first := get[jobsReply](t, link, "jobs?label=a%26b+c")
	rest := get[jobsReply](t, link, fmt.Sprint("jobs?label=a%26b+c&from=", first.Next))
	if len(first.Jobs) != pageRows || first.Jobs[0].ID != 120 || len(rest.Jobs) != 10 || rest.Jobs[9].ID != 2 || rest.Next != 0 {
		t.Errorf("the pages have %d and %d jobs", len(first.Jobs), len(rest.Jobs))
	}
	for path, cause := range map[string]string{
		"jobs?state=done": "not a state", "jobs?from=-1": "whole number", "jobs?owner=no-such-user": "no user",
		"jobs/x": "whole number", "jobs?at=yesterday": "neither", "overview?span=1h": "whole number",
	} {
		if got := fetch[protocol.Error](t, http.StatusBadRequest, link, path); got.Code != protocol.Invalid || !strings.Contains(got.Message, cause) {
			t.Errorf("%s: %v", path, &got)
		}
	}
}

func TestOnlyTheEndOfALongOutputIsSent(t *testing.T) {
	s := stinttest.Start(t)
	link, _ := serve(t, s.Config.Dir)
	attempt := start(s.Client, client.Spec{Kind: "noisy"})
	written := append(bytes.Repeat([]byte("x"), 3*outputWindow), "the end"...)
	must(attempt.Stdout().Write(written))
	got := get[outputReply](t, link, "jobs/1/output?attempt=1")
	if got.Ended || len(got.Stdout.Data) != outputWindow || !bytes.Equal(got.Stdout.Data, written[got.Stdout.From:]) {
		t.Errorf("%d bytes came from offset %d", len(got.Stdout.Data), got.Stdout.From)
	}
	must(attempt.Stdout().Write([]byte("more")))
	attempt.end(protocol.OutcomeSucceeded, "")
	if got = get[outputReply](t, link, fmt.Sprint("jobs/1/output?attempt=1&stdout=", len(written))); !got.Ended || string(got.Stdout.Data) != "more" {
		t.Errorf("then came %.50q, ended: %v", got.Stdout.Data, got.Ended)
	}
}
