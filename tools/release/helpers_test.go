package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	slowVariable = "STINT_TEST_RELEASE"
	module       = "github.com/stint/stint"
	testVersion  = "0.9.0"
)

// shell runs scripts as a user would type them, in one directory and environment.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func newShell(t *testing.T, env ...string) shell { return shell{t, t.TempDir(), env} }

func (s shell) with(env ...string) shell {
	s.env = append(slices.Clone(s.env), env...)
	return s
}

func (s shell) try(script string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return output(cmd)
}

func (s shell) run(script string, args ...string) string {
	s.t.Helper()
	printed, err := s.try(script, args...)
	if err != nil {
		s.t.Fatalf("%v\n%s", err, printed)
	}
	return printed
}

func (s shell) prints(want, script string, args ...string) {
	s.t.Helper()
	if printed := s.run(script, args...); !strings.Contains(printed, want) {
		s.t.Fatalf("%s printed no %q:\n%.2000s", script, want, printed)
	}
}

// developer has Go and git, and git speaks to nothing but files.
func developer(t *testing.T) shell {
	return newShell(t, os.Environ()...).with("GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file")
}

// publishSource returns a repository whose one commit is this working tree, tagged as a release.
func publishSource(t *testing.T) string {
	if os.Getenv(slowVariable) == "" {
		t.Skip("this test builds and installs a release; set " + slowVariable + "=1 to run it")
	}
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	sh := developer(t)
	sh.run(`git init -q .
		git --work-tree "$1" add -A
		git -c user.name=test -c user.email=test@example.invalid commit -q -m source
		git checkout -q -- .
		git tag "v$2"`, root, testVersion)
	return sh.dir
}

// runsAJob uses the stint in bin, with nothing else on the path, and leaves its service running until the test ends.
func runsAJob(t *testing.T, bin string) shell {
	t.Helper()
	user := newShell(t, "PATH="+bin)
	user = user.with("HOME=" + user.dir)
	t.Cleanup(func() { _, _ = user.try("stint stop") })
	if found, err := user.try("command -v go"); err == nil {
		t.Fatalf("%s is on the path", found)
	}
	user.prints("job 1 ran", `stint run -- /bin/sh -c 'echo job $STINT_JOB_ID ran'`)
	return user
}
