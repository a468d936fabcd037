package oracle

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/stint/stint/service/protocol"
)

func lost(format string, args ...any) error { return violation(Lost, format, args...) }

// answer holds what a caller was told against the log.
func (o *Oracle) answer(call Call) error {
	if call.Reply == nil {
		if show, ok := call.Request.(*protocol.Show); ok && show.ID != 0 {
			return o.checkRefusal(call, show.ID, call.Err)
		}
		return nil
	}
	for i, answer := range call.answers() {
		if err := o.answerAbout(call, i, answer); err != nil {
			return err
		}
	}
	switch reply := call.Reply.(type) {
	case *protocol.Assigned:
		return o.checkAssignments(call, reply.Jobs)
	case *protocol.Job:
		return o.checkShown(call, *reply)
	case *protocol.Page:
		return o.checkPage(call, reply)
	case *protocol.Result:
		if request, ok := call.Request.(*protocol.GetResult); ok {
			if j := o.job(request.ID); j == nil || j.State != protocol.Succeeded || !bytes.Equal(j.Result, reply.Data) {
				return lost("job %d has no result %q", request.ID, reply.Data)
			}
		}
	case *protocol.Queue:
		if !o.queue(reply.Name).past.ever(call, func(q QueueLimits) bool {
			return (!q.Paused || reply.Paused) && q.Concurrency == reply.Concurrency && q.Rate == reply.Rate && cmp.Or(q.Capacity, reply.Capacity) == reply.Capacity
		}) {
			return lost("queue %q never had the settings %+v", reply.Name, *reply)
		}
	case *protocol.Schedule:
		return o.checkSchedule(call, reply.Name, func(s *Schedule) bool { return s != nil })
	}
	if change, ok := call.Request.(*protocol.ChangeSchedule); ok {
		return o.checkSchedule(call, change.Name, func(s *Schedule) bool {
			return s == nil && change.Action == protocol.ScheduleRemove ||
				s != nil && change.Action != protocol.ScheduleRemove && s.Paused == (change.Action == protocol.SchedulePause)
		})
	}
	return nil
}

// answerAbout judges the answer about the ith job of a request.
func (o *Oracle) answerAbout(call Call, i int, answer protocol.Answer) error {
	if answer.Err != nil {
		return o.checkRefusal(call, subject(call.Request, i), answer.Err)
	}
	j := o.job(answer.ID)
	told := Standing{answer.State, answer.Attempt, answer.CancelRequested}
	fits := func(s Standing) bool { return s == told }
	if _, isReport := call.Request.(*protocol.Work); isReport {
		call.After = 0 // a repeated report gets its first answer, which says nothing of a cancel
		fits = func(s Standing) bool { return s.State == told.State && s.Attempt == told.Attempt }
	}
	if j == nil || !j.past.ever(call, fits) {
		return lost("job %d was said to be %+v", answer.ID, told)
	}
	bornOut := true
	switch request := call.Request.(type) {
	case *protocol.Submit:
		bornOut = o.describes(&request.Jobs[i], j) && (answer.Duplicate || !j.created)
		j.created = j.created || !answer.Duplicate
	case *protocol.Work:
		a := j.attempt(request.Reports[i].Attempt)
		bornOut = a != nil && j.ID == request.Reports[i].ID && cmp.Or(a.holder, request.Instance) == request.Instance &&
			(agrees(request.Reports[i].Outcome, a.reported) || answer.Duplicate && a.reported != "")
	case *protocol.Cancel:
		bornOut = told.CancelRequested || told.State.Final()
	case *protocol.Retry:
		bornOut = j.RetryOf == request.IDs[i]
	case *protocol.Resolve:
		a := j.attempt(request.Attempt)
		bornOut = a != nil && slices.Contains(a.resolved, request.As)
	}
	if !bornOut {
		return lost("the answer %+v does not fit job %d", answer, j.ID)
	}
	return nil
}

// subject is the ith job that a request names by id, or 0.
func subject(request protocol.Request, i int) uint64 {
	switch request := request.(type) {
	case *protocol.Cancel:
		return request.IDs[i]
	case *protocol.Wait:
		return request.IDs[i]
	case *protocol.Work:
		return request.Reports[i].ID
	}
	return 0
}

func absent(s Standing) bool { return s == Standing{} }

// checkRefusal catches a service that denies what its log holds.
func (o *Oracle) checkRefusal(call Call, id uint64, refusal *protocol.Error) error {
	j := o.job(id)
	if refusal == nil || j == nil {
		return nil
	}
	if refusal.Code == protocol.NotFound && o.options.Complete && !j.past.ever(call, absent) {
		return lost("job %d was not found", id)
	}
	if work, ok := call.Request.(*protocol.Work); ok && refusal.Code == protocol.Stale {
		holds := !slices.ContainsFunc(work.Reports, func(r protocol.Report) bool { return r.ID == id && r.Attempt != j.Attempt })
		if a := j.attempt(j.Attempt); holds && a != nil && a.holder == work.Instance &&
			!j.past.ever(call, func(s Standing) bool { return s.State != protocol.Running || s.Attempt != j.Attempt }) {
			return lost("the worker of job %d was refused as stale while its attempt ran", id)
		}
	}
	return nil
}

func (o *Oracle) checkAssignments(call Call, assignments []protocol.Assignment) error {
	work, _ := call.Request.(*protocol.Work)
	for _, given := range assignments {
		j := o.job(given.ID)
		a := j.attempt(given.Attempt)
		switch {
		case a == nil || !j.past.ever(call, func(s Standing) bool { return s.Attempt == given.Attempt }):
			return lost("a worker was handed attempt %d of job %d", given.Attempt, given.ID)
		case given.Key != j.Key || !bytes.Equal(given.Payload, j.Payload):
			return lost("job %d was handed out with another key or payload", j.ID)
		case cmp.Or(a.holder, work.Instance) != work.Instance:
			return violation(RanTwice, "attempt %d of job %d was handed to two workers", given.Attempt, j.ID)
		}
		a.holder = work.Instance
	}
	return nil
}

func (o *Oracle) checkShown(call Call, shown protocol.Job) error {
	j, told := o.job(shown.ID), Standing{shown.State, shown.Attempt, shown.CancelRequested}
	if j == nil || !j.past.ever(call, func(s Standing) bool { return s == told }) ||
		shown.Key != j.Key || shown.Queue != j.Queue || shown.Kind != j.Kind || shown.RetryOf != j.RetryOf {
		return lost("job %d was shown as %+v", shown.ID, shown)
	}
	if shown.Progress == nil || j.Attempt > 0 && j.attempt(j.Attempt).onRunner {
		return nil
	}
	said := slices.Contains(o.asked.progress[attemptID{j.ID, shown.Attempt}], shown.Progress.Text)
	return o.wasAsked(said, "attempt %d of job %d never gave the progress %q", shown.Attempt, j.ID, shown.Progress.Text)
}

func (o *Oracle) checkPage(call Call, page *protocol.Page) error {
	listed := map[uint64]bool{}
	for _, shown := range page.Jobs {
		if err := o.checkShown(call, shown); err != nil {
			return err
		}
		listed[shown.ID] = true
	}
	list, _ := call.Request.(*protocol.List)
	f := list.Filter
	filtered := len(f.States) > 0 || f.Queue+f.Label+f.Kind+f.Owner+f.Group != "" || !f.Since.IsZero()
	if filtered || list.IDsOnly || list.From+list.Through+page.Next != 0 || !o.options.Complete {
		return nil
	}
	for _, j := range o.jobs {
		if !listed[j.ID] && !j.past.ever(call, absent) {
			return lost("job %d is missing from a list of all jobs", j.ID)
		}
	}
	return nil
}

func (o *Oracle) checkSchedule(call Call, name string, fits func(*Schedule) bool) error {
	known := false
	for key, s := range o.schedules {
		if known = known || key[1] == name; key[1] == name && s.past.ever(call, fits) {
			return nil
		}
	}
	if !known && fits(nil) {
		return nil
	}
	return lost("schedule %q was never as the answer says", name)
}
