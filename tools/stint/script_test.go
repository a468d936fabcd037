package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/stint/stint/tools/stint/stintbin"
)

// TestScripts runs testdata/script on the real binary. Each script has a data directory of its own, and two more commands:
//
//	exits CODE ARG...   run stint, and expect that exit code
//	await ID STATE      wait until the job is in the state
func TestScripts(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("testdata/script/*.txt")
	if err != nil || len(scripts) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txt"), func(t *testing.T) {
			t.Parallel()
			s := stintbin.New(t)
			testscript.Run(t, testscript.Params{
				Files: []string{script},
				Setup: func(env *testscript.Env) error {
					env.Vars = append(append(env.Vars, s.Env...), "TZ=UTC", "XDG_CONFIG_HOME="+filepath.Join(env.WorkDir, "config"))
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": scriptExits, "await": scriptAwait(t, s)},
			})
		})
	}
}

func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec("stint", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exited %d, want %s", code, args[0])
	}
}

func scriptAwait(t *testing.T, s *stintbin.Service) func(*testscript.TestScript, bool, []string) {
	return func(_ *testscript.TestScript, _ bool, args []string) {
		stintbin.Eventually(t, "job "+args[0]+" to be "+args[1], func() bool { return string(s.Job(args[0]).State) == args[1] })
	}
}

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%.3000s", part, text)
		}
	}
}

func mustEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.3000s, want %.3000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func mustDo(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// background is a command whose stdout and stderr can be read while it runs.
type background struct {
	*exec.Cmd
	t      *testing.T
	output string
}

func inBackground(t *testing.T, cmd *exec.Cmd) *background {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	mustDo(t, err)
	defer file.Close()
	cmd.Stdout, cmd.Stderr = file, file
	mustDo(t, cmd.Start())
	return &background{cmd, t, file.Name()}
}

func (b *background) awaitOutput(text string) {
	b.t.Helper()
	stintbin.Eventually(b.t, "the output "+text, func() bool {
		output, _ := os.ReadFile(b.output)
		return bytes.Contains(output, []byte(text))
	})
}

// ends waits for the command, checks its exit code and returns its output.
func (b *background) ends(code int) string {
	b.t.Helper()
	_ = b.Wait()
	output, _ := os.ReadFile(b.output)
	mustEqual(b.t, "exit code after "+string(output), b.ProcessState.ExitCode(), code)
	return string(output)
}
