package projection

import "slices"

// DecideSetQueue returns the event that gives a queue these settings. resume also lifts
// the pause that the service started with.
func (s *State) DecideSetQueue(now Time, actor Actor, name string, settings QueueSettings, resume bool) (*QueueSet, error) {
	if err := s.reach(now); err != nil {
		return nil, err
	}
	switch {
	case !actor.Admin:
		return nil, refuse(Forbidden, "only root and the service's user may change a queue")
	case s.queues[name] == nil && len(s.queues) >= maxQueues:
		return nil, refuse(Full, "there are %d queues, which is the most there can be", maxQueues)
	}
	settings.Grants = slices.Compact(slices.Sorted(slices.Values(settings.Grants)))
	return &QueueSet{Queue: name, Settings: settings, Release: resume && s.Paused, By: actor.Identity}, nil
}

// Share is the part of a queue that an actor may see.
type Share struct {
	Tally
	// OldestReady is the earliest ready time among the jobs that are next in line, or Never.
	OldestReady Time
}

// ShareOf returns the actor's part of a queue, and whether the actor may see the queue at all.
func (s *State) ShareOf(actor Actor, queue *Queue) (share Share, visible bool) {
	share.OldestReady = Never
	if actor.Admin {
		share.Tally = queue.Tally
	}
	visible = actor.Admin || queue.Granted(actor.Identity)
	if s.index == nil {
		return share, visible
	}
	for d := range s.index.desks[queue.Name] {
		if !actor.Sees(d.account.owner) {
			continue
		}
		if visible = true; !actor.Admin {
			share.Tally = d.tally
		}
		for _, l := range d.lanes {
			share.OldestReady = min(share.OldestReady, l.oldestReady())
		}
	}
	return share, visible
}

// oldestReady looks at a bounded number of groups, so that a million of them do not stall the service.
func (l *lane) oldestReady() Time {
	oldest, budget := Never, 256
	for _, n := range l.lines {
		if oldest, budget = min(oldest, n.ready.earliest()), budget-1; budget == 0 {
			break
		}
	}
	return oldest
}

// TotalOf counts the jobs that the actor may see.
func (s *State) TotalOf(actor Actor) Tally {
	if actor.Admin {
		return s.total
	}
	if a := s.index.accounts[actor.Identity]; a != nil {
		return a.tally
	}
	return Tally{}
}

// HeldGroups returns up to limit of the actor's unknown jobs that keep a place in a group, by rising id.
func (s *State) HeldGroups(actor Actor, limit int) []Job {
	var ids []uint64
	for id := range s.index.unknown {
		if job, _ := s.Job(id); job.Group != "" && actor.Sees(job.Owner) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	jobs := make([]Job, min(len(ids), limit))
	for i := range jobs {
		jobs[i], _ = s.Job(ids[i])
	}
	return jobs
}

// Backlogs calls visit with each owner and kind that has an accepted job.
func (s *State) Backlogs(visit func(owner, kind string)) {
	for owner, a := range s.index.accounts {
		for kind, r := range a.kinds {
			if len(r.backlogged) > 0 {
				visit(owner, kind)
			}
		}
	}
}
