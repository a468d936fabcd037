package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

// exitCode is the process's exit status. Returned as an error, it ends a command
// that has already said all there is to say.
type exitCode int

const (
	exitDone      exitCode = 0
	exitFailed    exitCode = 1
	exitUsage     exitCode = 2
	exitConflict  exitCode = 3
	exitFull      exitCode = 4
	exitNotFound  exitCode = 5
	exitCanceled  exitCode = 6
	exitUnknown   exitCode = 7
	exitGaveUp    exitCode = 8
	exitNoService exitCode = 9
	exitDamaged   exitCode = 10
	// exitRunFailed is for the failures of `run` itself, whose other codes are its command's.
	exitRunFailed exitCode = 125
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// Names for the errors that the protocol has none for.
const (
	failed protocol.Code = "error"
	gaveUp protocol.Code = "gave_up"
	locked protocol.Code = "locked"
)

// usagef makes the error for bad usage or input.
func usagef(format string, args ...any) error {
	return protocol.Errorf(protocol.Invalid, format, args...)
}

// named gives any error its stable name.
func named(err error) *protocol.Error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		whole := *refusal
		whole.Message = strings.Replace(err.Error(), refusal.Error(), refusal.Message, 1)
		return &whole
	}
	code := failed
	switch {
	case errors.Is(err, eventlog.ErrDamaged):
		code = protocol.Damaged
	case errors.Is(err, eventlog.ErrLocked):
		code = locked
	case errors.Is(err, eventlog.ErrNewerFormat), errors.Is(err, eventlog.ErrOlderFormat):
		code = protocol.Unsupported
	}
	return protocol.AsError(err, code)
}

// exitFor returns the exit code for an error.
func exitFor(err error) exitCode {
	if err == nil {
		return exitDone
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return code
	}
	switch named(err).Code {
	case protocol.Invalid, protocol.TooLarge:
		return exitUsage
	case protocol.Conflict:
		return exitConflict
	case protocol.Full:
		return exitFull
	case protocol.NotFound:
		return exitNotFound
	case protocol.Unavailable, protocol.Stopping, protocol.OutcomeUnknown:
		return exitNoService
	case gaveUp:
		return exitGaveUp
	case protocol.Damaged:
		return exitDamaged
	default:
		return exitFailed
	}
}

// exitForState returns the exit code for a job that was waited for.
func exitForState(state protocol.State) exitCode {
	switch state {
	case protocol.Succeeded:
		return exitDone
	case protocol.Canceled:
		return exitCanceled
	case protocol.Unknown:
		return exitUnknown
	case protocol.Accepted, protocol.Running:
		return exitGaveUp
	default:
		return exitFailed
	}
}

// finish reports how a command ended, and returns the exit status.
func (a *app) finish(cmd *cobra.Command, err error) int {
	if _, quiet := errors.AsType[exitCode](err); quiet || err == nil {
		return int(exitFor(err))
	}
	a.report(err)
	if cmd.Name() == "run" {
		return int(exitRunFailed)
	}
	return int(exitFor(err))
}

// report says what went wrong on stderr, and with --json on stdout too.
func (a *app) report(err error) {
	refusal := named(err)
	if a.json {
		_ = a.printJSON(refusal)
	}
	_ = a.out.Flush()
	text := refusal.Error()
	if refusal.Code == failed {
		text = refusal.Message
	}
	switch {
	case refusal.Code == protocol.OutcomeUnknown && refusal.Key != "":
		text += "\nSettle it with: " + a.suggest("stint show --key "+human.Quote(refusal.Key))
	case refusal.Code == protocol.Unavailable && !a.remote() && (errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED)):
		text += "\nStart it with: " + a.suggest("stint serve --detach")
	case refusal.Code == protocol.Damaged:
		text = strings.ReplaceAll(text, "`stint ", "`"+a.suggest("stint "))
	case refusal.Code == locked && !strings.Contains(text, "stint stop"):
		text += "\nIf that is the service, stop it first: " + a.suggest("stint stop")
	}
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = human.Safe(strings.ReplaceAll(line, "\t", "  "))
	}
	fmt.Fprintln(os.Stderr, "stint:", strings.Join(lines, "\n       "))
}
