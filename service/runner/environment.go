package runner

import (
	"slices"
	"strconv"
	"strings"

	"github.com/stint/stint/service/kinds"
	"github.com/stint/stint/service/protocol"
)

// The variables that tell a process which job it is.
const (
	JobVariable     = "STINT_JOB_ID"
	AttemptVariable = "STINT_ATTEMPT"
	keyVariable     = "STINT_KEY"
	afterVariable   = "STINT_AFTER"
)

// environment sets the job's own pairs over the inherited ones, and Stint's over both.
func environment(inherited, own []string, job *protocol.Assignment) []string {
	env := make([]string, 0, len(inherited)+len(own)+4)
	lastSet := make(map[string]int, len(own))
	for i, pair := range own {
		lastSet[nameOf(pair)] = i
	}
	for _, pair := range inherited {
		if _, replaced := lastSet[nameOf(pair)]; !replaced {
			env = append(env, pair)
		}
	}
	for i, pair := range own {
		if lastSet[nameOf(pair)] == i {
			env = append(env, pair)
		}
	}
	// A job that was submitted from inside another must not pass for that one.
	env = slices.DeleteFunc(env, func(pair string) bool {
		name := nameOf(pair)
		return name == JobVariable || name == AttemptVariable || name == keyVariable || name == afterVariable
	})
	env = append(env,
		JobVariable+"="+strconv.FormatUint(job.ID, 10),
		keyVariable+"="+job.Key,
		AttemptVariable+"="+strconv.FormatUint(uint64(job.Attempt), 10))
	if len(job.After) > 0 {
		parents := make([]string, len(job.After))
		for i, id := range job.After {
			parents[i] = strconv.FormatUint(id, 10)
		}
		if pair := afterVariable + "=" + strings.Join(parents, " "); len(pair) <= kinds.MaxArgument {
			env = append(env, pair)
		}
	}
	return env
}

func nameOf(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	return name
}
