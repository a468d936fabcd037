package stintbin

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait. It is long, because it only ends tests that have already failed.
const Patience = 90 * time.Second

// User runs commands against one service, as one user.
type User struct {
	// Binary is the program to run.
	Binary string
	// Home is a scratch directory: the user's home, and the directory that commands run in.
	Home string
	// Env is the whole environment of each command.
	Env []string

	t          testing.TB
	credential *syscall.Credential
}

// Result is what a command did.
type Result struct {
	Stdout, Stderr string
	// Code is the exit status, or -1 if a signal ended the process.
	Code int
}

// Command returns a command that is ready to start, and is killed when the test ends.
func (u *User) Command(args ...string) *exec.Cmd { return u.command(u.t.Context(), args) }

func (u *User) command(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, u.Binary, args...)
	cmd.Dir, cmd.Env = u.Home, slices.Clone(u.Env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: u.credential}
	return cmd
}

// Run runs stint to its end.
func (u *User) Run(args ...string) Result {
	u.t.Helper()
	return u.RunInput("", args...)
}

// RunInput is Run with something on standard input.
func (u *User) RunInput(stdin string, args ...string) Result {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := u.command(ctx, args)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(stdin), &stdout, &stderr, Patience
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		u.t.Fatalf("stint %.200q did not finish: %v\n%s", args, err, &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Exits runs stint, and fails the test unless it exits with code.
func (u *User) Exits(code int, args ...string) Result {
	u.t.Helper()
	r := u.Run(args...)
	if r.Code != code {
		u.t.Fatalf("stint %.200q exited %d, want %d\nstdout: %.2000s\nstderr: %.2000s", args, r.Code, code, r.Stdout, r.Stderr)
	}
	return r
}

// OK runs stint, which must succeed, and returns its output without the last newline.
func (u *User) OK(args ...string) string {
	u.t.Helper()
	return strings.TrimSuffix(u.Exits(0, args...).Stdout, "\n")
}

// JSON decodes what a command printed with --json: one object a line.
func JSON[T any](t testing.TB, output string) []T {
	t.Helper()
	var objects []T
	for line := range strings.Lines(output) {
		var object T
		if err := json.Unmarshal([]byte(line), &object); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		objects = append(objects, object)
	}
	return objects
}

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// NeedRoot skips a test that has to act as other users.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("this test runs commands as other users, which needs root")
	}
}
