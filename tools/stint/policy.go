package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/jobfile"
	"github.com/stint/stint/service/kinds"
	"github.com/stint/stint/service/protocol"
)

// jobFlags are the flags that describe a job, for run, submit and schedule add.
type jobFlags struct {
	flags        *pflag.FlagSet
	job          jobfile.Job
	after        []string
	shell, stdin bool
	payload      string
	payloadFile  string
	waitForRoom  bool
}

// addJobFlags adds the policy, and the flags of a command.
func (a *app) addJobFlags(cmd *cobra.Command) *jobFlags {
	f := &jobFlags{flags: cmd.Flags()}
	flags, p := f.flags, &f.job.Policy
	flags.SortFlags = false
	flags.StringVarP(&p.Queue, "queue", "q", "", "the queue's `name` (default \"default\")")
	flags.StringVarP(&p.Label, "label", "l", "", "free `text` to filter by")
	flags.IntVar(&p.Priority, "priority", 0, "higher starts first, from -32768 to 32767")
	flags.BoolVar(&p.Idempotent, "idempotent", false, "running twice does no harm, so retry an attempt that is lost")
	flags.IntVar(&p.Attempts, "attempts", 0, "how often to try (default 1, or 3 if idempotent)")
	flags.Var(human.DurationFlag(&p.RetryDelay), "retry-delay", "wait this long before a retry (default a backoff from 1s to 5m)")
	flags.Var(human.DurationFlag(&p.RetryMax), "retry-max", "double the retry delay each time, up to this")
	flags.Var(human.DurationFlag(&p.Timeout), "timeout", "stop an attempt that runs longer")
	flags.Var(human.MomentFlag(&f.job.Delay, human.Future), "delay", "start no sooner: 90s, 17:30, '2030-01-31 09:00'")
	flags.Var(human.MomentFlag(&f.job.Deadline, human.Future), "deadline", "start no later, and stop then")
	flags.StringVar(&p.Group, "group", "", "run one at a time with the other jobs under this `name`")
	flags.IntVar(&p.GroupLimit, "group-limit", 0, "how many of the group run at a time (default 1)")
	flags.Var(human.SizeFlag(&p.MaxMemory), "max-memory", "bound a command's memory, such as 512M")
	flags.StringArrayVarP(&f.job.Command.Env, "env", "e", nil, "set `NAME=value` for a command, or pass NAME on; may be repeated")
	flags.BoolVar(&p.CleanEnv, "clean-env", false, "give a command none of your environment")
	flags.BoolVar(&f.shell, "shell", false, "join the arguments into a script for /bin/sh")
	flags.BoolVar(&f.stdin, "stdin", false, "read standard input now, and give it to the command")
	_ = cmd.RegisterFlagCompletionFunc("queue", a.completeQueues)
	return f
}

// addAdmissionFlags adds what a job can have only when it is submitted directly.
func (f *jobFlags) addAdmissionFlags() {
	f.flags.StringVarP(&f.job.Policy.Key, "key", "k", "", "a repeated submit with this `text` returns the first job")
	f.flags.StringArrayVar(&f.after, "after", nil, "start when these jobs, `ID,...`, have succeeded")
	f.flags.BoolVar(&f.waitForRoom, "wait-for-room", false, "wait while the queue is full, instead of failing")
}

// addPayloadFlags adds the flags of the kinds other than command.
func (f *jobFlags) addPayloadFlags(cmd *cobra.Command) {
	f.flags.StringVar(&f.job.Policy.Kind, "kind", "", "the kind's `name`: checksum, double, or one that your workers take")
	f.flags.StringVar(&f.payload, "payload", "", "the payload, as `text`")
	f.flags.StringVar(&f.payloadFile, "payload-file", "", "read the payload from this `file`, or - for standard input")
	cmd.MarkFlagsMutuallyExclusive("payload", "payload-file")
	_ = cmd.RegisterFlagCompletionFunc("kind", completeWords(kinds.Names()))
}

// policy returns the job without its argv or payload.
func (f *jobFlags) policy() (job jobfile.Job, err error) {
	job = f.job
	p := &job.Policy
	if err := refuseEmpty(f.flags, "key", "queue", "group", "kind"); err != nil {
		return job, err
	}
	switch {
	case f.flags.Changed("attempts") && p.Attempts < 1:
		return job, usagef("--attempts is at least 1")
	case f.flags.Changed("group-limit") && p.GroupLimit < 1:
		return job, usagef("--group-limit is at least 1")
	case f.flags.Changed("retry-delay"):
		p.RetryDelay = jobfile.RetryDelay(p.RetryDelay)
	}
	for i, pair := range job.Command.Env {
		if !strings.Contains(pair, "=") {
			value, set := os.LookupEnv(pair)
			if !set {
				return job, usagef("--env %.60q is neither NAME=value nor the name of a variable that is set", pair)
			}
			job.Command.Env[i] += "=" + value
		}
	}
	if p.After, err = parseIDs(f.after); err != nil {
		return job, fmt.Errorf("--after: %w", err)
	}
	if job.Command.Dir, err = os.Getwd(); err != nil {
		return job, usagef("the current directory is gone: %v", err)
	}
	return job, nil
}

// spec returns the one job that the flags and argv describe.
func (f *jobFlags) spec(argv []string) (protocol.Spec, error) {
	job, err := f.policy()
	if err != nil {
		return protocol.Spec{}, err
	}
	if err := f.refuseStrayFlag(argv); err != nil {
		return protocol.Spec{}, err
	}
	hasPayload := f.flags.Changed("payload") || f.flags.Changed("payload-file")
	switch {
	case len(argv) > 0 && (hasPayload || job.Policy.Kind != "" && job.Policy.Kind != protocol.KindCommand):
		err = usagef("give a command after --, or else --kind with a payload, not both")
	case len(argv) > 0:
		if job.Command.Argv = argv; f.shell {
			job.Command.Argv = jobfile.ShellArgv(strings.Join(argv, " "))
		}
		if f.stdin {
			job.Command.Stdin, err = readPayload("-")
		}
	case job.Policy.Kind == "" && hasPayload:
		err = usagef("a payload needs --kind")
	case job.Policy.Kind == "" || job.Policy.Kind == protocol.KindCommand:
		err = usagef("give the command after --, as in: -- sha256sum go.mod")
	case !hasPayload:
		err = usagef("--kind needs --payload or --payload-file")
	case f.shell || f.stdin || len(job.Command.Env) > 0:
		err = usagef("--shell, --stdin and --env are only for a command")
	case f.flags.Changed("payload"):
		job.Policy.Payload = append([]byte{}, f.payload...)
	default:
		job.Policy.Payload, err = readPayload(f.payloadFile)
	}
	if err != nil {
		return protocol.Spec{}, err
	}
	spec, refusal := job.Spec()
	if kind, builtIn := kinds.Lookup(spec.Kind); refusal == nil && builtIn {
		refusal = kind.Check(spec.Payload) // so that no service is started just to refuse it
	}
	if refusal != nil {
		return spec, refusal
	}
	noteSurprises(&job)
	return spec, nil
}

// refuseStrayFlag catches "submit ./pay --key k", which would run the command with no key.
func (f *jobFlags) refuseStrayFlag(argv []string) error {
	if f.flags.ArgsLenAtDash() >= 0 {
		return nil
	}
	for _, arg := range argv {
		name, _, _ := strings.Cut(arg, "=")
		if name, long := strings.CutPrefix(name, "--"); long && f.flags.Lookup(name) != nil {
			return usagef("--%s could be for stint or for the command; give stint's flags first, then --, then the command", name)
		}
	}
	return nil
}

// noteSurprises points out a job that is valid, and will most likely not do what was meant.
func noteSurprises(job *jobfile.Job) {
	now := time.Now()
	if start, end := job.Delay.Instant(now, human.Future), job.Deadline.After(job.Delay).Instant(now, human.Future); !end.IsZero() && !end.After(start) {
		say("the deadline is not after the start, so the job will expire without running")
	}
	if lower := strings.ToLower(job.Policy.Kind); lower != job.Policy.Kind && slices.Contains(kinds.Names(), lower) {
		say("the built-in kind is " + lower + "; a job of the kind " + job.Policy.Kind + " waits for a worker of yours")
	}
}

// refuseEmpty catches a flag that was given an unset variable, which would otherwise pass for no flag.
func refuseEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return usagef("--%s is empty", name)
		}
	}
	return nil
}

// openInput opens a file that the user named, or standard input for "-".
func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, usagef("%v", err)
	}
	return file, nil
}

// readPayload reads no further than it takes to refuse an input that is too large.
func readPayload(path string) ([]byte, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	payload, err := io.ReadAll(io.LimitReader(file, protocol.MaxPayload+1))
	switch {
	case err != nil:
		return nil, usagef("%v", err)
	case len(payload) > protocol.MaxPayload:
		return nil, protocol.Errorf(protocol.TooLarge, "%s has more than the %d bytes (1 MiB) that a payload may; pass the job a file's name instead", file.Name(), protocol.MaxPayload)
	}
	return payload, nil
}
