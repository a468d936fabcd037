package projection

import (
	"strings"
	"testing"
)

func TestFinishedJobsGoAfterTheirTimeAndOthersNever(t *testing.T) {
	limits := noLimits
	limits.KeepFor = 100
	m := newMachine(t, limits)
	done, unknown, waiting := m.submit(spec{key: "k"}), m.submit(spec{}), m.submit(spec{})
	m.end(m.claim(), EndSucceeded)
	m.end(m.claim(), EndLost)
	equal(t, "next due", m.NextDue(), 100)
	m.at(99)
	m.is(done, Succeeded)
	m.at(100)
	m.is(done, 0)
	m.is(unknown, Unknown)
	m.is(waiting, Accepted)
	equal(t, "the key is free, and the id is not", m.submit(spec{key: "k"}), 4)
}

func TestPastABoundSuccessesGoFirstOldestFirst(t *testing.T) {
	limits := noLimits
	limits.KeepJobs = 2
	m := newMachine(t, limits)
	for i, ending := range []Ending{EndPermanent, EndSucceeded, EndSucceeded} {
		m.at(Time(i))
		m.submit(spec{libraryKey: i == 2})
		m.end(m.claim(), ending)
	}
	m.is(1, Failed)
	m.is(2, 0)
	m.is(3, Succeeded)
}

func TestSubmitIsRefusedRatherThanBreakAKey(t *testing.T) {
	limits := noLimits
	limits.KeepBytes, limits.KeepKeys, limits.KeepLibraryKeys = 3, 1000, 10
	m := newMachine(t, limits)
	first := spec{key: "k", payload: "1234"}
	id := m.submit(first)
	m.end(m.claim(), EndSucceeded)
	m.at(999)
	_, _, err := m.trySubmit(spec{})
	m.refused(err, Full)
	equal(t, "the refusal names the setting", strings.Contains(err.Error(), "--keep-bytes"), true)
	equal(t, "the key is honoured", m.submit(first), id)
	m.submit(spec{Class: Class{Owner: "bob"}})
	m.at(1000)
	m.submit(spec{})
}

func TestAParentIsKeptWhileAChildMayNeedIt(t *testing.T) {
	limits := noLimits
	limits.KeepJobs = 0
	m := newMachine(t, limits)
	parent := m.submit(spec{})
	child := m.submit(spec{after: []uint64{parent}})
	m.end(m.claim(), EndSucceeded)
	m.restart()
	m.at(1)
	m.is(parent, Succeeded)
	m.end(m.claim(), EndSucceeded)
	m.is(parent, 0)
	m.is(child, 0)
	equal(t, "queues left", len(m.Queues()), 0)
}
