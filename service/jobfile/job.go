// Package jobfile reads jobs as people write them: one JSON object, or a batch of them, one a line.
package jobfile

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

// Job is a job as flags or JSON fields give it. As the defaults of a batch, it is what each line starts from.
type Job struct {
	// Policy has the fields that need no translation. A Payload of nil was not given.
	Policy protocol.Spec
	// Command is for a job with an Argv. A relative "dir" in JSON is taken from its Dir.
	Command protocol.Command
	// Delay and Deadline fill in Policy's spans or instants.
	Delay, Deadline human.Moment
}

// ShellArgv returns the argv that has the shell run a script.
func ShellArgv(script string) []string { return []string{"/bin/sh", "-c", script} }

// RetryDelay turns a delay that was given into a Spec's, in which zero would mean the default.
func RetryDelay(given time.Duration) time.Duration { return max(given, protocol.NoDelay) }

// Spec returns the request. Equal jobs give equal requests, however their variables were ordered.
func (j *Job) Spec() (protocol.Spec, *protocol.Error) {
	spec := j.Policy
	spec.Delay, spec.NotBefore = j.Delay.Span, j.Delay.At
	spec.Deadline, spec.DeadlineAt = j.Deadline.Span, j.Deadline.After(j.Delay).At
	isCommand := len(j.Command.Argv) > 0
	switch {
	case isCommand && (spec.Payload != nil || cmp.Or(spec.Kind, protocol.KindCommand) != protocol.KindCommand):
		return spec, invalid("a job has argv, or else a kind and a payload, not both")
	case isCommand && !filepath.IsAbs(j.Command.Dir):
		return spec, invalid("a command needs dir, the absolute path to run in")
	case isCommand:
		command := j.Command
		var refusal *protocol.Error
		if command.Env, refusal = canonicalEnv(command.Env); refusal != nil {
			return spec, refusal
		}
		spec.Kind, spec.Payload = protocol.KindCommand, command.Payload()
	case spec.Kind == "":
		return spec, invalid("a job needs argv, or else a kind and a payload")
	case spec.Kind == protocol.KindCommand:
		return spec, invalid("a command needs argv, not a payload")
	case spec.Payload == nil:
		return spec, invalid("a job of the kind %.60q needs a payload, even if an empty one", spec.Kind)
	}
	return spec, spec.CheckSize()
}

// canonicalEnv sorts variables by name. Of two with one name, the later holds.
func canonicalEnv(pairs []string) ([]string, *protocol.Error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	byName := make(map[string]string, len(pairs))
	for i, pair := range pairs {
		name, _, hasValue := strings.Cut(pair, "=")
		if name == "" || !hasValue {
			return nil, invalid("env[%d] is not of the form NAME=value", i)
		}
		byName[name] = pair
	}
	return slices.Sorted(maps.Values(byName)), nil
}

func invalid(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.Invalid, format, args...)
}
