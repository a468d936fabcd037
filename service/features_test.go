package service_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stint/stint/service"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/offline"
	"github.com/stint/stint/service/protocol"
)

func (r *rig) says(id uint64, want string) {
	r.t.Helper()
	if reason := r.show(id).Reason; !strings.Contains(reason, want) {
		r.t.Fatalf("job %d's reason is %q, and lacks %q", id, reason, want)
	}
}

func listed(ctx context.Context, c *client.Client, filter client.Filter) (jobs []client.Job) {
	for job, err := range c.List(ctx, filter) {
		jobs = append(jobs, must(job, err))
	}
	return jobs
}

func TestReasonsSayWhyAJobWaits(t *testing.T) {
	r := start(t)
	first := r.submit(client.Spec{Group: "acme"})
	r.says(first, "no connected worker can take kind task")
	r.bare("w").claim()
	r.says(r.submit(client.Spec{Group: "acme"}), "group acme is at its limit")
	r.says(r.submit(client.Spec{After: []uint64{first}}), "waits for job 1, which is running")
	r.says(r.submit(client.Spec{Delay: time.Hour}), "no earlier than")
	equal(t, "the reason of a job that is merely in line", r.show(r.submit(client.Spec{})).Reason, "")
	r.setQueue(protocol.SetQueue{Paused: new(true)})
	r.says(5, "paused")

	live := listed(r.ctx, r.Client, client.Filter{})
	directory := must(offline.Dial(r.Config.Dir))
	defer directory.Close()
	if diff := cmp.Diff(live, listed(r.ctx, directory, client.Filter{})); diff != "" {
		t.Errorf("the directory lists other jobs than the service: %s", diff)
	}
}

func TestListingsAreCompleteAcrossPages(t *testing.T) {
	r := start(t)
	jobs := make([]client.Spec, 2*protocol.MaxBatch+10)
	for i := range jobs {
		jobs[i] = client.Spec{Kind: "task", Label: fmt.Sprint(i % 2)}
	}
	must(r.Client.SubmitBatch(r.ctx, jobs))
	must(r.Client.Cancel(r.ctx, 2))
	equal(t, "all", len(listed(r.ctx, r.Client, client.Filter{})), len(jobs))
	equal(t, "by label and state", len(listed(r.ctx, r.Client, client.Filter{Label: "1", States: []client.State{client.Accepted}})), len(jobs)/2-1)
	for page, err := range r.Client.Pages(r.ctx, protocol.List{Newest: true, From: 50, Limit: 3, IDsOnly: true}) {
		equal(t, "newest first", fmt.Sprint(must(page, err).IDs, page.Next), "[50 49 48] 47")
		break
	}
}

func TestABatchIsAPipelineInAnyOrder(t *testing.T) {
	r := start(t)
	answers := must(r.Client.SubmitBatch(r.ctx, []client.Spec{
		{Kind: "sum", Key: "total", AfterKeys: []string{"a", "b"}},
		{Kind: "double", Key: "a", Payload: []byte("1")},
		{Kind: "double", Key: "b", Payload: []byte("20")},
	}))
	worker := r.Client.NewWorker(client.WorkerOptions{})
	worker.Handle("sum", func(ctx context.Context, a *client.Attempt) (all []byte, _ error) {
		for _, parent := range a.After {
			all = append(all, must(a.ParentResult(ctx, parent))...)
		}
		return all, nil
	})
	go func() { _ = worker.Run(r.ctx) }()
	r.becomes(answers[0].ID, client.Succeeded)
	equal(t, "result", string(must(r.Client.Result(r.ctx, answers[0].ID))), "240")
}

func TestWaitForRoomKeepsTheOrder(t *testing.T) {
	r := start(t)
	r.setQueue(protocol.SetQueue{Capacity: new(1)})
	jobs := []client.Spec{{Kind: "task", Payload: []byte("a")}, {Kind: "task", Payload: []byte("b")}, {Kind: "task", Payload: []byte("c")}}
	done := make(chan []client.Answer)
	go func() { done <- must(r.Client.SubmitBatch(r.ctx, jobs, client.WaitForRoom())) }()
	w := r.bare("w")
	for _, want := range jobs {
		job := w.work(protocol.Work{Max: 1, Within: time.Minute}).Jobs[0]
		equal(t, "payload", string(job.Payload), string(want.Payload))
		w.succeed(job.ID)
	}
	equal(t, "the last id", (<-done)[2].ID, 3)

	r.submit(client.Spec{})
	var reply protocol.Answers
	r.ok(r.Client.Call(r.ctx, &protocol.Submit{Jobs: []client.Spec{{Kind: "task", Key: "k"}}, WaitForRoom: time.Millisecond}, &reply))
	r.refused(reply.Jobs[0].Err, client.ErrFull)
}

func TestProgressIsShownAndNotLogged(t *testing.T) {
	r := start(t)
	id, w := r.submit(client.Spec{}), r.bare("w")
	w.claim()
	r.ok(r.Client.SetProgress(r.ctx, id, 1, protocol.Progress{Fraction: new(0.5), Text: "half"}))
	equal(t, "progress", r.show(id).Progress.Text, "half")
	equal(t, "events", len(r.types(id)), 2)
	w.succeed(id)
	r.refused(r.Client.SetProgress(r.ctx, id, 1, protocol.Progress{}), client.ErrStale)
	equal(t, "progress afterwards", r.show(id).Progress, nil)
}

func TestABatchStoresItsEnvironmentOnceAndShowsItOnlyWhenAsked(t *testing.T) {
	r := start(t, noRunner)
	command := must(client.Command("true"))
	must(r.Client.SubmitBatch(r.ctx, []client.Spec{command, command}))
	r.submit(command)
	var events protocol.Events
	r.ok(r.Client.Call(r.ctx, &protocol.ReadEvents{From: 1}, &events))
	equal(t, "environments", strings.Count(fmt.Sprint(events.Events), "environment_stored"), 1)
	equal(t, "shown unasked", len(r.show(3).Env), 0)
	var job client.Job
	r.ok(r.Client.Call(r.ctx, &protocol.Show{ID: 3, Env: true}, &job))
	equal(t, "shown when asked", len(job.Env), len(must(client.Environment()).Vars))
}

func TestAKeyOutlivesItsEvents(t *testing.T) {
	r := start(t, func(c *service.Config) { c.KeepEventBytes, c.SegmentBytes, c.SnapshotEvery = 16<<10, 4<<10, 10 })
	spec := client.Spec{Kind: "task", Key: "invoice", Payload: []byte("7")}
	id, w := r.submit(spec), r.bare("w")
	w.succeed(w.claim())
	r.until("the job's events are dropped", func() bool {
		r.submit(client.Spec{Kind: "filler", Payload: make([]byte, 2000)})
		return must(r.Client.Status(r.ctx)).FirstSeq > 10
	})
	r.ok(r.Restart())
	answer := must(r.Client.Submit(r.ctx, spec))
	equal(t, "the first job", answer.ID == id && answer.Duplicate && answer.State == client.Succeeded, true)
	equal(t, "its result", string(must(r.Client.Result(r.ctx, id))), "done")
	equal(t, "its key", r.show(id).Key, "invoice")
}

func TestAStopRefusesJobsAndTakesReports(t *testing.T) {
	r := start(t, func(c *service.Config) { c.Drain = time.Hour })
	id, waiting, w := r.submit(client.Spec{Key: "k"}), r.submit(client.Spec{}), r.bare("w")
	w.claim()
	r.ok(r.Client.Stop(r.ctx, true))
	_, err := r.Client.Submit(r.ctx, client.Spec{Kind: "task"})
	r.refused(err, client.ErrStopping)
	equal(t, "a resend is still settled", r.submit(client.Spec{Key: "k"}), id)
	equal(t, "claim", w.idle(), protocol.IdleStopped)
	equal(t, "notice", w.attach(protocol.Held{ID: id, Attempt: 1}).Stop[0].Cause, protocol.StopCanceled)
	equal(t, "state", must(w.report(id, 1, protocol.OutcomeStopped)), client.Canceled)
	r.ok(r.Restart())
	r.is(waiting, client.Accepted)
}

func TestAnOldResendOfALibraryKeyIsNotGuessedAt(t *testing.T) {
	r := start(t)
	var reply protocol.Answers
	r.ok(r.Client.Call(r.ctx, &protocol.Submit{Jobs: []client.Spec{{Kind: "task", Key: "made", LibraryKey: true}}, ResentAfter: time.Hour}, &reply))
	if err := reply.Jobs[0].Err; !errors.Is(err, client.ErrOutcomeUnknown) || err.Key != "made" {
		t.Fatalf("got %+v", err)
	}
}

func TestARetryRightAfterAFailureRecreatesEveryDescendant(t *testing.T) {
	r := start(t)
	const children = 20_000
	jobs := make([]client.Spec, children)
	for i := range jobs {
		jobs[i] = client.Spec{Kind: "task", After: []uint64{1}}
	}
	parent := r.submit(client.Spec{})
	must(r.Client.SubmitBatch(r.ctx, jobs))
	must(r.Client.Cancel(r.ctx, parent))
	must(r.Client.Retry(r.ctx, parent))
	counts := must(r.Client.Status(r.ctx)).Jobs
	equal(t, "jobs", counts, protocol.Counts{Accepted: children + 1, Canceled: children + 1})
}

func TestAMassExpiryFinishesUnprompted(t *testing.T) {
	r := start(t)
	jobs, deadline := make([]client.Spec, 3000), time.Now().Add(time.Second/2)
	for i := range jobs {
		jobs[i] = client.Spec{Kind: "task", DeadlineAt: deadline}
	}
	must(r.Client.SubmitBatch(r.ctx, jobs))
	r.becomes(uint64(len(jobs)), client.Expired)
}
