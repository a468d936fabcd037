package protocol

import (
	"strconv"
	"strings"
)

// ParentsFirst returns the positions of jobs in an order that puts each after the
// parents that it names by key, and otherwise keeps theirs. Jobs that wait for each
// other are left out of it, and have an error in cycles under their position.
func ParentsFirst(jobs []Spec) (order []int, cycles map[int]*Error) {
	order = make([]int, 0, len(jobs))
	byKey := map[string]int{}
	for i := len(jobs) - 1; i >= 0; i-- { // the first job with a key is the one that gets it
		byKey[jobs[i].Key] = i
	}
	delete(byKey, "")
	const unseen, placed = 0, -1
	depth := make([]int, len(jobs)) // for a job on the path, its place there, from 1
	var path []visit
	for root := range jobs {
		if depth[root] == unseen {
			path, depth[root] = append(path, visit{job: root}), 1
		}
		for len(path) > 0 {
			top := &path[len(path)-1]
			if top.parents == len(jobs[top.job].AfterKeys) {
				order, depth[top.job] = append(order, top.job), placed
				path = path[:len(path)-1]
				continue
			}
			parent, inBatch := byKey[jobs[top.job].AfterKeys[top.parents]]
			top.parents++
			switch {
			case !inBatch || depth[parent] == placed:
			case depth[parent] == unseen:
				path = append(path, visit{job: parent})
				depth[parent] = len(path)
			default:
				if cycles == nil {
					cycles = map[int]*Error{}
				}
				start := depth[parent] - 1
				refusal := cycleError(jobs, path[start:])
				for _, member := range path[start:] {
					cycles[member.job], depth[member.job] = refusal, placed
				}
				path = path[:start]
			}
		}
	}
	return order, cycles
}

// visit is a job whose first so many parents have been looked at.
type visit struct{ job, parents int }

func cycleError(jobs []Spec, cycle []visit) *Error {
	const shown = 8
	var keys []string
	for _, member := range cycle[:min(len(cycle), shown)] {
		keys = append(keys, strconv.Quote(jobs[member.job].Key))
	}
	if len(cycle) > shown {
		keys = append(keys, "...")
	}
	return Errorf(Invalid, "dependency cycle: %s after %s", strings.Join(keys, " after "), keys[0])
}
