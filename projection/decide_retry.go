package projection

import (
	"maps"
	"slices"
	"strconv"
)

// ServiceKeyPrefix begins the keys of jobs that the service makes. Users' keys may not.
const ServiceKeyPrefix = "stint:"

// maxRetryWork bounds the jobs and dependencies that one retry recreates, so that they fit one commit.
const maxRetryWork = 1_000_000

// DecideRetry returns the events that make a final job's successor, and after it the
// descendants that were canceled for its sake. They belong in one commit. If the job
// has a successor already, it returns only that one's id.
func (s *State) DecideRetry(now Time, actor Actor, id uint64) (events []*Submitted, successor uint64, err error) {
	if err := s.reach(now); err != nil {
		return nil, 0, err
	}
	job, err := s.Visible(actor, id)
	switch {
	case err != nil:
		return nil, 0, err
	case job.RetriedAs != 0:
		return nil, job.RetriedAs, nil
	case !job.Phase.Final():
		return nil, 0, refuse(WrongState, "job %d is %s, and only a finished job can be retried", id, job.Phase)
	}
	plan := retryPlan{state: s, now: now, renewed: map[uint64]uint64{}, demands: map[string]demand{}}
	if spoiled := plan.add(&job); spoiled != 0 {
		parent, _ := s.Job(spoiled)
		return nil, 0, refuse(WrongState, "job %d runs after job %d, which is %s; retry that one, and this one follows", id, spoiled, parent.Phase)
	}
	for _, orphan := range s.orphansOf(&job) {
		descendant, _ := s.Job(orphan)
		plan.add(&descendant) // one that has another failed parent waits for that one's retry
	}
	if plan.work > maxRetryWork {
		return nil, 0, refuse(TooLarge, "retrying job %d would recreate more than %d jobs and dependencies", id, maxRetryWork)
	}
	for _, queue := range slices.Sorted(maps.Keys(plan.demands)) {
		class := Class{Owner: job.Owner, Queue: queue, Kind: job.Kind}
		if err := s.checkRoom(now, &class, actor.Admin, plan.demands[queue]); err != nil {
			return nil, 0, err
		}
	}
	return plan.events, plan.events[0].ID, nil
}

// orphansOf returns, by rising id, the jobs that were canceled because this
// one, or an earlier try of it, did not succeed, and that have no successor.
func (s *State) orphansOf(job *Job) []uint64 {
	if job.Phase == Succeeded { // to run it again is no reason to run what an earlier failure canceled
		return nil
	}
	var orphans []uint64
	seen := map[uint64]bool{job.ID: true}
	for todo := []uint64{job.ID}; len(todo) > 0; todo = todo[1:] {
		parent, _ := s.Job(todo[0])
		if earlier := parent.RetryOf; earlier != 0 && !seen[earlier] {
			seen[earlier], todo = true, append(todo, earlier)
		}
		for _, id := range s.index.children[parent.ID] {
			if child, _ := s.Job(id); !seen[id] && child.Flags.Has(FlagOrphaned) && child.RetriedAs == 0 {
				seen[id], todo, orphans = true, append(todo, id), append(orphans, id)
			}
		}
	}
	slices.Sort(orphans)
	return orphans
}

type retryPlan struct {
	state   *State
	now     Time
	events  []*Submitted
	renewed map[uint64]uint64 // the new id of each job in events
	demands map[string]demand // by queue
	work    int
}

// add plans the job's successor, unless a parent has failed for good: then it returns that parent.
func (p *retryPlan) add(job *Job) (spoiled uint64) {
	var parents []uint64
	for _, id := range p.state.Parents(job.ID) {
		parent, kept := p.state.Job(id)
		for parent.Phase.spoils() && parent.RetriedAs != 0 {
			parent, kept = p.state.Job(parent.RetriedAs)
		}
		switch renewed := p.renewed[parent.ID]; {
		case !kept: // only the parents of a job that succeeded can have been forgotten
		case renewed != 0:
			parents = append(parents, renewed)
		case parent.Phase.spoils():
			return parent.ID
		default:
			parents = append(parents, parent.ID)
		}
	}
	slices.Sort(parents)
	event := madeJob(p.state.LastID+uint64(len(p.events))+1, job.Class, "retry:"+strconv.FormatUint(job.ID, 10))
	event.After, event.Env, event.EnvSize = slices.Compact(parents), job.Env, job.EnvSize
	event.Origin = Origin{Body: job.BodySeq(), Size: job.Size, LabelHash: job.LabelHash, RetryOf: job.ID}
	if job.Deadline > job.Created { // the same time to start in, counted from now
		event.Deadline = p.now.Add(job.Deadline.Sub(job.Created))
	}
	p.events, p.renewed[job.ID] = append(p.events, event), event.ID
	p.demands[job.Queue] = demand{p.demands[job.Queue].jobs + 1, p.demands[job.Queue].bytes + int64(job.Size)}
	p.work += 1 + len(parents)
	return 0
}

// madeJob begins the event for a job that the service makes.
func madeJob(id uint64, class *Class, name string) *Submitted {
	key := ServiceKeyPrefix + name
	return &Submitted{ID: id, Class: *class, Key: key, KeyHash: HashKey(class.Owner, key), LibraryKey: true}
}
