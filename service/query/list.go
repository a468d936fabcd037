package query

import (
	"cmp"
	"slices"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// pageBudget is the size at which a page ends early, well inside a frame.
const pageBudget = 2 << 20

// List returns one page of the jobs that match.
func (v *View) List(request *protocol.List) (*protocol.Page, error) {
	selection, err := v.selection(request)
	if err != nil {
		return nil, err
	}
	page := &protocol.Page{LastID: v.state.LastID}
	limit, size := min(cmp.Or(max(request.Limit, 0), protocol.MaxBatch), protocol.MaxBatch), 0
	for job := range v.state.Select(selection) {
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

func (v *View) selection(request *protocol.List) (projection.Selection, error) {
	filter := &request.Filter
	selection := projection.Selection{From: request.From, Falling: request.Newest, LabelHash: projection.HashLabel(filter.Label)}
	for _, state := range filter.States {
		phase := projection.Accepted
		for phase <= projection.Expired && State(phase) != state {
			phase++
		}
		if phase > projection.Expired {
			return selection, protocol.Errorf(protocol.Invalid, "%q is not a state; the states are %v", state, protocol.States)
		}
		if !slices.Contains(selection.Phases, phase) {
			selection.Phases = append(selection.Phases, phase)
		}
	}
	fits := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	var lastClass *projection.Class
	var classFits bool
	selection.Class = func(class *projection.Class) bool {
		if class != lastClass {
			lastClass = class
			classFits = v.actor.Sees(class.Owner) && fits(filter.Queue, class.Queue) && fits(filter.Kind, class.Kind) &&
				fits(filter.Owner, class.Owner) && fits(filter.Group, class.Group)
		}
		return classFits
	}
	if !filter.Since.IsZero() {
		selection.Match = func(core *projection.Core) bool { return !v.state.Wall(core.Created).Before(filter.Since) }
	}
	return selection, nil
}
