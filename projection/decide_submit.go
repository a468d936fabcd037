package projection

import (
	"cmp"
	"slices"
	"time"
)

// Bounds on names, which cost far more memory than jobs do.
const (
	maxQueues       = 20_000
	maxQueuesOfUser = 2_000
	maxKindsOfQueue = 2_000
)

// Submission is a request for one job, checked for form already.
type Submission struct {
	// Submitted is the event to be. DecideSubmit fills in its id, its times, its parents and the
	// queue's defaults, so the Submission must not be changed or reused once that succeeds.
	Submitted
	Admin bool
	// Delay and Within count from acceptance, and combine with Ready and Deadline: the stricter holds.
	Delay, Within time.Duration
	AfterKeys     []string
}

// Duplicate returns the job that an equal request made earlier, or 0 if the key is free.
func (s *State) Duplicate(request *Submission) (uint64, error) {
	id := s.index.keys.find(&s.jobs, request.KeyHash, s.LastID)
	if id != 0 && s.jobs.core(id).Print != request.Print {
		what := "payload"
		if request.Class.Kind == KindCommand {
			what = "command, directory, --env, stdin"
		}
		return 0, refuse(Conflict, "key %q belongs to job %d, which has another %s, queue, kind or policy", request.Key, id, what)
	}
	return id, nil
}

// DecideSubmit returns the event that accepts the job, or else the id of the job that it duplicates.
func (s *State) DecideSubmit(now Time, request *Submission) (event *Submitted, duplicate uint64, err error) {
	if err := s.reach(now); err != nil {
		return nil, 0, err
	}
	if duplicate, err = s.Duplicate(request); duplicate != 0 || err != nil {
		return nil, duplicate, err
	}
	parents, err := s.findParents(request)
	if err != nil {
		return nil, 0, err
	}
	event = &request.Submitted
	if err := s.checkRoom(now, &event.Class, request.Admin, demand{1, int64(len(event.Payload))}); err != nil {
		return nil, 0, err
	}
	event.ID, event.After = s.LastID+1, parents
	s.fillDefaults(&event.Class)
	if request.Delay > 0 {
		event.Ready = max(event.Ready, now.Add(request.Delay))
	}
	if request.Within > 0 {
		event.Deadline = min(cmp.Or(event.Deadline, Never), now.Add(request.Within))
	}
	return event, 0, nil
}

func (s *State) findParents(request *Submission) ([]uint64, error) {
	if len(request.After)+len(request.AfterKeys) == 0 {
		return nil, nil
	}
	owner := request.Class.Owner
	for _, id := range request.After {
		if _, err := s.Visible(Actor{Identity: owner}, id); err != nil {
			return nil, refuse(NotFound, "no job %d to run after", id)
		}
	}
	parents := slices.Clone(request.After)
	for _, key := range request.AfterKeys {
		parent, ok := s.FindKey(owner, key)
		if !ok {
			return nil, refuse(NotFound, "no job with key %q to run after", key)
		}
		parents = append(parents, parent.ID)
	}
	slices.Sort(parents)
	return slices.Compact(parents), nil
}

func (s *State) fillDefaults(class *Class) {
	if queue := s.queues[class.Queue]; queue != nil {
		class.Attempts, class.Timeout = cmp.Or(class.Attempts, queue.Attempts), cmp.Or(class.Timeout, queue.Timeout)
		if class.RetryDelay == 0 && class.RetryMax == 0 {
			class.RetryDelay, class.RetryMax = queue.RetryDelay, queue.RetryMax
		}
	}
	if class.Attempts == 0 {
		if class.Attempts = 1; class.Idempotent {
			class.Attempts = 3
		}
	}
	if class.Group != "" {
		class.GroupLimit = max(class.GroupLimit, 1)
	}
}

// demand is so many more unfinished jobs, with so many bytes of payload.
type demand struct {
	jobs  int
	bytes int64
}

// Capacity returns the bounds on a queue's unfinished jobs.
func (l Limits) Capacity(queue *Queue) (jobs int, bytes int64) {
	return cmp.Or(queue.Capacity, l.QueueJobs), cmp.Or(queue.CapacityBytes, l.QueueBytes)
}

func (s *State) checkRoom(now Time, class *Class, admin bool, more demand) error {
	queue := s.queues[class.Queue]
	if queue == nil {
		if len(s.queues) >= maxQueues {
			return refuse(Full, "there are %d queues, which is the most there can be", maxQueues)
		}
		queue = new(Queue)
	}
	switch jobs, bytes := s.index.limits.Capacity(queue); {
	case more.jobs == 1 && more.bytes > bytes:
		return refuse(TooLarge, "the payload is %d bytes, and queue %q holds %d in all", more.bytes, class.Queue, bytes)
	case queue.Tally.Unfinished()+more.jobs > jobs:
		return refuse(Full, "queue %q has no room: it may hold %d unfinished jobs (queue set --capacity)", class.Queue, jobs)
	case queue.Tally.Bytes+more.bytes > bytes:
		return refuse(Full, "queue %q has no room: its unfinished jobs may hold %d bytes (queue set --capacity-bytes)", class.Queue, bytes)
	}
	a := s.index.accounts[class.Owner]
	if !admin {
		if err := s.index.checkUser(cmp.Or(a, new(account)), class, more); err != nil {
			return err
		}
	}
	return s.index.checkKept(now, a)
}

func (x *index) checkUser(a *account, class *Class, more demand) error {
	switch d := a.desks[class.Queue]; {
	case a.tally.Unfinished()+more.jobs > x.limits.UserJobs:
		return refuse(Full, "a user may have %d unfinished jobs (--user-jobs)", x.limits.UserJobs)
	case a.tally.Bytes+more.bytes > x.limits.UserBytes:
		return refuse(Full, "a user's unfinished jobs may hold %d bytes (--user-bytes)", x.limits.UserBytes)
	case d == nil && len(a.desks) >= maxQueuesOfUser:
		return refuse(Full, "a user may have jobs in %d queues", maxQueuesOfUser)
	case d != nil && d.lanes[class.Kind] == nil && len(d.lanes) >= maxKindsOfQueue:
		return refuse(Full, "a user may have jobs of %d kinds in one queue", maxKindsOfQueue)
	}
	return nil
}
