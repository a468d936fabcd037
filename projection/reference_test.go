package projection

import (
	"bytes"
	"testing"
)

func TestBoundedAdmission(t *testing.T) {
	m := newMachine(t, noLimits)
	m.setQueue("q", QueueSettings{Capacity: 2})
	a, _ := m.submit(spec{key: "A"}), m.submit(spec{key: "B"})
	_, _, err := m.trySubmit(spec{key: "C"})
	m.refused(err, Full)
	equal(t, "first", m.claim(), a)
	m.end(a, EndSucceeded)
	m.submit(spec{key: "C"})
	equal(t, "order", m.drain(worker(1)), "[2 3]")
}

func TestWrongAcknowledgement(t *testing.T) {
	m := newMachine(t, noLimits)
	m.setQueue("q", QueueSettings{Concurrency: 1})
	a, b := m.submit(spec{}), m.submit(spec{})
	equal(t, "first", m.claim(), a)
	equal(t, "second claim", m.claim(), 0)
	m.refused(m.tryReport(worker(1), b, 1, EndSucceeded), Stale)
	m.is(a, Running)
	m.end(a, EndSucceeded)
	equal(t, "next", m.claim(), b)
}

func TestWholeLives(t *testing.T) {
	m := newMachine(t, noLimits)
	settings := QueueSettings{Capacity: 2, Attempts: 2, RetryDelay: 2}
	m.setQueue("q", settings)
	double := func(key, payload string, deadline Time) spec {
		return spec{Class: Class{Kind: "double", Idempotent: true}, key: key, payload: payload, deadline: deadline}
	}
	idle := func(want Idle) {
		t.Helper()
		equal(t, "claim", m.claim(), 0)
		equal(t, "why", m.WhyIdle(worker(1)), want)
	}
	run := func(id uint64, ending Ending, want Phase) {
		t.Helper()
		equal(t, "claim", m.claim(), id)
		equal(t, "phase", m.end(id, ending), want)
	}

	a := m.submit(double("A", "10", 10))
	again, duplicate, err := m.trySubmit(double("A", "10", 10))
	m.ok(err)
	equal(t, "a duplicate of A", duplicate && again == a, true)
	_, _, err = m.trySubmit(double("A", "11", 10))
	m.refused(err, Conflict)
	b := m.submit(double("B", "20", 3))
	_, _, err = m.trySubmit(double("C", "30", 10))
	m.refused(err, Full)
	run(a, EndTemporary, Accepted)
	run(b, EndSucceeded, Succeeded)

	m.at(1)
	idle(IdleWaiting)

	m.at(2)
	paused := settings
	paused.Paused = true
	m.setQueue("q", paused)
	idle(IdleStopped)
	m.is(a, Accepted)
	m.setQueue("q", settings)
	run(a, EndSucceeded, Succeeded)

	before := m.Hash()
	m.now = 1
	_, _, err = m.trySubmit(double("X", "1", 0))
	m.refused(err, ClockReversed)
	_, err = m.DecideClaim(1, worker(1))
	m.refused(err, ClockReversed)
	m.refused(m.Apply(Event{Seq: m.Seq + 1, Time: 1, Body: &ServiceStopped{}}), ClockReversed)
	equal(t, "state after a reversed clock", m.Hash(), before)

	m.at(2)
	c := m.submit(double("C", "30", 3))
	m.at(3)
	m.is(c, Expired)
	equal(t, "C's result", m.job(c).Stored, 0)
	run(m.submit(double("D", "40", 20)), EndPermanent, Failed)
	e := m.submit(double("E", "50", 20))
	run(e, EndTemporary, Accepted)

	m.at(5)
	run(e, EndTemporary, Failed)
	idle(IdleEmpty)

	successes := 0
	for i, data := range m.log {
		event, err := new(Decoder).Decode(uint64(i+1), bytes.Clone(data))
		m.ok(err)
		if ended, ok := event.Body.(*Ended); ok && ended.ID == a && ended.Phase == Succeeded {
			successes++
		}
	}
	equal(t, "A's successes in the log", successes, 1)
}

func TestCancelAgainstSuccess(t *testing.T) {
	m := newMachine(t, noLimits)
	id := m.submit(spec{})
	m.claim()
	m.cancel(id)
	m.is(id, Running)
	equal(t, "cancel requested", m.job(id).Flags.Has(FlagCancel), true)
	equal(t, "phase", m.end(id, EndSucceeded), Succeeded)
}

func TestLateReport(t *testing.T) {
	m := newMachine(t, noLimits)
	id := m.submit(spec{})
	m.claim()
	equal(t, "phase", m.end(id, EndLost), Unknown)
	m.ok(m.resolve(id, 1, EndResolvedNotApplied))
	m.claimAs(worker(2))
	m.refused(m.tryReport(worker(1), id, 1, EndSucceeded), Stale)
	m.is(id, Running)
	m.cancel(id)
	equal(t, "phase", m.end(id, EndStopped), Canceled)
}

func TestANewRunnerKnowsNothing(t *testing.T) {
	m := newMachine(t, noLimits)
	id := m.submit(spec{Class: Class{Kind: KindCommand, Attempts: 5}, deadline: 10})
	m.claim()
	m.end(id, EndLost)
	m.refused(m.tryReport(worker(2), id, 1, EndReleased), Stale)
	m.at(1000 * second)
	equal(t, "claim", m.claimAs(worker(2)), 0)
	m.is(id, Unknown)
}

func TestAResentResolve(t *testing.T) {
	m := newMachine(t, noLimits)
	id := m.submit(spec{})
	m.claim()
	m.end(id, EndLost)
	m.ok(m.resolve(id, 1, EndResolvedNotApplied))
	m.claim()
	m.end(id, EndLost)
	m.refused(m.resolve(id, 1, EndResolvedNotApplied), Stale)
	m.is(id, Unknown)
}
