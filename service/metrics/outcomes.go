package metrics

import "github.com/stint/stint/projection"

// Outcomes counts what has become of jobs since the service started.
type Outcomes struct {
	Accepted uint64
	Finished [projection.Expired + 1]uint64           // by final phase
	Attempts [projection.EndResolvedFailed + 1]uint64 // by ending
}

// Owners keeps Outcomes for each owner. It has no lock: the sequencer counts under its own.
type Owners struct {
	byOwner map[string]*Outcomes
	// Events come in runs of one owner's, and those need no look-up.
	lastOwner string
	last      *Outcomes
}

func (o *Owners) of(owner string) *Outcomes {
	if o.last == nil || owner != o.lastOwner {
		if o.byOwner == nil {
			o.byOwner = map[string]*Outcomes{}
		}
		if o.byOwner[owner] == nil {
			o.byOwner[owner] = new(Outcomes)
		}
		o.lastOwner, o.last = owner, o.byOwner[owner]
	}
	return o.last
}

// Accepted counts a new job.
func (o *Owners) Accepted(owner string) { o.of(owner).Accepted++ }

// Changed counts any later event of a job, which is given as it is afterwards.
func (o *Owners) Changed(event projection.Event, job *projection.Job) {
	if job.Outcome != event.Seq {
		return
	}
	counts := o.of(job.Owner)
	if ended, ok := event.Body.(*projection.Ended); ok {
		counts.Attempts[ended.Ending]++
	}
	if job.Phase.Final() {
		counts.Finished[job.Phase]++
	}
}

// SeenBy adds up the outcomes of the jobs that the actor may see.
func (o *Owners) SeenBy(actor projection.Actor) (total Outcomes) {
	for owner, counts := range o.byOwner {
		if !actor.Sees(owner) {
			continue
		}
		total.Accepted += counts.Accepted
		for phase, n := range counts.Finished {
			total.Finished[phase] += n
		}
		for ending, n := range counts.Attempts {
			total.Attempts[ending] += n
		}
	}
	return total
}
