package projection

import (
	"iter"
	"math"
	"math/bits"
	"slices"
)

// Selection picks jobs without copying the others. The zero value picks all, by rising id.
type Selection struct {
	// From is the id to begin at, and Falling the direction. 0 is the far end.
	From    uint64
	Falling bool
	// Phases, LabelHash and Class, where set, pass over whole pages of jobs.
	Phases    []Phase
	LabelHash uint32
	Class     func(*Class) bool
	// Match, if set, sees each remaining job in place, and must not keep or change it.
	Match func(*Core) bool
}

func (s *Selection) mayHave(p *page) bool {
	label := labelBit(s.LabelHash)
	return p.labels&label == label &&
		(len(s.Phases) == 0 || slices.ContainsFunc(s.Phases, func(phase Phase) bool { return p.inPhase[phase] > 0 })) &&
		(s.Class == nil || slices.ContainsFunc(p.classes, s.Class))
}

func (s *Selection) has(class *Class, core *Core) bool {
	return (s.LabelHash == 0 || core.LabelHash == s.LabelHash) && (len(s.Phases) == 0 || slices.Contains(s.Phases, core.Phase)) &&
		(s.Class == nil || s.Class(class)) && (s.Match == nil || s.Match(core))
}

// Select yields the selected jobs. The state must not change meanwhile.
func (s *State) Select(selection Selection) iter.Seq[Job] {
	from, walk := selection.From, s.jobs.pages.Ascend
	if selection.Falling {
		if walk = s.jobs.pages.Descend; from == 0 {
			from = math.MaxUint64
		}
	}
	return func(yield func(Job) bool) {
		var job Job
		walk(from/pageSize, func(number uint64, p *page) bool {
			if !selection.mayHave(p) {
				return true
			}
			left := p.present
			for n := range p.cores {
				slot, row := bits.TrailingZeros64(left), n
				if selection.Falling {
					slot, row = bits.Len64(left)-1, len(p.cores)-1-n
				}
				left &^= 1 << slot
				id := number*pageSize + uint64(slot)
				if id != from && id < from != selection.Falling {
					continue
				}
				if selection.has(p.classes[p.classOf[slot]], &p.cores[row]) {
					if p.load(id, row, &job); !yield(job) {
						return false
					}
				}
			}
			return true
		})
	}
}
