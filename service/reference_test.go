package service_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

func shortLease(c *service.Config) { c.Lease = time.Second }

func TestBoundedAdmission(t *testing.T) {
	r := start(t)
	r.setQueue(protocol.SetQueue{Capacity: new(2)})
	a, b := r.submit(client.Spec{Key: "A"}), r.submit(client.Spec{Key: "B"})
	_, err := r.Client.Submit(r.ctx, client.Spec{Kind: "task", Key: "C"})
	r.refused(err, client.ErrFull)
	equal(t, "a duplicate in a full queue", r.submit(client.Spec{Key: "A"}), a)

	w := r.bare("w")
	equal(t, "first", w.claim(), a)
	w.succeed(a)
	c := r.submit(client.Spec{Key: "C", Payload: []byte("the refused key stayed unused")})
	equal(t, "second", w.claim(), b)
	equal(t, "third", w.claim(), c)
}

func TestWrongAcknowledgement(t *testing.T) {
	r := start(t)
	r.setQueue(protocol.SetQueue{Concurrency: new(1)})
	a, b, w := r.submit(client.Spec{}), r.submit(client.Spec{}), r.bare("w")
	equal(t, "first", w.claim(), a)
	equal(t, "second claim", w.idle(), protocol.IdleWaiting)
	_, err := w.report(b, 1, protocol.OutcomeSucceeded)
	r.refused(err, client.ErrStale)
	r.is(a, client.Running)
	w.succeed(a)
	equal(t, "next", w.claim(), b)
}

func TestCancelAgainstSuccess(t *testing.T) {
	r := start(t)
	id, w := r.submit(client.Spec{}), r.bare("w")
	w.claim()
	must(r.Client.Cancel(r.ctx, id))
	impatient, cancel := context.WithTimeout(r.ctx, 10*time.Millisecond)
	defer cancel()
	if _, err := r.Client.Wait(impatient, id); err == nil {
		t.Fatal("the wait returned while the job was running")
	}
	if job := r.show(id); job.State != client.Running || !job.CancelRequested {
		t.Fatalf("got %+v, want it running with a cancel requested", job)
	}
	w.succeed(id)
	r.ok(r.Restart())
	equal(t, "result", string(must(r.Client.Result(r.ctx, id))), "done")
}

func TestLateReport(t *testing.T) {
	r := start(t, shortLease)
	id, first, second := r.submit(client.Spec{}), r.bare("first"), r.bare("second")
	first.claim()
	r.becomes(id, client.Unknown)
	r.Config.Lease = time.Hour
	r.ok(r.Restart())
	must(r.Client.Resolve(r.ctx, id, 1, protocol.AsNotApplied, "nothing was sent"))
	second.claim()
	_, err := first.report(id, 1, protocol.OutcomeSucceeded)
	r.refused(err, client.ErrStale)
	r.is(id, client.Running)
	must(r.Client.Cancel(r.ctx, id))
	equal(t, "state", must(second.report(id, 2, protocol.OutcomeStopped)), client.Canceled)
	equal(t, "story", strings.Join(r.types(id), " "), "submitted started ended ended started report_refused cancel_requested ended")
}

func TestANewInstanceKnowsNothing(t *testing.T) {
	r := start(t, shortLease)
	id, replacement := r.submit(client.Spec{}), r.bare("new")
	r.bare("old").claim()
	replacement.attach()
	r.becomes(id, client.Unknown)
	equal(t, "the replacement's claim", replacement.idle(), protocol.IdleEmpty)
}

func TestAResentResolve(t *testing.T) {
	r := start(t, shortLease)
	id, w := r.submit(client.Spec{}), r.bare("w")
	w.claim()
	r.becomes(id, client.Unknown)
	must(r.Client.Resolve(r.ctx, id, 1, protocol.AsNotApplied, "checked"))
	equal(t, "repeat is a duplicate", must(r.Client.Resolve(r.ctx, id, 1, protocol.AsNotApplied, "checked")).Duplicate, true)
	w.claim()
	r.becomes(id, client.Unknown)
	_, err := r.Client.Resolve(r.ctx, id, 1, protocol.AsNotApplied, "checked")
	r.refused(err, client.ErrStale)
	r.is(id, client.Unknown)
}

func TestALostWorkerThatComesBackResumes(t *testing.T) {
	r := start(t, shortLease)
	id, w := r.submit(client.Spec{}), r.bare("w")
	w.claim()
	r.becomes(id, client.Unknown)
	w.succeed(id)
	if !slices.Contains(r.types(id), "resumed") {
		t.Fatalf("no resumption in %v", r.types(id))
	}
	equal(t, "the attempt's outcome", r.show(id).History[0].Outcome, protocol.OutcomeSucceeded)
}

func TestARepeatedReportGetsItsFirstAnswer(t *testing.T) {
	r := start(t)
	id, w := r.submit(client.Spec{Attempts: 2, RetryDelay: protocol.NoDelay}), r.bare("w")
	w.claim()
	equal(t, "first answer", must(w.report(id, 1, protocol.OutcomeTemporary)), client.Accepted)
	w.claim()
	w.succeed(id)
	r.ok(r.Restart())
	equal(t, "repeat, two transitions later", must(w.report(id, 1, protocol.OutcomeTemporary)), client.Accepted)
	equal(t, "repeat of the success", must(w.report(id, 2, protocol.OutcomeSucceeded)), client.Succeeded)
	_, err := r.bare("other").report(id, 2, protocol.OutcomeSucceeded)
	r.refused(err, client.ErrStale)
}

func TestAStartThatNeverArrivedIsReleasedInPlace(t *testing.T) {
	r := start(t)
	lost, kept, later, w := r.submit(client.Spec{}), r.submit(client.Spec{}), r.submit(client.Spec{}), r.bare("w")
	w.claim()
	w.claim()
	r.ok(r.Restart())
	equal(t, "notices", len(w.attach(protocol.Held{ID: kept, Attempt: 1}).Stop), 0)
	r.is(kept, client.Running)
	equal(t, "the released job goes first, and has its one try still", w.claim(), lost)
	w.epoch--
	equal(t, "a claim from before the attach", w.idle(), protocol.IdleWaiting)
	r.is(later, client.Accepted)
}

func TestBuiltInKinds(t *testing.T) {
	r := start(t)
	id := r.submit(client.Spec{Kind: "double", Payload: []byte("21")})
	r.becomes(id, client.Succeeded)
	equal(t, "result", string(must(r.Client.Result(r.ctx, id))), "42")
	_, err := r.Client.Submit(r.ctx, client.Spec{Kind: "double", Payload: []byte("many")})
	r.refused(err, client.ErrInvalid)

	var out, errs strings.Builder
	id = r.submit(must(client.Command("sh", "-c", "echo out; echo err >&2; exit 3")))
	must(r.Client.Logs(r.ctx, id, client.LogOptions{Follow: true}, &out, &errs))
	equal(t, "output", out.String()+errs.String(), "out\nerr\n")
	equal(t, "exit code", *r.becomes(id, client.Failed).ExitCode, 3)
}
