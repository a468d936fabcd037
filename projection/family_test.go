package projection

import (
	"fmt"
	"testing"
)

func TestAJobStartsWhenAllItsParentsHaveSucceeded(t *testing.T) {
	m := newMachine(t, noLimits)
	a, b := m.submit(spec{}), m.submit(spec{})
	child := m.submit(spec{after: []uint64{b, a, a}})
	m.claim()
	m.claim()
	m.end(a, EndSucceeded)
	m.end(b, EndLost)
	m.restart()
	equal(t, "an unknown parent holds it", m.claim(), 0)
	m.ok(m.resolve(b, 1, EndResolvedSucceeded))
	equal(t, "claim", m.claim(), child)

	_, _, err := m.trySubmit(spec{Class: Class{Owner: "bob"}, after: []uint64{a}})
	m.refused(err, NotFound)
}

func TestRetryRecreatesAndRewiresWhatAFailureCanceled(t *testing.T) {
	m := newMachine(t, noLimits)
	left, right := m.submit(spec{}), m.submit(spec{})
	join := m.submit(spec{after: []uint64{left, right}})
	last := m.submit(spec{after: []uint64{join}})
	byHand := m.submit(spec{after: []uint64{left}})
	m.cancel(byHand)
	m.end(m.claim(), EndPermanent)
	m.end(m.claim(), EndPermanent)
	m.is(last, Canceled)
	_, _, err := m.retry(join)
	m.refused(err, WrongState)

	// The join waits for the retry of its other parent, even across a second failure of the first.
	left2, made, _ := m.retry(left)
	equal(t, "jobs made while right has failed", made, 1)
	m.end(m.claim(), EndPermanent)
	right2, made, _ := m.retry(right)
	equal(t, "jobs made while left has failed again", made, 1)
	m.restart()
	left3, made, _ := m.retry(left2)
	equal(t, "jobs made at last", made, 3)
	equal(t, "the new join's parents", fmt.Sprint(m.Parents(m.job(join).RetriedAs)), fmt.Sprint([]uint64{right2, left3}))
	equal(t, "order", m.drain(worker(1)), "[7 8 9 10]")
	equal(t, "a job canceled by hand stays so", m.job(byHand).RetriedAs, 0)

	again, made, _ := m.retry(left)
	equal(t, "the same successor", again == left2 && made == 0, true)
}

func TestAJobAfterAFailedParentIsCanceledAtOnce(t *testing.T) {
	m := newMachine(t, noLimits)
	parent := m.submit(spec{})
	m.cancel(parent)
	m.is(m.submit(spec{after: []uint64{parent}}), Canceled)
}

func TestRetryingASuccessRecreatesNothingElse(t *testing.T) {
	m := newMachine(t, noLimits)
	parent := m.submit(spec{})
	m.cancel(parent)
	successor, _, _ := m.retry(parent)
	m.is(m.submit(spec{after: []uint64{parent}}), Canceled)
	m.drain(worker(1))
	_, made, _ := m.retry(successor)
	equal(t, "jobs made", made, 1)
}

func BenchmarkFanIn(b *testing.B) {
	for _, parents := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(parents), func(b *testing.B) {
			for b.Loop() {
				m := newMachine(b, noLimits)
				ids := make([]uint64, parents)
				for i := range ids {
					ids[i] = m.submit(spec{})
				}
				child := m.submit(spec{after: ids})
				m.drain(worker(1))
				m.is(child, Succeeded)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*parents), "ns/parent")
		})
	}
}
