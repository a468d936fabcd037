package query

import (
	"bytes"
	"slices"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// maxHistory bounds the attempts that Show lists.
const maxHistory = 100

// Job describes a job as a listing does.
func (v *View) Job(job *projection.Job) (protocol.Job, error) {
	content, err := ReadContent(v.admissions, job)
	if err != nil {
		return protocol.Job{}, err
	}
	shown := protocol.Job{
		ID: job.ID, Key: content.Key, Owner: job.Owner, Queue: job.Queue, Kind: job.Kind, State: State(job.Phase),
		Attempt: job.Attempt, CancelRequested: job.Flags.Has(projection.FlagCancel), Label: content.Label,
		Priority: int(job.Priority), Attempts: int(job.Attempts), Idempotent: job.Idempotent,
		Submitted: v.state.Wall(job.Created), Timeout: protocol.Duration(job.Timeout), PayloadSize: int(job.Size),
		RetryOf: job.RetryOf, RetriedAs: job.RetriedAs, Group: job.Group, GroupLimit: int(job.GroupLimit),
		Schedule: content.Schedule, MaxMemory: job.MaxMemory,
	}
	if job.Flags.Has(projection.FlagHasParents) {
		shown.After = v.state.Parents(job.ID)
	}
	if job.Kind == protocol.KindCommand {
		command, _ := protocol.ParseCommand(content.Payload) // it was checked before it was accepted
		shown.Argv, shown.Dir = command.Argv, command.Dir
	}
	if job.Deadline != 0 {
		shown.Deadline = v.state.Wall(job.Deadline)
	}
	switch at := v.state.Wall(job.At); {
	case job.Phase == projection.Accepted:
		shown.Ready = at
	case job.Phase == projection.Running:
		shown.Started = at
	case job.Phase.Final():
		shown.Finished = at
	}

	var outcome projection.Event
	if job.Outcome != 0 && job.Phase != projection.Running {
		if outcome, err = v.outcomes.Event(job.Outcome); err != nil {
			return shown, err
		}
	}
	if ended, ok := outcome.Body.(*projection.Ended); ok {
		if shown.ResultSize = len(ended.Result); job.Phase != projection.Accepted {
			shown.ExitCode = ended.ExitCode
		}
		if !ended.Ending.Resolved() {
			shown.Started = v.state.Wall(outcome.Time.Add(-ended.Ran))
		}
	}
	shown.Reason = v.reason(job, outcome.Body)
	return shown, nil
}

// Show describes one job, with its attempts.
func (v *View) Show(request *protocol.Show) (*protocol.Job, error) {
	id, err := Find(v.state, v.actor, request)
	if err != nil {
		return nil, err
	}
	job, _ := v.state.Job(id)
	shown, err := v.Job(&job)
	if err == nil {
		shown.History, err = v.history(&job)
	}
	if err == nil && request.Env && job.Kind == protocol.KindCommand {
		shown.Env, err = v.environment(&job)
	}
	return &shown, err
}

// Find returns the id of the job that a Show names, if the actor may see it.
func Find(state *projection.State, actor projection.Actor, request *protocol.Show) (uint64, error) {
	if request.ID != 0 || request.Key == "" {
		job, err := state.Visible(actor, request.ID)
		return job.ID, err
	}
	job, ok := state.FindKey(actor.Identity, request.Key)
	if !ok {
		return 0, protocol.Errorf(protocol.NotFound, "no job with key %q", request.Key)
	}
	return job.ID, nil
}

func (v *View) history(job *projection.Job) ([]protocol.Attempt, error) {
	var attempts []protocol.Attempt // newest first
	entry := func(number uint32) (attempt *protocol.Attempt, isNew bool) {
		if isNew = len(attempts) == 0 || attempts[len(attempts)-1].Number != number; isNew {
			attempts = append(attempts, protocol.Attempt{Number: number})
		}
		return &attempts[len(attempts)-1], isNew
	}
	err := WalkBack(v.outcomes, job, func(event projection.Event) bool {
		switch body := event.Body.(type) {
		case *projection.Resumed:
			entry(body.Attempt) // the loss before it no longer stands
		case *projection.Ended:
			if attempt, isNew := entry(body.Attempt); isNew {
				attempt.Ended, attempt.Outcome = v.state.Wall(event.Time), protocol.Outcome(body.Ending.String())
				attempt.Reason, attempt.ExitCode = body.Reason, body.ExitCode
			}
		case *projection.Started:
			attempt, _ := entry(body.Attempt)
			attempt.Started, attempt.Worker, attempt.Instance = v.state.Wall(event.Time), body.Worker, Instance(body.Instance)
			return body.Attempt > 1 && len(attempts) < maxHistory
		}
		return job.Attempt > 0
	})
	slices.Reverse(attempts)
	return attempts, err
}

func (v *View) environment(job *projection.Job) ([]string, error) {
	content, err := ReadContent(v.admissions, job)
	if err != nil {
		return nil, err
	}
	command, _ := protocol.ParseCommand(content.Payload) // it was checked before it was accepted
	if job.Env == 0 {
		return command.Env, nil
	}
	stored, err := Body[*projection.EnvironmentStored](v.admissions, job.Env)
	if err != nil {
		return nil, err
	}
	return slices.Concat(stored.Vars, command.Env), nil
}

// Result returns a succeeded job's result.
func (v *View) Result(request *protocol.GetResult) (*protocol.Result, error) {
	job, err := v.state.Visible(v.actor, request.ID)
	if err != nil && v.worksOnChild(request) {
		job, err = v.state.Visible(projection.Actor{Admin: true}, request.ID)
	}
	if err != nil {
		return nil, err
	}
	if job.Phase != projection.Succeeded {
		return nil, protocol.Errorf(protocol.WrongState, "job %d is %s, and only a succeeded job has a result", job.ID, job.Phase)
	}
	if outcome, _ := v.outcomes.Event(job.Outcome); outcome.Body != nil && outcome.Body.Type() == projection.TypeRepaired {
		return nil, protocol.Errorf(protocol.Damaged, "job %d succeeded, but its result was in a damaged part of the log", job.ID)
	}
	ended, err := Body[*projection.Ended](v.outcomes, job.Outcome)
	if err != nil {
		return nil, err
	}
	return &protocol.Result{Data: bytes.Clone(ended.Result)}, nil
}

// worksOnChild reports whether a grant gives the actor a running job that waited for the one asked about.
func (v *View) worksOnChild(request *protocol.GetResult) bool {
	child, _ := v.state.Job(request.Child)
	if _, isParent := slices.BinarySearch(v.state.Parents(request.Child), request.ID); !isParent || child.Phase != projection.Running {
		return false
	}
	queue, _ := v.state.Queue(child.Queue)
	return (&projection.Taker{Identity: v.actor.Identity}).MayTake(child.Owner, &queue, child.Kind)
}
