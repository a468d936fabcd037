package oracle

import (
	"slices"

	"github.com/stint/stint/service/protocol"
)

func illegal(format string, args ...any) error { return violation(Illegal, format, args...) }

func (o *Oracle) apply(e Event) error {
	if e.Seq != o.seq+1 || e.Time < o.time {
		return illegal("it is at time %d and follows event %d, at time %d", e.Time, o.seq, o.time)
	}
	if err := o.commitIsWhole(e); err != nil {
		return err
	}
	o.seq, o.time = e.Seq, e.Time
	switch e.Type {
	case "service_started", "service_stopped", "clock_stepped", "environment_stored", "workers_changed":
		return nil
	case "queue_set":
		o.queue(e.Name).set(e)
		return nil
	case "schedule_added", "schedule_changed", "schedule_ticked":
		return o.applyToSchedule(e)
	case "submitted":
		return o.submit(e)
	}
	j := o.retained[e.Job]
	if j == nil {
		return illegal("there is no job %d", e.Job)
	}
	o.count(j, -1)
	err := o.applyToJob(j, e)
	o.count(j, 1)
	if j.forgotten {
		j.past.set(e.Seq, Standing{})
	} else if last := j.past[len(j.past)-1].value; last != j.Standing {
		j.past.set(e.Seq, j.Standing)
		j.ended = e.Time
	}
	return err
}

func (o *Oracle) applyToJob(j *job, e Event) error {
	waiting := j.State == protocol.Accepted
	switch {
	case e.Type == "report_refused":
	case e.Type == "forgotten":
		return o.forget(j)
	case j.State.Final():
		return illegal("job %d is %s, which is final", j.ID, j.State)
	case e.Type == "started" && waiting:
		return o.start(j, e)
	case e.Type == "ended" && e.Attempt == j.Attempt && !waiting:
		return o.end(j, e)
	case e.Type == "resumed" && e.Attempt == j.Attempt && j.resumable:
		if a := j.attempt(j.Attempt); a.uncounted {
			j.tries, a.uncounted = j.tries+1, false
		}
		j.State, j.resumable = protocol.Running, false
	case e.Type == "cancel_requested":
		if j.CancelRequested = true; waiting {
			j.State = protocol.Canceled
		}
		return o.wasAsked(o.asked.cancels[j.ID] || o.asked.cancelAll, "nobody canceled job %d", j.ID)
	case e.Type == "deadline_passed" && waiting && j.late(e.Time):
		j.State = protocol.Expired
	case e.Type == "orphaned" && waiting && slices.Contains(j.After, e.Parent) && o.job(e.Parent).spoils():
		j.State, j.orphaned = protocol.Canceled, true
	default:
		return illegal("job %d is %s at attempt %d", j.ID, j.State, j.Attempt)
	}
	return nil
}

func (j *job) late(t Instant) bool { return j.Deadline != 0 && t >= j.Deadline }
func (j *job) spoils() bool        { return j.State.Final() && j.State != protocol.Succeeded }

func (o *Oracle) submit(e Event) error {
	j := &job{Job: Job{ID: e.Job, Terms: *e.Terms, Standing: Standing{State: protocol.Accepted}}, ready: max(e.Time, e.Ready)}
	key, q := [2]string{j.Owner, j.Key}, o.queue(j.Queue)
	switch {
	case j.ID != uint64(len(o.jobs))+1:
		return illegal("job %d follows job %d", j.ID, len(o.jobs))
	case o.keys[key] != nil:
		return illegal("key %q belongs to job %d, and has made job %d too", j.Key, o.keys[key].ID, j.ID)
	case q.Capacity > 0 && q.unfinished >= q.Capacity:
		return illegal("queue %q is at its capacity of %d", j.Queue, q.Capacity)
	}
	for _, id := range j.After {
		parent := o.retained[id]
		if parent == nil || parent.Owner != j.Owner {
			return illegal("job %d cannot run after job %d", j.ID, id)
		}
		parent.children = append(parent.children, j)
	}
	if err := o.checkOrigin(j); err != nil {
		return err
	}
	j.past.set(e.Seq, j.Standing)
	o.jobs, o.retained[j.ID], o.keys[key] = append(o.jobs, j), j, j
	o.count(j, 1)
	return nil
}

// checkOrigin finds who asked for a new job, and gives it its payload if it shares one.
func (o *Oracle) checkOrigin(j *job) error {
	switch original, s := o.retained[j.RetryOf], o.schedules[[2]string{j.Owner, j.Schedule}]; {
	case j.RetryOf == 0 && j.Schedule == "":
		return o.wasAsked(o.takeSubmit(j), "nobody submitted job %d, with key %q, as it stands", j.ID, j.Key)
	case j.RetryOf == 0 && s != nil:
		j.Payload, o.untickedJob = s.payload, j.ID
		return nil
	case original == nil || !original.State.Final() || original.RetriedAs != 0:
		return illegal("job %d comes from no schedule, and from no job that can be retried", j.ID)
	default:
		if parents, spoiled := o.rewired(original); spoiled || !slices.Equal(parents, j.After) {
			return illegal("the retry of job %d runs after %v, and its parents are now %v", original.ID, j.After, parents)
		}
		follows := original.orphaned && len(o.retried) > 0
		j.Payload, original.RetriedAs, o.retried = original.Payload, j.ID, append(o.retried, original)
		return o.wasAsked(follows || o.asked.retries[original.ID], "nobody retried job %d", original.ID)
	}
}

// rewired returns the parents that a retry of j must have, and whether one has failed for good.
func (o *Oracle) rewired(j *job) (parents []uint64, spoiled bool) {
	for _, id := range j.After {
		parent := o.job(id)
		for !parent.forgotten && parent.spoils() && parent.RetriedAs != 0 {
			parent = o.job(parent.RetriedAs)
		}
		if !parent.forgotten {
			parents, spoiled = append(parents, parent.ID), spoiled || parent.spoils()
		}
	}
	slices.Sort(parents)
	return slices.Compact(parents), spoiled
}

// commitIsWhole checks the events that only make sense together, unless next is one of them.
func (o *Oracle) commitIsWhole(next Event) error {
	if o.untickedJob != 0 && next.Type != "schedule_ticked" {
		return illegal("a schedule made job %d without a tick", o.untickedJob)
	}
	if next.Type == "submitted" && next.Terms.RetryOf != 0 {
		return nil
	}
	for _, parent := range o.retried {
		for _, child := range parent.children {
			if _, spoiled := o.rewired(child); parent.spoils() && child.orphaned && !child.forgotten && child.RetriedAs == 0 && !spoiled {
				return illegal("the retry of job %d left job %d canceled", parent.ID, child.ID)
			}
		}
	}
	o.retried = nil
	return nil
}

func (o *Oracle) start(j *job, e Event) error {
	switch {
	case e.Attempt != j.Attempt+1 || j.tries >= j.Attempts:
		return illegal("job %d starts attempt %d after attempt %d, with %d of %d tries used", j.ID, e.Attempt, j.Attempt, j.tries, j.Attempts)
	case e.Time < j.ready || j.late(e.Time):
		return illegal("job %d starts at %d, is ready at %d and has the deadline %d", j.ID, e.Time, j.ready, j.Deadline)
	case !o.parentsSucceeded(j):
		return illegal("job %d starts before all of %v have succeeded", j.ID, j.After)
	}
	if err := o.checkLimits(j); err != nil {
		return err
	}
	j.State, j.Attempt, j.resumable = protocol.Running, e.Attempt, false
	j.attempts = append(j.attempts, &attempt{instance: e.Instance, onRunner: e.OnRunner})
	j.tries++
	return nil
}

func (o *Oracle) parentsSucceeded(j *job) bool {
	return !slices.ContainsFunc(j.After, func(id uint64) bool { return o.job(id).State != protocol.Succeeded })
}

func (o *Oracle) end(j *job, e Event) error {
	a := j.attempt(e.Attempt)
	_, resolved := resolutions[e.Outcome]
	switch {
	case resolved != (j.State == protocol.Unknown):
		return illegal("job %d is %s, and cannot end as %s", j.ID, j.State, e.Outcome)
	case resolved:
		a.resolved, a.uncounted = append(a.resolved, resolutions[e.Outcome]), e.Outcome == protocol.OutcomeResolvedNotApplied
	case e.Instance == a.instance:
		a.reported = e.Outcome
	case e.Instance != 0 || e.Outcome != protocol.OutcomeLost && e.Outcome != protocol.OutcomeReleased:
		return illegal("attempt %d of job %d ends as %s on the word of another than its worker", e.Attempt, j.ID, e.Outcome)
	}
	counts := e.Outcome != protocol.OutcomeReleased && e.Outcome != protocol.OutcomeResolvedNotApplied
	if !counts {
		j.tries--
	}
	if counts && j.FixedDelay > 0 && e.Ready != 0 && e.Ready != e.Time+j.FixedDelay {
		return illegal("job %d is retried after %s, not %s", j.ID, e.Ready-e.Time, j.FixedDelay)
	}
	if want := j.stateAfter(e.Outcome, max(e.Time, e.Ready)); e.State != want {
		return illegal("job %d must be %s after %s, not %s", j.ID, want, e.Outcome, e.State)
	}
	j.State, j.ready = e.State, e.Ready
	j.resumable = j.resumable && resolved || e.Outcome == protocol.OutcomeLost && e.Instance == 0
	if j.State == protocol.Succeeded {
		j.Result = e.Result
	}
	return o.wasAsked(o.asked.ending(a, e), "nobody said that attempt %d of job %d ended as %s", e.Attempt, j.ID, e.Outcome)
}

// stateAfter is the table of endings: the first row that fits decides.
func (j *job) stateAfter(outcome protocol.Outcome, nextStart Instant) protocol.State {
	is := func(outcomes ...protocol.Outcome) bool { return slices.Contains(outcomes, outcome) }
	switch {
	case is(protocol.OutcomeLost) && !j.Idempotent:
		return protocol.Unknown
	case is(protocol.OutcomeSucceeded, protocol.OutcomeResolvedSucceeded):
		return protocol.Succeeded
	case is(protocol.OutcomeStopped) && j.CancelRequested:
		return protocol.Canceled
	case is(protocol.OutcomeStopped) && j.Deadline != 0:
		return protocol.Expired
	case is(protocol.OutcomePermanent, protocol.OutcomeResolvedFailed),
		is(protocol.OutcomeTemporary, protocol.OutcomeLost) && j.tries >= j.Attempts:
		return protocol.Failed
	case j.CancelRequested:
		return protocol.Canceled
	case j.late(nextStart):
		return protocol.Expired
	}
	return protocol.Accepted
}

func (o *Oracle) forget(j *job) error {
	switch {
	case !j.State.Final():
		return illegal("job %d is %s, and is forgotten", j.ID, j.State)
	case !j.LibraryKey && o.time < j.ended+o.options.KeepKeys:
		return illegal("key %q is forgotten %s after its job ended", j.Key, o.time-j.ended)
	}
	j.forgotten = true
	delete(o.retained, j.ID)
	delete(o.keys, [2]string{j.Owner, j.Key})
	return nil
}
