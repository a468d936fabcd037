package projection

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, still wins
	os.Exit(m.Run())
}

// couldStart says, with no index, whether a job may start now.
func (m *machine) couldStart(job Job) bool {
	queue, _ := m.Queue(job.Queue)
	blocked := slices.ContainsFunc(m.Parents(job.ID), func(id uint64) bool { return m.job(id).Phase != Succeeded })
	return job.Phase == Accepted && job.At <= m.now && !blocked && !queue.Paused && !queue.Crowded() && queue.OpensAt() <= m.now
}

// checkClaim holds the index's choice against a search of all jobs.
func (m *machine) checkClaim() {
	firsts := map[[3]string]Job{} // the job at the head of each line
	for job := range m.Jobs() {
		line := [3]string{job.Queue, job.Kind, job.Group}
		if first, seen := firsts[line]; m.couldStart(job) && (!seen || inLine(&job).before(inLine(&first))) {
			firsts[line] = job
		}
	}
	var open []Job
	for _, job := range firsts {
		if !m.GroupFull(job.Class) {
			open = append(open, job)
		}
	}
	got := m.job(m.claim())
	if got.ID == 0 && len(open) > 0 || got.ID != 0 && !slices.ContainsFunc(open, func(job Job) bool { return job.ID == got.ID }) {
		m.t.Fatalf("claimed job %d, and those that could start are %+v", got.ID, open)
	}
	for _, job := range open {
		if job.Queue == got.Queue && job.Priority > got.Priority {
			m.t.Fatalf("job %d started ahead of job %d, which has a higher priority", got.ID, job.ID)
		}
	}
}

// checkSearches holds that passing over pages loses no job.
func (m *machine) checkSearches() {
	for phase := Accepted; phase < phaseCount; phase++ {
		found := slices.Collect(m.Select(Selection{Phases: []Phase{phase}}))
		equal(m.t, "jobs found "+phase.String(), len(found), m.Total().Phases[phase])
	}
}

func TestAnyHistoryFoldsToTheLiveState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := noLimits
		limits.KeepJobs = rapid.SampledFrom([]int{0, 3, 1000}).Draw(t, "keep")
		m := newMachine(t, limits)
		frozen, frozenHash := m.Freeze(), m.Hash()
		pick := func(label string, options ...string) string { return rapid.SampledFrom(options).Draw(t, label) }
		upTo := func(label string, most int) int { return rapid.IntRange(0, most).Draw(t, label) }
		someJob := func() Job { return m.job(m.LastID - min(uint64(upTo("age", 8)), m.LastID)) }
		for range 300 {
			switch job := someJob(); upTo("action", 11) {
			case 0, 1, 2:
				s := spec{ready: m.now + Time(upTo("delay", 3)), Class: Class{
					Queue: pick("queue", "q", "r"), Kind: pick("kind", "k", "double"), Group: pick("group", "", "", "g", "h"),
					Priority: int16(upTo("priority", 1)), Attempts: 2, Idempotent: upTo("idempotent", 1) == 1, RetryDelay: 2,
				}}
				if parent := someJob(); job.ID != 0 && parent.ID != 0 && upTo("after", 2) == 0 {
					s.after = []uint64{job.ID, parent.ID}
				}
				if upTo("deadline", 5) == 5 {
					s.deadline = m.now + 6
				}
				_, _, _ = m.trySubmit(s) // it may be full
			case 3, 4:
				m.checkClaim()
			case 5, 6:
				if ending := Ending(1 + upTo("ending", 5)); job.Phase == Running {
					m.end(job.ID, ending)
				} else {
					_ = m.tryReport(worker(1), job.ID, job.Attempt, ending) // it may resume
				}
			case 7:
				m.at(m.now + Time(upTo("time", 3)))
			case 8:
				if _ = m.resolve(job.ID, job.Attempt, EndResolvedNotApplied+Ending(upTo("as", 2))); m.job(job.ID).ID != 0 && upTo("cancel", 2) == 0 {
					m.cancel(job.ID)
				}
			case 9:
				_, _, _ = m.retry(job.ID) // it may not be final
			case 10:
				m.setQueue("r", QueueSettings{Paused: upTo("paused", 3) == 3, Concurrency: upTo("concurrency", 2)})
			case 11:
				equal(t, "a frozen state", frozen.Hash(), frozenHash)
				m.checkSearches()
				m.restart()
				m.checkSearches()
				frozen, frozenHash = m.Freeze(), m.Hash()
			}
		}
		equal(t, "fold from zero", m.fold(New()).Hash(), m.Hash())
	})
}

func TestKeysAreFoundThroughGrowthAndRemoval(t *testing.T) {
	limits := noLimits
	limits.KeepJobs = 0
	m, random := newMachine(t, limits), rand.New(rand.NewPCG(1, 2))
	const jobs = 20_000
	for i := range jobs {
		m.submit(spec{key: fmt.Sprint(i + 1), ready: Time(random.IntN(100))})
	}
	for _, i := range random.Perm(jobs)[:jobs*9/10] {
		m.cancel(uint64(i + 1))
	}
	for id := uint64(1); id <= jobs; id++ {
		found, _ := m.FindKey("ann", fmt.Sprint(id))
		equal(t, "job", found.ID, m.job(id).ID)
	}
	m.at(100)
	last := entry{}
	for range jobs / 10 {
		before := m.Freeze()
		job, _ := before.Job(m.claim())
		equal(t, "in order", last.before(inLine(&job)), true)
		last = inLine(&job)
	}
	equal(t, "after the last", m.claim(), 0)
}
