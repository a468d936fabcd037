package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

// Command is the client.Handler of the kind "command".
func (p *Pool) Command(ctx context.Context, attempt *client.Attempt) ([]byte, error) {
	command, err := protocol.ParseCommand(attempt.Payload)
	if err != nil || len(command.Argv) == 0 {
		return nil, client.Permanent(errors.Join(errors.New("the payload is not a command"), err))
	}
	inherited := protocol.Environment{Umask: 0o022}
	if attempt.Environment != nil {
		inherited = *attempt.Environment
	}
	command.Env = environment(inherited.Vars, command.Env, &attempt.Assignment)
	return nil, p.execute(ctx, attempt, &launch{Command: command, Umask: inherited.Umask}, nil)
}

// Program returns a client.Handler that runs argv in this process's directory and
// environment, with the payload as its stdin and its stdout as the result.
func (p *Pool) Program(argv []string) (client.Handler, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	own, err := client.Environment()
	if err != nil {
		return nil, err
	}
	// Found only at the first job, a typing error would fail the whole queue for good.
	if _, failure := findProgram(&protocol.Command{Argv: argv, Dir: dir, Env: own.Vars}); failure != nil {
		return nil, protocol.Errorf(protocol.Invalid, "%s", failure.Failure)
	}
	return func(ctx context.Context, attempt *client.Attempt) ([]byte, error) {
		command := protocol.Command{Argv: argv, Dir: dir, Env: environment(own.Vars, nil, &attempt.Assignment), Stdin: attempt.Payload}
		var stdout result
		err := p.execute(ctx, attempt, &launch{Command: command, Umask: own.Umask}, &stdout)
		return stdout.data, err
	}, nil
}

var errResultTooLarge = protocol.Errorf(protocol.TooLarge, "the handler's stdout is the job's result, which may be at most %s", humanize.IBytes(protocol.MaxPayload))

// result collects a handler's stdout.
type result struct{ data []byte }

func (r *result) Write(p []byte) (int, error) {
	if len(r.data)+len(p) > protocol.MaxPayload {
		return 0, errResultTooLarge
	}
	r.data = append(r.data, p...)
	return len(p), nil
}

// execute runs one process tree to its end, stores its output and says how the attempt
// ended. Stdout goes to the result, if there is one.
func (p *Pool) execute(ctx context.Context, attempt *client.Attempt, l *launch, into *result) error {
	if attempt.MaxMemory > 0 {
		limited, err := p.cgroup.limit(&attempt.Assignment)
		if err != nil {
			return client.Permanent(fmt.Errorf("cannot enforce the memory limit: %w", err))
		}
		defer limited.remove()
		l.Cgroup = limited
	}
	wanted, stop := context.WithCancel(ctx)
	defer stop()
	stdout, stderr := newSpool(attempt.Stdout(), stop), newSpool(attempt.Stderr(), stop)
	var out io.Writer = stdout
	if into != nil {
		out = into
	}
	end, err := p.run(wanted, attempt.Overdue(), l, out, stderr)
	stdout.end()
	stderr.end()
	outputErr := cmp.Or(end.refusal, stdout.wait(), stderr.wait())
	if err != nil {
		return err
	}

	attempt.ExitCode = new(end.Code)
	switch {
	case attempt.MaxMemory > 0 && l.Cgroup.ranOut():
		return client.Permanent(fmt.Errorf("killed for passing its memory limit of %s", humanize.IBytes(uint64(attempt.MaxMemory))))
	case end.Failure != "":
		return client.Permanent(errors.New(end.Failure))
	case errors.Is(outputErr, protocol.TooLarge):
		return client.Permanent(errors.New(protocol.AsError(outputErr, protocol.TooLarge).Message))
	case outputErr != nil && !errors.Is(outputErr, protocol.Stale): // a stale report counts for nothing, but the log should have the truth
		return fmt.Errorf("its output could not be stored: %w", outputErr)
	case end.Stopped && errors.Is(context.Cause(ctx), client.ErrTimeout):
		return client.ErrTimeout // even if it answered the signal with exit code 0
	case end.Stopped && errors.Is(context.Cause(ctx), client.ErrCutOff):
		return client.ErrCutOff // likewise
	case end.Signal != 0:
		signal := syscall.Signal(end.Signal)
		return fmt.Errorf("killed by signal %d (%s)", end.Signal, cmp.Or(unix.SignalName(signal), "real-time"))
	case end.Code != 0:
		return fmt.Errorf("exit code %d", end.Code)
	}
	return nil
}
