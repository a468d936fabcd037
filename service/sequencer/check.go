package sequencer

import (
	"cmp"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// The checks here need no state, and run before the lock is taken.

func invalid(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.Invalid, format, args...)
}

func checkName(what, name string) *protocol.Error {
	switch {
	case name == "":
		return invalid("the %s has no name", what)
	case len(name) > protocol.MaxName:
		return protocol.Errorf(protocol.TooLarge, "the %s's name is %d bytes, and may be at most %d", what, len(name), protocol.MaxName)
	case strings.ContainsFunc(name, func(r rune) bool {
		return (r <= ' ' || r > '~') && (r == ' ' || r == utf8.RuneError || !unicode.IsPrint(r))
	}):
		return invalid("the %s's name %q has a space or a character that does not print", what, name)
	}
	return nil
}

func checkNames(what string, names []string) *protocol.Error {
	for _, name := range names {
		if refusal := checkName(what, name); refusal != nil {
			return refusal
		}
	}
	return nil
}

func checkRange[N int | int64 | time.Duration](what string, value, least, most N) *protocol.Error {
	if value < least || value > most {
		return invalid("%s is %v, and must be from %v to %v", what, value, least, most)
	}
	return nil
}

func checkDuration(what string, d time.Duration) *protocol.Error {
	return checkRange(what, d, 0, protocol.MaxDuration)
}

func checkOptional[N int | int64 | time.Duration](what string, value *N, most N) *protocol.Error {
	if value == nil {
		return nil
	}
	return checkRange(what, *value, 0, most)
}

func checkInstant(what string, t time.Time) *protocol.Error {
	if !t.IsZero() && (t.Year() < 1970 || t.Year() > 2200) {
		return invalid("%s must be between the years 1970 and 2200", what)
	}
	return nil
}

func checkText(what, text string, most int) *protocol.Error {
	if len(text) > most {
		return protocol.Errorf(protocol.TooLarge, "the %s is %d bytes, and may be at most %d", what, len(text), most)
	}
	return nil
}

func checkKey(key string) *protocol.Error {
	switch {
	case key == "":
		return invalid("a job needs a key, so that it can be sent again safely")
	case strings.IndexByte(key, 0) >= 0:
		return invalid("the key has a NUL byte")
	case strings.HasPrefix(key, projection.ServiceKeyPrefix):
		return invalid("keys that begin with %q are the service's own", projection.ServiceKeyPrefix)
	}
	return nil
}

// checkPolicy expects the queue's default to be filled in.
func checkPolicy(spec *protocol.Spec) *protocol.Error {
	switch {
	case spec.GroupLimit != 0 && spec.Group == "":
		return invalid("a group limit needs a group")
	case spec.MaxMemory != 0 && spec.Kind != protocol.KindCommand:
		return invalid("only a command can have a memory limit")
	case spec.RetryMax != 0 && spec.RetryMax < spec.RetryDelay:
		return invalid("the longest retry delay, %s, is less than the first, %s", spec.RetryMax, spec.RetryDelay)
	}
	return cmp.Or(
		checkName("kind", spec.Kind), checkName("queue", spec.Queue),
		checkRange("priority", spec.Priority, math.MinInt16, math.MaxInt16),
		checkRange("attempts", spec.Attempts, 0, protocol.MaxAttempts),
		checkRange("the group limit", spec.GroupLimit, 0, math.MaxInt32),
		checkRange("the memory limit", spec.MaxMemory, 0, math.MaxInt64),
		checkDuration("the retry delay", spec.RetryDelay), checkDuration("the longest retry delay", spec.RetryMax),
		checkDuration("the timeout", spec.Timeout), checkDuration("the delay", spec.Delay), checkDuration("the deadline", spec.Deadline),
		checkInstant("the start time", spec.NotBefore), checkInstant("the deadline", spec.DeadlineAt),
	)
}

func checkWork(r *protocol.Work) *protocol.Error {
	switch {
	case r.Max > 0 && len(r.Kinds) == 0:
		return invalid("a claim needs at least one kind")
	case len(r.Kinds)*max(len(r.Queues), 1) > protocol.MaxBatch:
		return protocol.Errorf(protocol.TooLarge, "a claim may name %d pairs of kind and queue", protocol.MaxBatch)
	}
	return cmp.Or(
		checkName("worker instance", r.Instance), checkRange("the number of jobs to claim", r.Max, 0, protocol.MaxBatch),
		checkNames("kind", r.Kinds), checkNames("queue", r.Queues),
	)
}

func checkAttach(r *protocol.Attach) *protocol.Error {
	return cmp.Or(checkName("worker instance", r.Instance), checkText("worker's name", r.Name, 2*protocol.MaxName))
}

func checkProgress(r *protocol.SetProgress) *protocol.Error {
	if f := r.Progress.Fraction; f != nil && (math.IsNaN(*f) || *f < 0 || *f > 1) {
		return invalid("progress is %v, and must be from 0 to 1", *f)
	}
	return checkText("progress text", r.Progress.Text, protocol.MaxKey)
}

var resolutions = map[protocol.Resolution]projection.Ending{
	protocol.AsNotApplied: projection.EndResolvedNotApplied,
	protocol.AsSucceeded:  projection.EndResolvedSucceeded,
	protocol.AsFailed:     projection.EndResolvedFailed,
}

func checkResolve(r *protocol.Resolve) *protocol.Error {
	switch {
	case resolutions[r.As] == 0:
		return invalid("a job is resolved as not-applied, succeeded or failed, not as %.40q", r.As)
	case strings.TrimSpace(r.Note) == "":
		return invalid("a resolve needs a note that says what was found")
	}
	return checkText("note", r.Note, protocol.MaxNote)
}

func checkSetQueue(r *protocol.SetQueue) *protocol.Error {
	return cmp.Or(
		checkName("queue", r.Name), checkNames("identity", r.Grant),
		checkOptional("capacity", r.Capacity, math.MaxInt64/2), checkOptional("capacity in bytes", r.CapacityBytes, math.MaxInt64/2),
		checkOptional("concurrency", r.Concurrency, math.MaxInt32), checkOptional("the rate", r.Rate, math.MaxInt32),
		checkDuration("the rate's period", r.RatePer), checkOptional("attempts", r.Attempts, protocol.MaxAttempts),
		checkOptional("the retry delay", r.RetryDelay, protocol.MaxDuration), checkOptional("the longest retry delay", r.RetryMax, protocol.MaxDuration),
		checkOptional("the timeout", r.Timeout, protocol.MaxDuration),
	)
}
