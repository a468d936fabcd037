package projection

import (
	"cmp"
	"time"
)

// The backoff of a job that sets no retry delay.
const (
	defaultRetryDelay = time.Second
	defaultRetryMax   = 5 * time.Minute
)

// deadlineSlack is how early a worker, whose clock is its own, may stop for a deadline.
const deadlineSlack = time.Second

// Hold names an attempt, and the worker that says it holds it.
type Hold struct {
	ID      uint64
	Attempt uint32
	Worker  *Worker
}

// DecideHold checks a worker's word that it holds an attempt. It returns Resumed if
// the attempt was lost and can go on, and nil if it is running.
func (s *State) DecideHold(now Time, hold Hold) (*Resumed, error) {
	var job Job
	return s.decideHold(now, hold, &job)
}

func (s *State) decideHold(now Time, hold Hold, job *Job) (*Resumed, error) {
	if err := s.reach(now); err != nil {
		return nil, err
	}
	worker := hold.Worker
	if !s.jobs.load(hold.ID, job) {
		return nil, NoSuchJob(hold.ID)
	}
	// A grant that is revoked stops new claims, and leaves the attempts in hand to end properly.
	held := job.Instance == worker.Instance
	switch {
	case !held && job.Owner != worker.Identity && !worker.MayTake(job.Owner, s.queues[job.Queue], job.Kind):
		return nil, NoSuchJob(hold.ID)
	case held && job.Attempt == hold.Attempt && job.Phase == Running:
		return nil, nil
	case held && job.Attempt == hold.Attempt && job.Flags.Has(FlagResumable):
		return &Resumed{Link: job.link(), Attempt: job.Attempt}, nil
	}
	return nil, refuse(Stale, "this worker does not hold attempt %d of job %d, which is %s at attempt %d", hold.Attempt, job.ID, job.Phase, job.Attempt)
}

// DecideReport completes report, which has the worker's side filled in, and returns it.
// If the attempt was lost it returns Resumed instead: apply that and ask again.
// jitter is a random number in [0, 1).
func (s *State) DecideReport(now Time, hold Hold, report *Ended, jitter float64) (Body, error) {
	var job Job
	resumed, err := s.decideHold(now, hold, &job)
	switch {
	case err != nil:
		return nil, err
	case resumed != nil:
		return resumed, nil
	case report.Ending == 0 || report.Ending.Resolved():
		return nil, refuse(Invalid, "a worker cannot report the outcome %q", report.Ending)
	}
	if report.Ending == EndStopped && !job.Flags.Has(FlagCancel) && !job.pastDeadline(now.Add(deadlineSlack)) {
		report.Ending, report.Reason = EndTemporary, cmp.Or(report.Reason, "the worker stopped without being asked to")
	}
	report.Reporter = hold.Worker.Instance
	return job.end(now, report, jitter), nil
}

// DecideLoss returns the event that ends a running attempt whose worker is lost.
func (s *State) DecideLoss(now Time, id uint64, cause string, jitter float64) (*Ended, error) {
	if err := s.reach(now); err != nil {
		return nil, err
	}
	job, _ := s.Job(id)
	if job.Phase != Running {
		return nil, refuse(WrongState, "job %d is not running", id)
	}
	return job.end(now, &Ended{Ending: EndLost, Reason: cause}, jitter), nil
}

// DecideResolve returns the event that settles an unknown job, or nil if this very resolve already did.
func (s *State) DecideResolve(now Time, actor Actor, id uint64, attempt uint32, as Ending, note string) (*Ended, error) {
	if err := s.reach(now); err != nil {
		return nil, err
	}
	job, err := s.Visible(actor, id)
	switch {
	case err != nil:
		return nil, err
	case !as.Resolved() || as >= endingCount:
		return nil, refuse(Invalid, "a job is resolved as not-applied, succeeded or failed")
	case job.Attempt == attempt && job.Ending == as:
		return nil, nil
	case job.Attempt != attempt && (attempt != 0 || job.Phase == Unknown):
		return nil, refuse(Stale, "the resolve is for attempt %d, but job %d is %s at attempt %d", attempt, id, job.Phase, job.Attempt)
	case job.Phase != Unknown:
		return nil, refuse(WrongState, "job %d is %s, and only an unknown job can be resolved", id, job.Phase)
	}
	return job.end(now, &Ended{Ending: as, Reason: note, By: actor.Identity}, 0), nil
}

// DecideRefusedReport returns the record of a stale report, or nil once a job has its share of them.
func (s *State) DecideRefusedReport(hold Hold, ending Ending) *ReportRefused {
	job, ok := s.Job(hold.ID)
	if !ok || job.Refused >= MaxRefusedReports {
		return nil
	}
	return &ReportRefused{Link: job.link(), Attempt: hold.Attempt, Ending: ending, Instance: hold.Worker.Instance, Worker: hold.Worker.Name}
}

// end fills in what becomes of the job.
func (j *Job) end(now Time, e *Ended, jitter float64) *Ended {
	e.Link, e.Attempt = j.link(), j.Attempt
	if j.Phase == Running {
		e.Ran = now.Sub(j.At)
	}
	switch e.Ending {
	case EndTemporary, EndLost:
		e.Ready = now.Add(j.retryDelay(jitter))
	case EndReleased, EndResolvedNotApplied:
		e.Ready = j.Created // it was not tried, so it does not go to the back
	}
	e.Phase = j.phaseAfter(e.Ending, max(now, e.Ready))
	if e.Phase != Accepted && e.Phase != Expired {
		e.Ready = 0
	}
	if e.Phase != Succeeded {
		e.Result = nil
	}
	return e
}

// retryDelay is fixed, or else a capped doubling of which the upper half is random.
func (j *Job) retryDelay(jitter float64) time.Duration {
	if j.RetryDelay != 0 && j.RetryMax == 0 {
		return j.RetryDelay
	}
	delay, most := cmp.Or(j.RetryDelay, defaultRetryDelay), cmp.Or(j.RetryMax, defaultRetryMax)
	for try := uint16(1); try < j.Tries && delay < most; try++ {
		delay *= 2
	}
	delay = min(delay, most)
	return delay - time.Duration(jitter*float64(delay/2))
}

// DecideCancel returns the event that records a cancel, or nil if there is nothing to change.
func (s *State) DecideCancel(now Time, actor Actor, id uint64) (*CancelRequested, error) {
	if err := s.reach(now); err != nil {
		return nil, err
	}
	job, err := s.Visible(actor, id)
	if err != nil || job.Phase.Final() || job.Flags.Has(FlagCancel) {
		return nil, err
	}
	return &CancelRequested{Link: job.link(), By: actor.Identity, Phase: job.phaseAfterCancel()}, nil
}
