package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/query"
)

// negligible is a wait too short to explain: about what a commit and a hand-over take.
const negligible = 25 * time.Millisecond

// A spell is a stretch of time in which something held the job back. A zero end is open.
type spell struct {
	from, to time.Time
	cause    string
	// limit marks a setting that may have held the job, and explains only what nothing else does.
	limit bool
}

// A clockStep is a jump of the wall clock, which is no time that passed.
type clockStep struct {
	at time.Time
	by time.Duration
}

func (f *facts) addCondition(state *projection.State, condition projection.Condition) {
	add := func(holds, limit bool, format string, args ...any) {
		if !holds {
			return
		}
		s := spell{from: state.Wall(condition.From), cause: fmt.Sprintf(format, args...), limit: limit}
		if condition.To != projection.Never {
			s.to = state.Wall(condition.To)
		}
		f.spells = append(f.spells, s)
	}
	queue, settings := f.job.Queue, &condition.Settings
	add(condition.Paused, false, "queue %s was paused", queue)
	add(condition.NoWorker, false, "no connected worker could take it")
	add(settings.Rate > 0, true, "queue %s's rate limit of %d in %s", queue, settings.Rate, human.Duration(settings.RatePer))
	add(settings.Concurrency > 0, true, "queue %s's concurrency limit of %d", queue, settings.Concurrency)
}

func (f *facts) addOutage(state *projection.State, outage projection.Outage) {
	from, to, took := state.Wall(outage.From), state.Wall(outage.To), human.Age(outage.To.Sub(outage.From))
	entry := Entry{Time: to, Seq: outage.Seq, Type: "service_down"}
	entry.Text = fmt.Sprintf("The service started again (build %.12s), %s after a clean stop.", outage.Build, took)
	cause := "the service was stopped"
	if outage.Crashed {
		entry.Type, entry.Alarming, cause = "service_crashed", true, "the service crashed, and may have been down"
		entry.Text = fmt.Sprintf("The service started again after a crash (build %.12s). Its last sign of life was %s earlier.", outage.Build, took)
	}
	f.asides, f.spells = append(f.asides, entry), append(f.spells, spell{from: from, to: to, cause: cause})
}

func (f *facts) addPresentOutage(state *projection.State) {
	entry := Entry{Time: state.Wall(state.Time), Seq: state.Seq + 1, Type: "service_down", Text: "The log ends here. The service stopped cleanly, and has not run since."}
	if state.Up {
		entry.Type, entry.Alarming = "service_crashed", true
		entry.Text = "The log ends here with no clean stop: the service crashed, or this copy was made while it ran."
	}
	f.asides, f.spells = append(f.asides, entry), append(f.spells, spell{from: entry.Time, cause: "no service was running"})
}

func (f *facts) addClockStep(at time.Time, by time.Duration) {
	direction := "forward"
	if by < 0 {
		direction = "back"
	}
	f.steps = append(f.steps, clockStep{at, by})
	f.notes = append(f.notes, fmt.Sprintf("The wall clock stepped %s by %s, to %s. Lengths of time leave that step out.", direction, human.Age(by.Abs()), clock(at)))
}

// between returns the time that passed from one reading of the wall clock to a later one.
func (f *facts) between(from, to time.Time) time.Duration {
	passed := to.Sub(from)
	for _, step := range f.steps {
		if !from.After(step.at.Add(-step.by)) && !to.Before(step.at) && passed >= step.by {
			passed -= step.by
		}
	}
	return max(passed, 0)
}

// whoMadeRoom names the job whose end let this start follow at once, if there is one.
func whoMadeRoom(state *projection.State, events query.Bodies, job *projection.Job, started uint64) string {
	const looked = 64
	event, err := events.Event(started)
	start, ok := event.Body.(*projection.Started)
	if err != nil || !ok {
		return ""
	}
	at, instance := event.Time, start.Instance
	for seq := started - 1; seq > job.Seq && started-seq <= looked; seq-- {
		if event, err = events.Event(seq); err != nil || at.Sub(event.Time) > negligible {
			break
		}
		ended, ok := event.Body.(*projection.Ended)
		if !ok || ended.ID == job.ID {
			continue
		}
		if other, kept := state.Job(ended.ID); kept && job.Group != "" && other.Group == job.Group && other.Owner == job.Owner {
			return fmt.Sprintf("job %d left its place in the group", other.ID)
		} else if job.Group == "" && ended.Reporter == instance {
			return fmt.Sprintf("its worker was done with job %d", ended.ID)
		}
	}
	return ""
}

// A wait is the time that a job spent accepted before one start, or so far.
type wait struct {
	from, to time.Time
	// ready is the job's own earliest start, and retry says that an attempt came before.
	ready time.Time
	retry bool
	// started is the event that ended the wait with a start, if any.
	started uint64
}

// causes lists why the job waited, each with its share. Causes may overlap.
func (f *facts) causes(w wait) []string {
	var causes, limits []string
	shares := map[string]time.Duration{}
	var covered time.Duration
	reached := w.from
	for _, s := range f.spellsIn(w) {
		if s.limit {
			if !slices.Contains(limits, s.cause) {
				limits = append(limits, s.cause)
			}
			continue
		}
		if _, seen := shares[s.cause]; !seen {
			causes = append(causes, s.cause)
		}
		if shares[s.cause] += f.between(s.from, s.to); s.to.After(reached) {
			covered, reached = covered+f.between(later(s.from, reached), s.to), s.to
		}
	}
	whole := f.between(w.from, w.to)
	if rest := whole - covered; rest >= max(negligible, whole/20) && (f.knowing || f.job.Group != "") {
		cause := f.turn(w, limits)
		causes, shares[cause] = append(causes, cause), rest
	}
	causes = slices.DeleteFunc(causes, func(cause string) bool { return shares[cause] < min(negligible, whole/4) })
	for i, cause := range causes {
		if len(causes) > 1 || shares[cause] < whole*9/10 {
			causes[i] += " (" + human.Age(shares[cause]) + ")"
		}
	}
	return causes
}

// spellsIn returns the spells that touch a wait, cut to it, in order.
func (f *facts) spellsIn(w wait) []spell {
	spells := slices.Clone(f.spells)
	if !w.ready.IsZero() {
		cause := "it was told to start no earlier than " + clock(w.ready)
		if w.retry {
			cause = "its retry delay had to pass"
		}
		spells = append(spells, spell{from: w.from, to: w.ready, cause: cause})
	}
	if f.lastParent != 0 {
		cause := fmt.Sprintf("its parent, job %d, had not yet succeeded", f.lastParent)
		if len(f.job.After) > 1 {
			cause = fmt.Sprintf("its parents had not all succeeded, job %d being the last", f.lastParent)
		}
		spells = append(spells, spell{from: w.from, to: f.parentsDone, cause: cause})
	}
	for i := range spells {
		s := &spells[i]
		if s.from = later(s.from, w.from); s.to.IsZero() || s.to.After(w.to) {
			s.to = w.to
		}
	}
	spells = slices.DeleteFunc(spells, func(s spell) bool { return !s.to.After(s.from) })
	slices.SortStableFunc(spells, func(a, b spell) int { return cmp.Or(a.from.Compare(b.from), b.to.Compare(a.to)) })
	return spells
}

// turn explains the part of a wait in which the job was ready, and something could have taken it.
func (f *facts) turn(w wait, limits []string) string {
	if f.job.Group != "" {
		limits = append(limits, fmt.Sprintf("group %s's limit of %d at a time", f.job.Group, f.job.GroupLimit))
	}
	cause := "it stood in line for a free worker"
	if len(limits) > 0 {
		cause = "it stood in line under " + list(limits)
	}
	if freed := f.freedBy[w.started]; freed != "" {
		cause += ", until " + freed
	}
	return cause
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
