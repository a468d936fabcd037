package workload

import (
	"sync"
	"time"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

// A puppet is a worker below the library: it sends no heartbeat, and says what it is told to, when it is told to.
type puppet struct {
	*actor
	instance, queue string
	job             uint64
	attempt         uint32
}

// stage submits a job to a queue of its own, and has a puppet claim it. It returns nil if that fails.
func (a *actor) stage(idempotent bool) *puppet {
	p := &puppet{actor: a, instance: a.name("puppet"), queue: a.name("race")}
	p.job = a.submit(client.Spec{
		Key: a.name("key"), Queue: p.queue, Kind: kindScripted, Payload: []byte(succeeds),
		Idempotent: idempotent, Attempts: 3, RetryDelay: protocol.NoDelay,
	})
	if p.job == 0 || !p.claim() {
		return nil
	}
	return p
}

func (p *puppet) claim() bool {
	var reply protocol.Assigned
	request := protocol.Work{Instance: p.instance, Max: 1, Kinds: []string{kindScripted}, Queues: []string{p.queue}, Within: 10 * time.Millisecond}
	if p.client.Call(p.ctx, &request, &reply) != nil || len(reply.Jobs) == 0 {
		return false
	}
	p.job, p.attempt = reply.Jobs[0].ID, reply.Jobs[0].Attempt
	return true
}

func (p *puppet) report(outcome protocol.Outcome) {
	report := protocol.Report{ID: p.job, Attempt: p.attempt, Outcome: outcome, Result: []byte(Output(p.job, p.attempt))}
	_ = p.client.Call(p.ctx, &protocol.Work{Instance: p.instance, Reports: []protocol.Report{report}}, new(protocol.Assigned))
}

func (p *puppet) succeed() {
	p.ledger.ran(p.job, p.attempt, true)
	p.report(protocol.OutcomeSucceeded)
}

// fallSilent returns once the service has given the attempt up, which a restart puts off.
func (p *puppet) fallSilent() { _, _ = p.client.Poll(p.ctx, []uint64{p.job}, time.Minute) }

func together(first, second func()) {
	var both sync.WaitGroup
	both.Go(first)
	both.Go(second)
	both.Wait()
}

func (a *actor) cancelAgainstSuccess() {
	if p := a.stage(a.chance(2)); p != nil {
		together(func() { a.cancel(p.job) }, p.succeed)
	}
}

// oldReport has the first attempt report success while the second runs, on the same worker or another.
func (a *actor) oldReport() {
	old := a.stage(false)
	if old == nil {
		return
	}
	a.ledger.ran(old.job, old.attempt, false)
	if a.chance(4) {
		old.fallSilent()
		a.resolve(old.job, old.attempt)
	} else {
		old.report(protocol.OutcomeTemporary)
	}
	current := *old
	if a.chance(2) {
		current.instance = a.name("puppet")
	}
	if current.claim() {
		together(func() { old.report(protocol.OutcomeSucceeded) }, current.succeed)
	}
}

// reportAgainstLease reports within a few milliseconds of the lease's end, while a rival claims and an operator resolves.
func (a *actor) reportAgainstLease() {
	p := a.stage(a.chance(2))
	if p == nil {
		return
	}
	rival := *p
	rival.instance = a.name("puppet")
	a.sleep(Lease - 3*time.Millisecond + a.upTo(6*time.Millisecond))
	together(p.succeed, func() {
		if a.resolve(p.job, p.attempt); rival.claim() {
			rival.succeed()
		}
	})
}

// comeBack reports after the lease has surely ended, which resumes the attempt.
func (a *actor) comeBack() {
	if p := a.stage(false); p != nil {
		p.fallSilent()
		p.succeed()
	}
}
