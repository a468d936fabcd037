package projection

import (
	"fmt"
	"math"
	"testing"
	"time"
)

func TestWhatAnEndingMakesOfTheJob(t *testing.T) {
	for _, row := range []struct {
		name               string
		attempts           uint16
		idempotent, cancel bool
		deadline           Time // the attempt ends at 10 s, and a retry would wait 5 s
		ending             Ending
		want               Phase
	}{
		{"success beats a cancel", 1, false, true, 0, EndSucceeded, Succeeded},
		{"success beats the deadline", 1, false, false, 5 * second, EndSucceeded, Succeeded},
		{"stopped for a cancel", 1, false, true, 0, EndStopped, Canceled},
		{"stopped for the deadline", 1, false, false, 5 * second, EndStopped, Expired},
		{"stopped for nothing", 2, false, false, 0, EndStopped, Accepted},
		{"permanent beats a cancel", 3, false, true, 0, EndPermanent, Failed},
		{"the last try beats a cancel", 1, false, true, 0, EndTemporary, Failed},
		{"lost with no try left", 1, true, false, 0, EndLost, Failed},
		{"temporary with a cancel", 2, false, true, 0, EndTemporary, Canceled},
		{"lost and idempotent with a cancel", 2, true, true, 0, EndLost, Canceled},
		{"the retry would come at the deadline", 2, false, false, 15 * second, EndTemporary, Expired},
		{"the retry would come before it", 2, false, false, 15*second + 1, EndTemporary, Accepted},
		{"released does not count", 1, false, false, 0, EndReleased, Accepted},
		{"released after the deadline", 1, false, false, 10 * second, EndReleased, Expired},
		{"lost and not idempotent", 3, false, true, 5 * second, EndLost, Unknown},
	} {
		t.Run(row.name, func(t *testing.T) {
			m := newMachine(t, noLimits)
			id := m.submit(spec{Class: Class{Attempts: row.attempts, Idempotent: row.idempotent, RetryDelay: 5 * time.Second}, deadline: row.deadline})
			m.claim()
			if row.cancel {
				m.cancel(id)
			}
			m.at(10 * second)
			equal(t, "phase", m.end(id, row.ending), row.want)
		})
	}
}

func TestACancelOfAnUnknownJobWaitsForTheResolve(t *testing.T) {
	for as, want := range map[Ending]Phase{EndResolvedNotApplied: Canceled, EndResolvedSucceeded: Succeeded, EndResolvedFailed: Failed} {
		m := newMachine(t, noLimits)
		id := m.submit(spec{})
		m.claim()
		m.end(id, EndLost)
		m.cancel(id)
		m.is(id, Unknown)
		m.ok(m.resolve(id, 1, as))
		m.is(id, want)
		m.refused(m.tryReport(worker(1), id, 1, EndSucceeded), Stale)
	}
}

func TestOnlyALostWorkerResumes(t *testing.T) {
	m := newMachine(t, noLimits)
	lost, gaveUp := m.submit(spec{}), m.submit(spec{})
	m.claim()
	m.claim()
	m.end(lost, EndLost)
	m.ok(m.resolve(lost, 1, EndResolvedNotApplied))
	m.ok(m.tryReport(worker(1), gaveUp, 1, EndLost))
	m.restart()
	m.ok(m.tryReport(worker(1), lost, 1, EndSucceeded))
	m.refused(m.tryReport(worker(1), gaveUp, 1, EndSucceeded), Stale)
	equal(t, "a claim after the resumed attempt's success", m.claim(), 0)
}

func TestBackoffDoublesToItsCapWithJitterBelow(t *testing.T) {
	job := Job{Class: &Class{RetryDelay: time.Second, RetryMax: 5 * time.Second}}
	var delays []time.Duration
	for _, job.Tries = range []uint16{1, 2, 3, 4, math.MaxUint16} {
		delays = append(delays, job.retryDelay(0))
	}
	equal(t, "delays", fmt.Sprint(delays), "[1s 2s 4s 5s 5s]")
	equal(t, "with jitter", job.retryDelay(0.5), 3750*time.Millisecond)
}

func TestTheAttemptNumberNeverWraps(t *testing.T) {
	job := Job{Class: &Class{Attempts: 1}, Trail: Trail{Attempt: math.MaxUint32, Tries: 1}}
	equal(t, "phase", job.phaseAfter(EndReleased, 0), Failed)
}

func TestIllegalEventsChangeNothing(t *testing.T) {
	m := newMachine(t, noLimits)
	running, waiting := m.submit(spec{key: "taken"}), m.submit(spec{ready: 50})
	m.claim()
	r, w, class := m.job(running), m.job(waiting), Class{Owner: "ann", Attempts: 1}
	before := m.Hash()
	for name, body := range map[string]Body{
		"a skipped id":       &Submitted{ID: 4, Class: class},
		"a taken key":        &Submitted{ID: 3, Class: class, KeyHash: r.KeyHash},
		"a missing parent":   &Submitted{ID: 3, Class: class, After: []uint64{9}},
		"a second start":     &Started{Link: r.link(), Attempt: 2},
		"an early start":     &Started{Link: w.link(), Attempt: 1},
		"a broken chain":     &Ended{Link: Link{ID: running, Prev: 1}, Attempt: 1, Ending: EndSucceeded, Phase: Succeeded},
		"a wrong attempt":    &Ended{Link: r.link(), Attempt: 2, Ending: EndSucceeded, Phase: Succeeded},
		"a wrong outcome":    &Ended{Link: r.link(), Attempt: 1, Ending: EndTemporary, Phase: Accepted},
		"another's report":   &Ended{Link: r.link(), Attempt: 1, Ending: EndSucceeded, Phase: Succeeded, Reporter: 7},
		"no loss to resume":  &Resumed{Link: r.link(), Attempt: 1},
		"no deadline":        &DeadlinePassed{w.link()},
		"forgetting too far": &Forgotten{w.link()},
	} {
		m.refused(m.Apply(Event{Seq: m.Seq + 1, Body: body}), Illegal)
		equal(t, "state after "+name, m.Hash(), before)
	}
}

func TestOthersJobsAreNotFoundAndGrantsLeaveOutCommands(t *testing.T) {
	m := newMachine(t, noLimits)
	command, task := m.submit(spec{Class: Class{Kind: KindCommand}, key: "same"}), m.submit(spec{})
	bob := worker(2)
	bob.Identity = "bob"
	_, err := m.DecideCancel(0, Actor{Identity: "bob"}, task)
	equal(t, "refusal", err.Error(), NoSuchJob(task).Error())
	m.refused(m.tryReport(bob, task, 1, EndSucceeded), NotFound)
	equal(t, "claim", m.claimAs(bob), 0)
	equal(t, "why", m.WhyIdle(bob), IdleEmpty)

	m.setQueue("q", QueueSettings{Grants: []string{"bob"}})
	own := m.submit(spec{Class: Class{Owner: "bob", Kind: KindCommand}, key: "same"})
	equal(t, "with a grant", m.drain(bob), fmt.Sprint([]uint64{task, own}))
	m.is(command, Accepted)
}

func TestUsersHaveBoundsOfTheirOwn(t *testing.T) {
	limits := noLimits
	limits.UserJobs, limits.UserBytes, limits.QueueBytes = 2, 5, 100
	m := newMachine(t, limits)
	m.submit(spec{payload: "1234"})
	_, _, err := m.trySubmit(spec{payload: "12"})
	m.refused(err, Full)
	m.submit(spec{})
	_, _, err = m.trySubmit(spec{Class: Class{Queue: "other"}})
	m.refused(err, Full)
	m.submit(spec{Class: Class{Owner: "bob"}})
	_, _, err = m.trySubmit(spec{payload: string(make([]byte, 101))})
	m.refused(err, TooLarge)
}
