package inspect

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

func told(story *Story) string {
	lines := []string{story.Summary}
	for _, entry := range story.Entries {
		lines = append(append(lines, entry.Text), entry.Stdout...)
	}
	for _, advice := range story.Next {
		lines = append(lines, advice.Command)
	}
	return strings.Join(append(lines, story.Notes...), "\n")
}

// inOrder fails unless the text has the parts, one after another.
func inOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("no %q, in its place, in:\n%s", part, text)
		}
	}
}

// Each life ends with the job to explain.
var lives = []struct {
	name string
	live func(s *script) uint64
	want []string
}{
	{"every reason to wait", func(s *script) uint64 {
		s.set(projection.QueueSettings{Paused: true})
		id := s.submit(func(r *projection.Submission) { r.Delay = time.Minute })
		s.pass(3 * time.Minute)
		s.set(projection.QueueSettings{})
		s.pass(4 * time.Minute)
		s.workers(false)
		s.pass(5 * time.Minute)
		s.emit(&projection.ServiceStopped{})
		s.pass(time.Hour)
		s.emit(&projection.ServiceStarted{Build: "b2"})
		s.workers(true)
		s.claim()
		return id
	}, []string{
		"(build b2), 1h after a clean stop", "It waited 1h12m: queue q was paused (3m); it was told to start no earlier than",
		"(1m); no connected worker could take it (1h5m); the service was stopped (1h); it stood in line for a free worker (4m).", "stint logs -f 1",
	}},
	{"a service that started paused", func(s *script) uint64 {
		id := s.submit(nil)
		s.emit(&projection.ServiceStarted{Build: "b2", Crashed: true, Paused: true})
		s.workers(true)
		s.pass(time.Minute)
		s.emit(&projection.QueueSet{Queue: "q", Release: true})
		s.report(s.claim(), projection.EndSucceeded, "", "")
		s.emit(&projection.ServiceStarted{Build: "b3", Crashed: true})
		return id
	}, []string{"It ran once. It lived through a service crash.", "after a crash (build b2)", "It waited 1m: queue q was paused."}},
	{"still waiting", func(s *script) uint64 {
		s.workers(false)
		id := s.submit(nil)
		s.pass(time.Minute)
		s.set(projection.QueueSettings{Paused: true})
		return id
	}, []string{"is accepted, and waiting: queue q is paused", "So far it has waited 1m: no connected worker", "stint queue resume q", "stint work --queue q --kind mail"}},
	{"retries run out", func(s *script) uint64 {
		id := s.submit(func(r *projection.Submission) { r.Class.Attempts, r.Class.RetryDelay = 2, 10*time.Second })
		s.report(s.claim(), projection.EndTemporary, "no route", "1\n2\n3\n4\n5\nsixth\n")
		s.pass(10 * time.Second)
		s.claim()
		s.pass(2 * time.Second)
		s.report(id, projection.EndTemporary, "still none", "last\r\nwords")
		return id
	}, []string{
		"It ran twice.", "with key key-1. It gets 2 attempts.", "worker alpha (instance a1000000), with no wait", "no route. The job went back in line.\n2\n3\n4\n5\nsixth\n",
		"It waited 10s: its retry delay had to pass.", "Attempt 2 failed after 2s: still none. No attempt was left", "last\nwords", "stint retry 1",
	}},
	{"success beats a cancel", func(s *script) uint64 {
		id := s.submit(nil)
		s.cancel(s.claim())
		s.report(id, projection.EndSucceeded, "", "")
		return id
	}, []string{"root asked to cancel it", "Success won over the cancel request"}},
	{"a cancel wins", func(s *script) uint64 {
		id := s.submit(nil)
		s.cancel(s.claim())
		s.report(id, projection.EndStopped, "", "")
		return id
	}, []string{"Job 1 was canceled", "stopped, as it was asked to", "The cancel request won"}},
	{"a lost worker comes back", func(s *script) uint64 {
		id := s.submit(nil)
		s.lose(s.claim())
		s.report(id, projection.EndSucceeded, "", "done\n")
		return id
	}, []string{"It ran once.\n", "so it became unknown.\nThe worker came back", "succeeded", "done"}},
	{"a late success", func(s *script) uint64 {
		id := s.submit(nil)
		s.lose(s.claim())
		s.resolve(id, projection.EndResolvedNotApplied)
		s.report(s.claim(), projection.EndSucceeded, "", "")
		s.emit(s.state.DecideRefusedReport(projection.Hold{ID: id, Attempt: 1, Worker: s.worker}, projection.EndSucceeded))
		return id
	}, []string{"It ran twice. Attempt 1 also succeeded", `root resolved attempt 1 as not applied, with the note "I looked"`, "A late report came from worker alpha", "--attempt 1 1"}},
	{"a deadline", func(s *script) uint64 {
		id := s.submit(func(r *projection.Submission) { r.Within = time.Second })
		s.pass(time.Second)
		return id
	}, []string{"It never ran.", "has the deadline", "Its deadline passed before it could start"}},
	{"parents", func(s *script) uint64 {
		first, second := s.submit(nil), s.submit(nil)
		id := s.submit(func(r *projection.Submission) { r.After = []uint64{first, second} })
		s.claim()
		s.report(s.claim(), projection.EndSucceeded, "", "")
		s.pass(time.Minute)
		s.report(first, projection.EndSucceeded, "", "")
		s.claim()
		return id
	}, []string{"runs after jobs 1 and 2", "It waited 1m: its parents had not all succeeded, job 1 being the last."}},
	{"a failed parent", func(s *script) uint64 {
		parent := s.submit(nil)
		id := s.submit(func(r *projection.Submission) { r.After = []uint64{parent} })
		s.report(s.claim(), projection.EndPermanent, "", "")
		s.pass(0)
		return id
	}, []string{"It was canceled, because its parent, job 1, failed.", "stint retry 1"}},
	{"a group", func(s *script) uint64 {
		grouped := func(r *projection.Submission) { r.Class.Group, r.Class.GroupLimit = "acme", 1 }
		first, id := s.submit(grouped), s.submit(grouped)
		s.claim()
		s.pass(time.Minute)
		s.report(first, projection.EndSucceeded, "", "")
		s.claim()
		return id
	}, []string{"belongs to group acme", "It waited 1m: it stood in line under group acme's limit of 1 at a time, until job 1 left its place"}},
	{"a rate limit that was lifted since", func(s *script) uint64 {
		s.set(projection.QueueSettings{Rate: 1, RatePer: time.Minute})
		s.submit(nil)
		id := s.submit(nil)
		s.claim()
		s.pass(time.Minute)
		s.claim()
		s.set(projection.QueueSettings{})
		return id
	}, []string{"It waited 1m: it stood in line under queue q's rate limit of 1 in 1m."}},
	{"a schedule's job", func(s *script) uint64 {
		s.addSchedule("hourly", time.Hour)
		s.pass(time.Hour)
		s.tick()
		return 1
	}, []string{"A tick of root's schedule hourly put it in queue q"}},
	{"a retry", func(s *script) uint64 {
		s.cancel(s.submit(nil))
		events, id, err := s.state.DecideRetry(s.now, reader, 1)
		must(s.t, err)
		s.emit(events[0])
		return id
	}, []string{"as a retry of job 1"}},
	{"a step of the clock", func(s *script) uint64 {
		id := s.submit(nil)
		s.pass(time.Minute)
		s.emit(&projection.ClockStepped{Skew: 2 * time.Hour, Step: 2 * time.Hour})
		s.pass(time.Minute)
		s.claim()
		return id
	}, []string{"It waited 2m:", "The wall clock stepped forward by 2h"}},
	{"a crash whose events are gone", func(s *script) uint64 {
		id := s.submit(nil)
		s.claim()
		s.pass(time.Minute)
		s.emit(&projection.ServiceStarted{Build: "b2", Crashed: true})
		for range 100 {
			s.cancel(s.submit(nil))
			s.flush()
		}
		s.report(id, projection.EndSucceeded, "", "")
		s.trim()
		return id
	}, []string{"It lived through a service crash.", "Its last sign of life was 1m earlier", "Attempt 1 succeeded.", "Part of its early life is missing"}},
	{"more changes than are remembered", func(s *script) uint64 {
		id := s.submit(nil)
		for i := range 5000 {
			s.pass(time.Second)
			s.workers(i%2 == 1)
		}
		s.snapshot(s.t.Context())
		return id
	}, []string{"no connected worker could take it (34m8s).", "Pauses, workers and crashes are remembered from"}},
}

func TestStories(t *testing.T) {
	t.Parallel()
	for _, life := range lives {
		t.Run(life.name, func(t *testing.T) {
			s := newScript(t, 2048, keepAll)
			s.workers(true)
			id := life.live(s)
			state, archive := latest(t, s.end())
			if state.Hash() != s.state.Hash() {
				t.Error("the state that was read back differs")
			}
			story, err := Explain(state, archive, id, Present{})
			must(t, err)
			inOrder(t, told(story), life.want...)
		})
	}
}

func TestAStoryOfThePresent(t *testing.T) {
	t.Parallel()
	s := newScript(t, 0, keepAll)
	s.submit(nil)
	s.claim()
	state, archive := latest(t, s.end())
	story, err := Explain(state, archive, 1, Present{Now: epoch.Add(time.Hour), Progress: &protocol.Progress{Fraction: new(0.4), Text: "page 2"}})
	must(t, err)
	inOrder(t, told(story), "has been running for 1h. Its latest progress is 40%, page 2.")
	story, err = Explain(state, archive, 1, Present{Down: true})
	must(t, err)
	inOrder(t, told(story), "The log ends here with no clean stop", "stint serve")
	if _, err := Explain(state, archive, 2, Present{}); query.Named(err).Code != protocol.NotFound {
		t.Errorf("a missing job gave %v", err)
	}
}

func TestEveryForgottenJobHasAStoryWhileItsEventsAreKept(t *testing.T) {
	t.Parallel()
	for _, trimmed := range []bool{false, true} {
		state, archive := latest(t, busyDirectory(t, 1, 5, trimmed))
		first, err := earliest(archive)
		must(t, err)
		stories := 0
		for id := uint64(1); id <= state.LastID; id++ {
			if _, kept := state.Job(id); kept {
				continue
			}
			story, err := ExplainForgotten(archive, id)
			if _, keptThen := first.Job(id); !keptThen && id <= first.LastID {
				if !errors.Is(err, protocol.NotFound) {
					t.Errorf("job %d, forgotten before history begins, gave %v", id, err)
				}
				continue
			}
			must(t, err)
			if stories++; story.ID != id || !story.State.Final() || story.Entries[0].Type != "submitted" || story.Forgotten.IsZero() {
				t.Errorf("job %d:\n%s", id, told(story))
			}
		}
		if stories < 10 {
			t.Errorf("only %d jobs were forgotten", stories)
		}
	}
}

func TestAStoryHoldsWhatDamageLeaves(t *testing.T) {
	t.Parallel()
	s := newScript(t, 256, keepAll)
	id := s.submit(nil)
	s.flush()
	s.worker.Name = "doomed"
	s.claim()
	for range 5 {
		s.flush()
		s.submit(nil)
	}
	s.report(id, projection.EndPermanent, "it broke", "")
	s.snapshot(t.Context())
	dir := s.end()
	spoil(t, dir, "doomed")
	state, archive := latest(t, dir)
	story, err := Explain(state, archive, id, Present{})
	if !errors.Is(err, eventlog.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	inOrder(t, told(story), "Job 1 failed", "it broke", "Part of its early life is missing")
}
