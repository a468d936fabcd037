package query

import (
	"cmp"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// pageBudget is the size at which a page ends early, well inside a frame.
const pageBudget = 2 << 20

// List returns one page of the jobs that match.
func (v *View) List(request *protocol.List) (*protocol.Page, error) {
	match, err := v.matcher(&request.Filter)
	if err != nil {
		return nil, err
	}
	page := &protocol.Page{LastID: v.state.LastID}
	limit, size := min(cmp.Or(max(request.Limit, 0), protocol.MaxBatch), protocol.MaxBatch), 0
	for job := range v.state.Select(projection.Selection{From: request.From, Falling: request.Newest, Match: match}) {
		if request.Through != 0 && job.ID > request.Through {
			if request.Newest {
				continue
			}
			break
		}
		if request.Filter.Label != "" { // the state has only a hash of it
			if content, err := ReadContent(v.admissions, &job); err != nil {
				return nil, err
			} else if content.Label != request.Filter.Label {
				continue
			}
		}
		if len(page.Jobs)+len(page.IDs) == limit || size > pageBudget {
			page.Next = job.ID
			break
		}
		if request.IDsOnly {
			page.IDs = append(page.IDs, job.ID)
			continue
		}
		shown, err := v.Job(&job)
		if err != nil {
			return nil, err
		}
		page.Jobs = append(page.Jobs, shown)
		size += weight(&shown)
	}
	return page, nil
}

// weight bounds a job's share of a frame, in bytes and in list elements.
func weight(job *protocol.Job) int {
	size := 256 + len(job.Key) + len(job.Label) + len(job.Group) + len(job.Reason) + len(job.Dir) + 16*len(job.After)
	for _, arg := range job.Argv {
		size += 16 + len(arg)
	}
	return size
}

func (v *View) matcher(filter *protocol.Filter) (func(*projection.Class, *projection.Core) bool, error) {
	var phases uint
	for _, state := range filter.States {
		phase := projection.Accepted
		for phase <= projection.Expired && State(phase) != state {
			phase++
		}
		if phase > projection.Expired {
			return nil, protocol.Errorf(protocol.Invalid, "%q is not a state; the states are %v", state, protocol.States)
		}
		phases |= 1 << phase
	}
	label := projection.HashLabel(filter.Label)
	fits := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	var lastClass *projection.Class
	var classFits bool
	return func(class *projection.Class, core *projection.Core) bool {
		if phases != 0 && phases&(1<<core.Phase) == 0 || label != 0 && core.LabelHash != label {
			return false
		}
		if class != lastClass {
			lastClass = class
			classFits = v.actor.Sees(class.Owner) && fits(filter.Queue, class.Queue) && fits(filter.Kind, class.Kind) &&
				fits(filter.Owner, class.Owner) && fits(filter.Group, class.Group)
		}
		return classFits && (filter.Since.IsZero() || !v.state.Wall(core.Created).Before(filter.Since))
	}, nil
}
