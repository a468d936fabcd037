package query

import (
	"fmt"
	"strings"
	"time"

	"github.com/stint/stint/projection"
)

// reason says why a job is in its state. It depends on the state alone, never on the
// time of asking, so that a replay says what the service said.
func (v *View) reason(job *projection.Job, outcome projection.Body) string {
	switch body := outcome.(type) {
	case *projection.CancelRequested:
		return "canceled while it was waiting"
	case *projection.DeadlinePassed:
		return "its deadline passed while it was waiting"
	case *projection.Orphaned:
		return fmt.Sprintf("its parent, job %d, %s", body.Parent, ended(body.ParentPhase))
	case *projection.Repaired:
		if job.Phase != projection.Accepted {
			return body.Why
		}
	case *projection.Ended:
		if job.Phase == projection.Accepted {
			return strings.Join(append([]string{attemptEnding(body)}, v.holds(job)...), "; ")
		}
		return endingReason(job, body)
	}
	switch {
	case job.Phase == projection.Accepted:
		return strings.Join(v.holds(job), "; ")
	case job.Flags.Has(projection.FlagCancel):
		return "a cancel was requested, and the attempt has been asked to stop"
	}
	return ""
}

func ended(phase projection.Phase) string {
	if phase == projection.Canceled {
		return "was canceled"
	}
	return phase.String()
}

func attemptEnding(e *projection.Ended) string {
	what := map[projection.Ending]string{
		projection.EndSucceeded: "succeeded", projection.EndTemporary: "failed", projection.EndPermanent: "failed",
		projection.EndStopped: "stopped", projection.EndReleased: "was handed back untouched", projection.EndLost: "was lost",
		projection.EndResolvedNotApplied: "was resolved as not applied",
		projection.EndResolvedSucceeded:  "was resolved as succeeded",
		projection.EndResolvedFailed:     "was resolved as failed",
	}
	return fmt.Sprintf("attempt %d %s", e.Attempt, withCause(what[e.Ending], e.Reason))
}

func withCause(what, cause string) string {
	if cause == "" {
		return what
	}
	return what + ": " + cause
}

func endingReason(job *projection.Job, e *projection.Ended) string {
	failure := e.Ending == projection.EndTemporary || e.Ending == projection.EndPermanent
	switch {
	case e.Ending == projection.EndSucceeded && job.Flags.Has(projection.FlagCancel):
		return "it succeeded before the cancel could stop it"
	case e.Ending == projection.EndSucceeded:
		return ""
	case job.Phase == projection.Unknown:
		return attemptEnding(e) + "; nobody knows whether it took effect"
	case job.Phase == projection.Failed && failure && e.Attempt == 1 && e.Reason != "":
		return e.Reason
	case job.Phase == projection.Canceled && e.Ending == projection.EndStopped:
		return "canceled while it was running"
	case job.Phase == projection.Canceled:
		return attemptEnding(e) + "; a cancel had been requested"
	case job.Phase == projection.Expired && e.Ending == projection.EndStopped:
		return "its deadline passed while it was running"
	case job.Phase == projection.Expired:
		return attemptEnding(e) + "; another could not start before the deadline"
	}
	return attemptEnding(e)
}

// holds lists what keeps an accepted job from starting, other than its place in line.
func (v *View) holds(job *projection.Job) []string {
	var holds []string
	if job.Flags.Has(projection.FlagHasParents) {
		holds = v.parentHold(job)
	}
	if job.At > v.state.Time {
		holds = append(holds, "it starts no earlier than "+v.state.Wall(job.At).Format(time.RFC3339))
	}
	if job.Class != v.lastClass {
		v.lastClass, v.lastHolds = job.Class, v.classHolds(job.Class)
	}
	return append(holds, v.lastHolds...)
}

func (v *View) parentHold(job *projection.Job) []string {
	var first projection.Job
	left := 0
	for _, id := range v.state.Parents(job.ID) {
		parent, kept := v.state.Job(id)
		if !kept || parent.Phase == projection.Succeeded {
			continue
		}
		if left++; left == 1 || parent.Phase == projection.Unknown && first.Phase != projection.Unknown {
			first = parent
		}
	}
	switch left {
	case 0:
		return nil
	case 1:
		return []string{fmt.Sprintf("it waits for job %d, which is %s", first.ID, first.Phase)}
	}
	return []string{fmt.Sprintf("it waits for job %d, which is %s, and %d more", first.ID, first.Phase, left-1)}
}

func (v *View) classHolds(class *projection.Class) (holds []string) {
	queue, _ := v.state.Queue(class.Queue)
	if v.state.QueuePaused(&queue) {
		holds = append(holds, fmt.Sprintf("queue %s is paused", queue.Name))
	}
	if !v.state.HasWorker(class) {
		holds = append(holds, fmt.Sprintf("no connected worker can take kind %s from queue %s", class.Kind, queue.Name))
	}
	if v.state.GroupFull(class) {
		hold := fmt.Sprintf("group %s is at its limit of %d", class.Group, class.GroupLimit)
		if v.state.Occupancy(class).Unknown > 0 {
			hold += ", and an unknown job keeps a place in it"
		}
		holds = append(holds, hold)
	}
	if queue.Crowded() {
		holds = append(holds, fmt.Sprintf("queue %s is at its concurrency limit of %d", queue.Name, queue.Concurrency))
	}
	if queue.OpensAt() > v.state.Time {
		holds = append(holds, fmt.Sprintf("queue %s is at its rate limit of %d in %s", queue.Name, queue.Rate, queue.RatePer))
	}
	return holds
}
