package oracle

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/stint/stint/service/protocol"
)

// asked holds the requests that may have changed something: those that were
// granted, and those whose outcome nobody knows. A refused one is not among them.
type asked struct {
	submits          map[string][]*protocol.Spec // by key; each can make one job
	reports          map[attemptID][]*protocol.Report
	resolves         map[attemptID][]protocol.Resolution
	progress         map[attemptID][]string
	cancels, retries map[uint64]bool
	schedules        map[string]bool
	cancelAll        bool
}

type attemptID struct {
	job    uint64
	number uint32
}

var resolutions = map[protocol.Outcome]protocol.Resolution{
	protocol.OutcomeResolvedNotApplied: protocol.AsNotApplied,
	protocol.OutcomeResolvedSucceeded:  protocol.AsSucceeded,
	protocol.OutcomeResolvedFailed:     protocol.AsFailed,
}

func newAsked() asked {
	return asked{
		submits: map[string][]*protocol.Spec{}, reports: map[attemptID][]*protocol.Report{},
		resolves: map[attemptID][]protocol.Resolution{}, progress: map[attemptID][]string{},
		cancels: map[uint64]bool{}, retries: map[uint64]bool{}, schedules: map[string]bool{},
	}
}

func refuses(err *protocol.Error) bool { return err != nil && err.Code != protocol.OutcomeUnknown }

// answers returns a reply's answers, one for each job of the request.
func (c Call) answers() []protocol.Answer {
	switch reply := c.Reply.(type) {
	case *protocol.Answers:
		return reply.Jobs
	case *protocol.Assigned:
		return reply.Reports
	case *protocol.Answer:
		return []protocol.Answer{*reply}
	}
	return nil
}

func (a *asked) note(call Call) {
	if refuses(call.Err) {
		return
	}
	answers := call.answers()
	stands := func(i int) bool { return i >= len(answers) || !refuses(answers[i].Err) }
	mark := func(set map[uint64]bool, ids []uint64) {
		for i, id := range ids {
			set[id] = set[id] || stands(i)
		}
	}
	switch request := call.Request.(type) {
	case *protocol.Submit:
		for i := range request.Jobs {
			if spec := &request.Jobs[i]; stands(i) && (i >= len(answers) || !answers[i].Duplicate) {
				a.submits[spec.Key] = append(a.submits[spec.Key], spec)
			}
		}
	case *protocol.Work:
		for i, report := range request.Reports {
			if id := (attemptID{report.ID, report.Attempt}); stands(i) {
				a.reports[id] = append(a.reports[id], &request.Reports[i])
			}
		}
	case *protocol.Resolve:
		if id := (attemptID{request.ID, request.Attempt}); stands(0) {
			a.resolves[id] = append(a.resolves[id], request.As)
		}
	case *protocol.SetProgress:
		id := attemptID{request.ID, request.Attempt}
		a.progress[id] = append(a.progress[id], request.Progress.Text)
	case *protocol.Cancel:
		mark(a.cancels, request.IDs)
	case *protocol.Retry:
		mark(a.retries, request.IDs)
	case *protocol.AddSchedule:
		a.schedules[request.Name] = true
	case *protocol.Stop:
		a.cancelAll = a.cancelAll || request.Cancel
	}
}

func (o *Oracle) wasAsked(asked bool, format string, args ...any) error {
	if asked || !o.options.Complete {
		return nil
	}
	return violation(Invented, format, args...)
}

// takeSubmit uses up a request for exactly this job.
func (o *Oracle) takeSubmit(j *job) bool {
	specs := o.asked.submits[j.Key]
	at := slices.IndexFunc(specs, func(spec *protocol.Spec) bool { return o.describes(spec, j) })
	if at >= 0 {
		o.asked.submits[j.Key] = slices.Delete(specs, at, at+1)
	}
	return at >= 0
}

func (o *Oracle) describes(spec *protocol.Spec, j *job) bool {
	parents := 0
	for _, id := range j.After {
		if slices.Contains(spec.After, id) || slices.Contains(spec.AfterKeys, o.job(id).Key) {
			parents++
		}
	}
	named := max(len(slices.Compact(slices.Sorted(slices.Values(spec.After)))), len(slices.Compact(slices.Sorted(slices.Values(spec.AfterKeys)))))
	return spec.Key == j.Key && spec.Kind == j.Kind && cmp.Or(spec.Queue, protocol.DefaultQueue) == j.Queue &&
		bytes.Equal(spec.Payload, j.Payload) && spec.Priority == j.Priority && spec.Group == j.Group &&
		cmp.Or(spec.Attempts, j.Attempts) == j.Attempts && parents == len(j.After) && parents >= named &&
		(spec.Deadline != 0 || !spec.DeadlineAt.IsZero()) == (j.Deadline != 0) &&
		(spec.Idempotent == j.Idempotent || j.Kind == protocol.KindChecksum || j.Kind == protocol.KindDouble)
}

// ending reports whether a worker or a person asked for this end of an attempt, or none had to.
func (a *asked) ending(ended *attempt, e Event) bool {
	id := attemptID{e.Job, e.Attempt}
	if as, resolved := resolutions[e.Outcome]; resolved {
		return slices.Contains(a.resolves[id], as)
	}
	if e.Instance == 0 || ended.onRunner {
		return true
	}
	// A worker hands back what never reached it by leaving it out of an Attach.
	if e.Outcome == protocol.OutcomeReleased {
		return true
	}
	return slices.ContainsFunc(a.reports[id], func(report *protocol.Report) bool {
		return agrees(report.Outcome, e.Outcome) && (e.Outcome != protocol.OutcomeSucceeded || bytes.Equal(report.Result, e.Result))
	})
}

// agrees allows for a worker that stopped unasked, which is a temporary failure.
func agrees(said, logged protocol.Outcome) bool {
	return said == logged || said == protocol.OutcomeStopped && logged == protocol.OutcomeTemporary
}
