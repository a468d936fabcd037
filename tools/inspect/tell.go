package inspect

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

// The names of the event types that a story tells.
var (
	typeSubmitted = projection.TypeSubmitted.String()
	typeStarted   = projection.TypeStarted.String()
	typeEnded     = projection.TypeEnded.String()
	typeResumed   = projection.TypeResumed.String()
	typeCancel    = projection.TypeCancelRequested.String()
	typeDeadline  = projection.TypeDeadlinePassed.String()
	typeOrphaned  = projection.TypeOrphaned.String()
	typeRefused   = projection.TypeReportRefused.String()
	typeRepaired  = projection.TypeRepaired.String()
)

// A teller goes through a job's events in order.
type teller struct {
	*facts
	entries []Entry

	state    protocol.State
	waiting  *wait
	started  map[uint32]time.Time
	canceled bool
	tally
}

func (f *facts) tell() *Story {
	t := &teller{facts: f, entries: []Entry{}, started: map[uint32]time.Time{}}
	for _, event := range f.events {
		t.tellAsides(event.Seq)
		t.tellEvent(event)
	}
	t.tellAsides(^uint64(0))
	t.tellPresent()
	return &Story{Job: f.job, Summary: t.summary(), Entries: t.entries, Next: t.advice(), Notes: f.notes}
}

func (t *teller) tellAsides(before uint64) {
	for ; len(t.asides) > 0 && t.asides[0].Seq < before; t.asides = t.asides[1:] {
		aside := t.asides[0]
		if aside.Alarming {
			t.crashes++
		}
		if t.state == protocol.Running && (len(t.asides) > 1 || !t.Down) {
			aside.Text += " The attempt kept its hold on the job."
		}
		t.entries = append(t.entries, aside)
	}
}

func (t *teller) tellEvent(e protocol.Event) {
	atOnce := false
	if t.waiting != nil && e.State != "" {
		if t.waiting.to = e.Time; e.Type == typeStarted {
			t.waiting.started = e.Seq
		}
		if e.Type != typeRepaired && e.Type != typeEnded { // after those, the events between are missing
			atOnce = t.between(t.waiting.from, e.Time) < time.Millisecond
			if !atOnce {
				t.tellWait("It waited")
			}
		}
		t.waiting = nil
	}
	entry := Entry{Time: e.Time, Seq: e.Seq, Type: e.Type, Attempt: e.Attempt}
	switch e.Type {
	case typeSubmitted:
		entry.Text = t.submitted(e)
	case typeStarted:
		t.started[e.Attempt] = e.Time
		t.runs++
		if entry.Text = fmt.Sprintf("Attempt %d started on %s.", e.Attempt, workerName(e)); atOnce {
			entry.Text = fmt.Sprintf("Attempt %d started on %s, with no wait.", e.Attempt, workerName(e))
		}
	case typeEnded:
		t.ended(e, &entry)
	case typeResumed:
		t.doubtful--
		entry.Text = fmt.Sprintf("The worker came back, still holding attempt %d, so that attempt resumed.", e.Attempt)
	case typeCancel:
		entry.Text = t.cancel(e)
	case typeDeadline:
		entry.Text = "Its deadline passed before it could start, so it expired."
	case typeOrphaned:
		entry.Text = fmt.Sprintf("It was canceled, because %s.", e.Detail)
	case typeRefused:
		entry.Text, entry.Alarming = t.refused(e), true
	case typeRepaired:
		entry.Text, entry.Alarming = "A repair of the log noted: "+e.Detail+".", true
	}
	if t.entries = append(t.entries, entry); e.State != "" {
		t.state = e.State
	}
	if e.State == protocol.Accepted {
		t.waiting = &wait{from: e.Time, ready: e.Ready, retry: e.Type == typeEnded}
	}
}

func (t *teller) tellWait(opening string) {
	w := *t.waiting
	waited := t.between(w.from, w.to)
	text := opening + " " + human.Age(waited)
	if causes := t.causes(w); len(causes) > 0 && waited >= negligible {
		text += ": " + strings.Join(causes, "; ")
	}
	t.entries = append(t.entries, Entry{Time: w.to, Type: "waited", Text: text + "."})
}

func (t *teller) submitted(e protocol.Event) string {
	job, who := &t.job, human.User(t.job.Owner)
	text := fmt.Sprintf("%s submitted it to queue %s", who, job.Queue)
	switch {
	case e.Key == "" || strings.HasPrefix(e.Key, lostKeyPrefix):
		return "It was accepted at or before this time. The record of that is lost."
	case job.RetryOf != 0:
		text = fmt.Sprintf("It was made for %s in queue %s, as a retry of job %d", who, job.Queue, job.RetryOf)
	case job.Schedule != "":
		text = fmt.Sprintf("A tick of %s's schedule %s put it in queue %s", who, job.Schedule, job.Queue)
	case e.Key != "" && !t.libraryKey:
		text += ", with key " + human.Quote(e.Key)
	}
	terms := []string{"gets " + human.Count(job.Attempts, "attempt")}
	add := func(set bool, format string, args ...any) {
		if set {
			terms = append(terms, fmt.Sprintf(format, args...))
		}
	}
	add(job.Idempotent, "is idempotent")
	add(job.Timeout > 0, "may run for %s", human.Duration(time.Duration(job.Timeout)))
	add(job.Priority != 0, "has priority %d", job.Priority)
	add(len(job.After) > 0, "runs after %s", JobList(job.After))
	add(job.Group != "", "belongs to group %s", job.Group)
	add(!job.Deadline.IsZero(), "has the deadline %s", clock(job.Deadline))
	return fmt.Sprintf("%s. It %s.", text, list(terms))
}

func (t *teller) ended(e protocol.Event, entry *Entry) {
	after := ""
	if started, known := t.started[e.Attempt]; known {
		after = " after " + human.Age(t.between(started, e.Time))
	}
	resolved := func(as string) string {
		return fmt.Sprintf("%s resolved attempt %d as %s, with the note \"%s\".", human.User(e.By), e.Attempt, as, e.Detail)
	}
	attempt := func(what string) string {
		return fmt.Sprintf("Attempt %d %s%s%s.", e.Attempt, what, after, endingCause(e))
	}
	switch e.Outcome {
	case protocol.OutcomeSucceeded:
		entry.Text = attempt("succeeded")
	case protocol.OutcomeTemporary:
		entry.Text = attempt("failed")
	case protocol.OutcomePermanent:
		entry.Text = attempt("failed for good")
	case protocol.OutcomeStopped:
		entry.Text = attempt("stopped, as it was asked to,")
	case protocol.OutcomeReleased:
		t.runs--
		entry.Text = attempt("was handed back untouched")
	case protocol.OutcomeLost:
		t.doubtful++
		entry.Text, entry.Alarming = attempt("was lost"), true
	case protocol.OutcomeResolvedNotApplied:
		entry.Text = resolved("not applied")
	case protocol.OutcomeResolvedSucceeded:
		entry.Text = resolved("succeeded")
	case protocol.OutcomeResolvedFailed:
		entry.Text = resolved("failed")
	}
	if consequence := t.consequence(e); consequence != "" {
		entry.Text += " " + consequence
	}
	if e.By == "" && !t.endsAgain(e) {
		entry.Stdout, entry.Stderr = t.tails[e.Attempt].stdout, t.tails[e.Attempt].stderr
	}
}

// endsAgain reports whether the attempt resumed after this ending, so that its output belongs further on.
func (t *teller) endsAgain(e protocol.Event) bool {
	return slices.ContainsFunc(t.events, func(other protocol.Event) bool {
		return other.Type == typeResumed && other.Attempt == e.Attempt && other.Seq > e.Seq
	})
}

func endingCause(e protocol.Event) string {
	switch {
	case e.Detail != "":
		return ": " + strings.TrimRight(e.Detail, ".\n")
	case e.ExitCode != nil && *e.ExitCode != 0:
		return fmt.Sprintf(", with exit code %d", *e.ExitCode)
	}
	return ""
}

// consequence says what an ending meant for the job.
func (t *teller) consequence(e protocol.Event) string {
	stopped, exhausted := e.Outcome == protocol.OutcomeStopped, e.Outcome == protocol.OutcomeTemporary || e.Outcome == protocol.OutcomeLost
	switch {
	case e.State == protocol.Succeeded && t.canceled:
		return "Success won over the cancel request, so the job succeeded."
	case e.State == protocol.Canceled:
		return "The cancel request won, so the job was canceled."
	case e.State == protocol.Failed && exhausted:
		return "No attempt was left, so the job failed."
	case e.State == protocol.Expired && stopped:
		return "Its deadline had passed, so the job expired."
	case e.State == protocol.Expired:
		return "Another attempt could not start before the deadline, so the job expired."
	case e.State == protocol.Unknown:
		return "Nobody knew whether it took effect, and the job is not idempotent, so it became unknown."
	case e.State == protocol.Accepted && e.Outcome == protocol.OutcomeLost:
		return "The job is idempotent, so it went back in line."
	case e.State == protocol.Accepted:
		return "The job went back in line."
	}
	return ""
}

func (t *teller) cancel(e protocol.Event) string {
	who := human.User(e.By)
	switch t.canceled = true; {
	case e.State == protocol.Canceled:
		return who + " canceled it while it waited."
	case t.state == protocol.Unknown:
		return who + " asked to cancel it. The request had to wait until the job was resolved."
	}
	return who + " asked to cancel it, and the running attempt was asked to stop."
}

func (t *teller) refused(e protocol.Event) string {
	text := fmt.Sprintf("A late report came from %s: attempt %d %s. It was refused as stale, and changed nothing.",
		workerName(e), e.Attempt, reported[e.Outcome])
	if e.Outcome == protocol.OutcomeSucceeded && !slices.Contains(t.lateSuccesses, e.Attempt) {
		t.lateSuccesses = append(t.lateSuccesses, e.Attempt)
	}
	return text
}

var reported = map[protocol.Outcome]string{
	protocol.OutcomeSucceeded: "had succeeded", protocol.OutcomeTemporary: "had failed", protocol.OutcomePermanent: "had failed for good",
	protocol.OutcomeStopped: "had stopped", protocol.OutcomeReleased: "was untouched", protocol.OutcomeLost: "was lost",
}

// tellPresent tells how an unfinished job stands, and what followed a finished one.
func (t *teller) tellPresent() {
	job := &t.job
	switch {
	case job.State == protocol.Accepted && t.waiting != nil:
		t.waiting.to = t.Now
		t.tellWait("So far it has waited")
	case job.State == protocol.Running:
		text := fmt.Sprintf("Attempt %d has not reported in the %s since it started.", job.Attempt, human.Age(t.between(job.Started, t.Now)))
		if !t.Down {
			text = fmt.Sprintf("Attempt %d has been running for %s.", job.Attempt, human.Age(t.between(job.Started, t.Now)))
		}
		last := t.tails[job.Attempt]
		t.entries = append(t.entries, Entry{
			Time: t.Now, Type: "progress", Attempt: job.Attempt, Text: text + progressText(job.Progress), Stdout: last.stdout, Stderr: last.stderr,
		})
	}
}

func progressText(progress *protocol.Progress) string {
	if progress == nil {
		return ""
	}
	text := progress.Text
	if progress.Fraction != nil {
		text = strings.TrimSuffix(fmt.Sprintf("%.0f%%, %s", 100**progress.Fraction, text), ", ")
	}
	return " Its latest progress is " + text + "."
}

func workerName(e protocol.Event) string {
	return fmt.Sprintf("worker %s (instance %.8s)", e.Worker, e.Instance)
}
