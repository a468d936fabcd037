package inspect

import (
	"fmt"
	"strings"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

// tally is what a summary needs of the events.
type tally struct {
	// runs counts the starts that were not handed back untouched, and doubtful those that were lost.
	runs, doubtful int
	crashes        int
	// lateSuccesses are the attempts whose success was reported too late to count.
	lateSuccesses []uint32
}

func (t *teller) summary() string {
	job := &t.job
	standing := map[protocol.State]string{
		protocol.Accepted: "is accepted, and waiting", protocol.Running: "is running", protocol.Unknown: "is unknown", protocol.Succeeded: "succeeded",
		protocol.Failed: "failed", protocol.Canceled: "was canceled", protocol.Expired: "expired",
	}[job.State]
	if reason := strings.TrimRight(job.Reason, ".\n"); strings.HasPrefix(reason, "attempt ") {
		standing += ". A" + reason[1:]
	} else if reason != "" {
		standing += ": " + reason
	}
	sentences := []string{fmt.Sprintf("Job %d %s.", job.ID, standing)}
	add := func(set bool, format string, args ...any) {
		if set {
			sentences = append(sentences, fmt.Sprintf(format, args...))
		}
	}
	whole := len(t.started) == int(job.Attempt)
	add(job.Attempt == 0 && job.State.Final(), "It never ran.")
	add(whole && t.runs > 0 && (t.runs > 1 || job.State.Final()), "It ran %s.", times(t.runs))
	add(!whole && job.Attempt > 1, "It got as far as attempt %d.", job.Attempt)
	for _, attempt := range t.lateSuccesses {
		if attempt != job.Attempt && job.State == protocol.Succeeded {
			add(true, "Attempt %d also succeeded, and said so too late to count: the work was done more than once.", attempt)
		} else {
			add(job.State != protocol.Succeeded, "Attempt %d reported success too late to count, so the work was probably done.", attempt)
		}
	}
	add(len(t.lateSuccesses) == 0 && t.doubtful > 0 && t.runs > 1, "A lost attempt may have taken effect as well.")
	add(t.crashes == 1, "It lived through a service crash.")
	add(t.crashes > 1, "It lived through %d service crashes.", t.crashes)
	add(job.RetriedAs != 0, "It was retried as job %d.", job.RetriedAs)
	return strings.Join(sentences, " ")
}

func (t *teller) advice() []Advice {
	job, advice := &t.job, []Advice{}
	add := func(set bool, text, command string, args ...any) {
		if set {
			advice = append(advice, Advice{text, fmt.Sprintf(command, args...)})
		}
	}
	last := t.tails[job.Attempt]
	printed, lost := len(last.stdout)+len(last.stderr) > 0, job.Kind == projection.KindLost
	add(t.Down && !job.State.Final(), "No service runs here. Unless this is only a copy, start one", "stint serve --detach")
	switch job.State {
	case protocol.Accepted:
		holds, queue := func(words string) bool { return strings.Contains(job.Reason, words) }, human.Quote(job.Queue)
		add(holds("queue "+job.Queue+" is paused"), "Let the queue start jobs again", "stint queue resume %s", queue)
		add(holds("no connected worker") && job.Kind != protocol.KindCommand && !lost, "Start a worker for it",
			"stint work --queue %s --kind %s -- HANDLER", queue, human.Quote(job.Kind))
		add(holds("an unknown job keeps a place"), "Resolve the job that keeps its group's place", "stint list --state unknown")
		add(t.lastParent != 0 && t.parentsDone.IsZero(), "See what holds its parent", "stint explain %d", t.lastParent)
		add(true, "Wait for it", "stint wait %d", job.ID)
		add(true, "Or give it up", "stint cancel %d", job.ID)
	case protocol.Running:
		add(true, "Watch its output", "stint logs -f %d", job.ID)
		add(!job.CancelRequested, "Or ask it to stop", "stint cancel %d", job.ID)
	case protocol.Unknown:
		const resolve = "stint resolve %d --as %s --note 'what you found'"
		add(printed, "Find out whether it took effect, starting with its output", "stint logs %d", job.ID)
		add(true, "If it took effect", resolve, job.ID, "succeeded")
		add(!lost && !job.CancelRequested, "If it did not, let it run again", resolve, job.ID, "not-applied")
		add(!lost && job.CancelRequested, "If it did not, let the cancel through", resolve, job.ID, "not-applied")
		add(true, "To give it up", resolve, job.ID, "failed")
	case protocol.Succeeded:
		for _, attempt := range t.lateSuccesses {
			add(attempt != job.Attempt, "Check whether the repeated work needs undoing", "stint logs --attempt %d %d", attempt, job.ID)
		}
		add(printed, "Read its output", "stint logs %d", job.ID)
		add(job.ResultSize > 0, "Get its result", "stint result %d", job.ID)
	default:
		orphan := job.Attempt == 0 && job.State == protocol.Canceled && !job.CancelRequested && t.lastParent != 0
		add(printed, "Read all of its output", "stint logs %d", job.ID)
		add(job.RetriedAs != 0, "See how the retry went", "stint explain %d", job.RetriedAs)
		add(job.RetriedAs == 0 && orphan, "Retry its parent, and this job follows", "stint retry %d", t.lastParent)
		add(job.RetriedAs == 0 && !orphan && !lost, "Run it again as a new job", "stint retry %d", job.ID)
	}
	return advice
}
