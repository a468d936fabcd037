package projection

// family tracks dependencies. Each edge is visited a fixed number of times in its life.
type family struct {
	// children lists, for a parent that has not succeeded, the jobs that name it, by rising id.
	children map[uint64][]uint64
	// unmet counts the parents that an accepted job still waits for.
	unmet map[uint64]int
	// orphans are jobs to cancel, in the order found. Some may have ended since.
	orphans []orphan
	// pins counts the reasons why a job must be kept past its time: a child that has not
	// succeeded may need its result or a retry of it, and its original points to it.
	pins map[uint64]int
}

type orphan struct{ id, parent uint64 }

func (x *index) initFamily() {
	x.family = family{children: map[uint64][]uint64{}, unmet: map[uint64]int{}, pins: map[uint64]int{}}
}

func (x *index) relate(before, after *Job) {
	if before.Phase == 0 && after.RetryOf != 0 && x.state.jobs.core(after.RetryOf) != nil {
		x.pins[after.ID]++
	}
	if after.Phase == 0 && after.RetriedAs != 0 {
		x.unpin(after.RetriedAs)
	}
	if after.Flags.Has(FlagHasParents) {
		x.relateToParents(before, after)
	}
	if len(x.children) > 0 && (after.Phase == 0 || after.Phase.Final()) {
		x.tellChildren(after)
	}
}

func (x *index) relateToParents(before, after *Job) {
	needs := func(phase Phase) bool { return phase != 0 && phase != Succeeded }
	if before.Phase == Accepted {
		delete(x.unmet, after.ID)
	}
	switch {
	case needs(before.Phase) && !needs(after.Phase):
		for _, parent := range x.state.Parents(after.ID) {
			x.unpin(parent)
		}
	case !needs(before.Phase) && needs(after.Phase):
		for _, id := range x.state.Parents(after.ID) {
			x.pins[id]++
			parent := x.state.jobs.core(id)
			if parent == nil || parent.Phase == Succeeded {
				continue
			}
			x.children[id] = append(x.children[id], after.ID)
			if after.Phase != Accepted {
				continue
			}
			if x.unmet[after.ID]++; parent.Phase.spoils() {
				x.orphans = append(x.orphans, orphan{after.ID, id})
			}
		}
	}
}

func (x *index) tellChildren(parent *Job) {
	for _, id := range x.children[parent.ID] {
		switch left, waiting := x.unmet[id]; {
		case !waiting:
		case parent.Phase != Succeeded:
			x.orphans = append(x.orphans, orphan{id, parent.ID})
		case left > 1:
			x.unmet[id] = left - 1
		default:
			delete(x.unmet, id)
			child, _ := x.state.Job(id)
			x.admit(&child)
		}
	}
	if !parent.Phase.spoils() { // a retry needs the children of one that failed
		delete(x.children, parent.ID)
	}
}

func (x *index) unpin(id uint64) {
	if x.pins[id]--; x.pins[id] > 0 {
		return
	}
	delete(x.pins, id)
	x.retire(id)
}

// NextOrphan returns the event that cancels a job whose parent did not succeed, or nil if none is left.
func (s *State) NextOrphan() *Orphaned {
	x := s.index
	for ; len(x.orphans) > 0; x.orphans = x.orphans[1:] {
		next := x.orphans[0]
		if job, _ := x.state.Job(next.id); job.Phase == Accepted {
			return &Orphaned{Link: job.link(), Parent: next.parent, ParentPhase: x.state.jobs.core(next.parent).Phase}
		}
	}
	x.orphans = nil
	return nil
}
