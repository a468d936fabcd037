package service_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/stinttest"
)

// rig is a real service, with shorthands that end the test on any surprise.
type rig struct {
	*stinttest.Service
	t   *testing.T
	ctx context.Context
}

func start(t *testing.T, changes ...func(*service.Config)) *rig {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return &rig{Service: stinttest.Start(t, changes...), t: t, ctx: ctx}
}

func noRunner(c *service.Config) { c.Slots = 0 }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) refused(err error, want protocol.Code) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got %v, want %s", err, want)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) submit(spec client.Spec) uint64 {
	r.t.Helper()
	if spec.Kind == "" {
		spec.Kind = "task"
	}
	answer, err := r.Client.Submit(r.ctx, spec)
	r.ok(err)
	return answer.ID
}

func (r *rig) show(id uint64) client.Job { return must(r.Client.Show(r.ctx, id)) }

func (r *rig) is(id uint64, want client.State) {
	r.t.Helper()
	if job := r.show(id); job.State != want {
		r.t.Fatalf("job %d is %s (%s), want %s", id, job.State, job.Reason, want)
	}
}

func (r *rig) becomes(id uint64, want client.State) client.Job {
	r.t.Helper()
	job := must(r.Client.Wait(r.ctx, id))
	equal(r.t, "state after "+job.Reason, job.State, want)
	return job
}

// until waits for a condition that no request can wait for.
func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for !holds() {
		select {
		case <-r.ctx.Done():
			r.t.Fatalf("never happened: %s", what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (r *rig) setQueue(change protocol.SetQueue) {
	if change.Name == "" {
		change.Name = protocol.DefaultQueue
	}
	must(r.Client.SetQueue(r.ctx, change))
}

// types returns the types of a job's events, in order.
func (r *rig) types(id uint64) (types []string) {
	var story protocol.Events
	r.ok(r.Client.Call(r.ctx, &protocol.ReadEvents{Job: id}, &story))
	for _, event := range story.Events {
		types = append(types, event.Type)
	}
	return types
}

// bare is a worker with no library behind it: it never sends a heartbeat by itself.
type bare struct {
	*rig
	instance string
	epoch    uint64
}

func (r *rig) bare(instance string) *bare { return &bare{rig: r, instance: instance} }

func (w *bare) work(request protocol.Work) protocol.Assigned {
	w.t.Helper()
	request.Instance, request.Epoch, request.Kinds = w.instance, w.epoch, []string{"task", "double"}
	var reply protocol.Assigned
	w.ok(w.Client.Call(w.ctx, &request, &reply))
	return reply
}

// claim waits for one job, and returns its id.
func (w *bare) claim() uint64 {
	w.t.Helper()
	reply := w.work(protocol.Work{Max: 1, Within: time.Minute})
	if len(reply.Jobs) != 1 {
		w.t.Fatalf("the claim got nothing: %s", reply.Idle)
	}
	return reply.Jobs[0].ID
}

func (w *bare) idle() protocol.Idle { return w.work(protocol.Work{Max: 1}).Idle }

func (w *bare) report(id uint64, attempt uint32, outcome protocol.Outcome) (client.State, error) {
	answer := w.work(protocol.Work{Reports: []client.Report{{ID: id, Attempt: attempt, Outcome: outcome, Result: []byte("done")}}}).Reports[0]
	if answer.Err != nil {
		return "", answer.Err
	}
	return answer.State, nil
}

func (w *bare) succeed(id uint64) {
	w.t.Helper()
	equal(w.t, "state", must(w.report(id, w.show(id).Attempt, protocol.OutcomeSucceeded)), client.Succeeded)
}

func (w *bare) attach(held ...protocol.Held) protocol.Notices {
	w.epoch++
	var notices protocol.Notices
	w.ok(w.Client.Call(w.ctx, &protocol.Attach{Instance: w.instance, Epoch: w.epoch, Held: held}, &notices))
	return notices
}
