package projection

import (
	"testing"
	"time"
)

func TestPriorityThenReadyTimeThenID(t *testing.T) {
	m := newMachine(t, noLimits)
	m.submit(spec{ready: 5})
	m.submit(spec{Class: Class{Kind: "double"}, ready: 3})
	m.submit(spec{ready: 3})
	m.submit(spec{Class: Class{Priority: -1}})
	m.submit(spec{Class: Class{Priority: 9}, ready: 4})
	m.submit(spec{Class: Class{Priority: 99}, ready: 100})
	m.at(10)
	equal(t, "order", m.drain(worker(1)), "[5 2 3 1 4]")
}

func TestNoBacklogStarvesAnother(t *testing.T) {
	steward := worker(1)
	steward.Steward = true
	for name, other := range map[string]Class{"queue": {Queue: "other"}, "owner": {Owner: "bob"}, "group": {Group: "other"}} {
		m := newMachine(t, noLimits)
		for range 4 {
			m.submit(spec{})
		}
		m.submit(spec{Class: other})
		m.submit(spec{Class: other})
		equal(t, "order with another "+name, m.drain(steward), "[1 5 2 6 3 4]")
	}
}

func TestAGroupRunsSoManyAtATimeAndAnUnknownJobKeepsItsPlace(t *testing.T) {
	m := newMachine(t, noLimits)
	first := m.submit(spec{Class: Class{Group: "g"}})
	next := m.submit(spec{Class: Class{Group: "g", Queue: "elsewhere"}})
	free := m.submit(spec{})
	equal(t, "first", m.claim(), first)
	equal(t, "a waiting job holds nothing up", m.claim(), free)
	m.end(first, EndLost)
	m.restart()
	equal(t, "while unknown", m.claim(), 0)
	equal(t, "held groups", len(m.HeldGroups(admin, 9)), 1)
	m.ok(m.resolve(first, 1, EndResolvedFailed))
	equal(t, "once resolved", m.claim(), next)
}

func TestARateLimitSpacesStartsAcrossARestart(t *testing.T) {
	m := newMachine(t, noLimits)
	m.setQueue("q", QueueSettings{Rate: 2, RatePer: time.Second})
	for range 3 {
		m.submit(spec{})
	}
	m.at(100 * second)
	equal(t, "idle time earns no burst", m.drain(worker(1)), "[1]")
	m.restart()
	equal(t, "next due", m.NextDue(), 100*second+second/2)
	m.at(100*second + second/2 - 1)
	equal(t, "too early", m.claim(), 0)
	for range m.TakeOffers() {
	}
	m.at(100*second + second/2)
	offered := false
	for offer := range m.TakeOffers() {
		offered = m.Stands(offer)
	}
	equal(t, "offered when it opens", offered, true)
	equal(t, "on time", m.drain(worker(1)), "[2]")
}

func TestPausingStopsStartsNotDeadlines(t *testing.T) {
	m := newMachine(t, noLimits)
	m.emit(&ServiceStarted{Paused: true})
	late, other := m.submit(spec{deadline: 5}), m.submit(spec{})
	equal(t, "why", m.WhyIdle(worker(1)), IdleStopped)
	m.at(5)
	m.is(late, Expired)
	m.setQueue("q", QueueSettings{})
	equal(t, "after a resume", m.claim(), other)
}
