package main_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

func TestCommandGetsItsArgumentsByteForByte(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	got := s.Exits(0, "run", "--", "sh", "-c", `printf '[%s]' "$@"; printf '\0\377' >&2`, "sh", "a b", "", "$HOME", "*", "\xff\n")
	if want := "[a b][][$HOME][*][\xff\n]"; got.Stdout != want || got.Stderr != "\x00\xff" {
		t.Errorf("got %q and %q", got.Stdout, got.Stderr)
	}
	if size := s.Job("1").ResultSize; size != 0 {
		t.Errorf("a command's result has %d bytes", size)
	}
	if got := s.RunInput("one\ntwo", "run", "--stdin", "--", "cat"); got.Stdout != "one\ntwo" {
		t.Errorf("stdin came through as %+v", got)
	}
}

func TestCommandGetsTheSubmittersEnvironmentAndNoMore(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	// The service starts with what a careless parent leaves behind.
	binary, base := s.Binary, slices.Clone(s.Env)
	s.Binary = writeProgram(t, s.Home, "careless", "#!/bin/sh\ntrap '' HUP INT TSTP PIPE\numask 077\nexec "+binary+" \"$@\" 7<\"$0\"\n")
	s.Env = append(s.Env, "SERVICE_SECRET=1")
	s.Start()
	s.Binary, s.Env = binary, append(base, "KEPT=a", "REPLACED=old", "STINT_AFTER=9", "STINT_JOB_ID=9")

	got := strings.Split(s.OK("run", "--key", "k", "--env", "REPLACED=new", "--", "env"), "\n")
	want := append(base, "KEPT=a", "REPLACED=new", "STINT_JOB_ID=1", "STINT_KEY=k", "STINT_ATTEMPT=1")
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := s.OK("run", "--key", "c", "--clean-env", "--", "env"); got != "STINT_JOB_ID=2\nSTINT_KEY=c\nSTINT_ATTEMPT=1" {
		t.Errorf("with --clean-env: %q", got)
	}
	if got := s.OK("run", "--", "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"); strings.Count(got, "\t0000000000000000") != 2 {
		t.Errorf("signals are blocked or ignored:\n%s", got)
	}
	if got := s.OK("run", "--", "cat", "/proc/self/timerslack_ns"); got != "50000" {
		t.Errorf("the timer slack is %s ns", got)
	}
	if got := s.OK("run", "--", "ls", "/proc/self/fd"); got != "0\n1\n2\n3" { // 3 is the listing's own
		t.Errorf("open descriptors: %q", got)
	}
	submitter := exec.Command("sh", "-c", `umask 027; exec "$0" run -- sh -c 'umask; pwd'`, binary)
	submitter.Env, submitter.Dir = s.Env, s.Home
	if got, err := submitter.Output(); err != nil || string(got) != "0027\n"+s.Home+"\n" {
		t.Errorf("umask and directory: %q, %v", got, err)
	}
}

func TestFailuresOfACommandSayWhatIsAtFault(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	writeProgram(t, s.Home, "windows", "#!/bin/sh\r\necho\r\n")
	writeProgram(t, s.Home, "bare", "echo\n")
	writeProgram(t, s.Home, "mine", "#!/bin/sh\nexit 42\n")
	for _, c := range []struct {
		args          []string
		code, attempt int
		reason        string
	}{
		{[]string{"--", "no-such-program"}, 127, 1, `"no-such-program": command not found`},
		{[]string{"--", "./missing"}, 127, 1, `"./missing": no such file`},
		{[]string{"--", "./serve.log"}, 126, 1, `"./serve.log": permission denied`},
		{[]string{"--", "./windows"}, 126, 1, "interpreter is missing"},
		{[]string{"--", "./bare"}, 126, 1, "begins with #!"},
		{[]string{"--", "/"}, 126, 1, "is a directory"},
		{[]string{"--env", "PATH=/nowhere:.", "--", "mine"}, 42, 2, "exit code 42"},
		{[]string{"--", "sh", "-c", "kill -KILL 0"}, 137, 2, "SIGKILL"},
		{[]string{"--timeout", "300ms", "--", "sleep", "600"}, 143, 2, "timed out"},
	} {
		id := s.OK(append([]string{"submit", "--attempts", "2", "--retry-delay", "1ms"}, c.args...)...)
		job := s.Await(id, protocol.Failed)
		if job.ExitCode == nil || *job.ExitCode != c.code || int(job.Attempt) != c.attempt || !strings.Contains(job.Reason, c.reason) {
			t.Errorf("%q: got %s, want code %d on attempt %d and %q", c.args, s.OK("show", "--json", id), c.code, c.attempt, c.reason)
		}
	}
}

func TestARemovedDirectoryIsNamedAndTheProgramIsNot(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	s.OK("queue", "pause", "default")
	elsewhere := s.User
	elsewhere.Home = t.TempDir()
	ids := []string{elsewhere.OK("submit", "--", "sleep", "0"), elsewhere.OK("submit", "--", "./sleep")}
	if err := os.Remove(elsewhere.Home); err != nil {
		t.Fatal(err)
	}
	s.OK("queue", "resume", "default")
	for _, id := range ids {
		if reason := s.Await(id, protocol.Failed).Reason; !strings.Contains(reason, elsewhere.Home) || strings.Contains(reason, "sleep") {
			t.Errorf("the reason is %q", reason)
		}
	}
}

func TestBigOutputComesBackWhole(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	id := s.OK("submit", "--", "sh", "-c", "head -c 40000000 /dev/urandom | tee copy; seq 100000 >&2")
	s.Await(id, protocol.Succeeded)
	logs := s.Exits(0, "logs", id)
	if want := contentOf(s.Home, "copy"); len(want) != 40e6 || logs.Stdout != want || strings.Count(logs.Stderr, "\n") != 100000 {
		t.Errorf("got %d bytes of stdout and %d of stderr, which differ from what was printed", len(logs.Stdout), len(logs.Stderr))
	}
}

func TestPassingTheOutputLimitStopsTheJob(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t, "--max-output", "1MiB")
	for _, script := range []string{"yes", "head -c 1048577 /dev/zero; sleep 600", "head -c 1048577 /dev/zero >&2"} {
		job := s.Await(s.OK("submit", "--attempts", "2", "--", "sh", "-c", script), protocol.Failed)
		if !strings.Contains(job.Reason, "max-output") || job.Attempt != 1 {
			t.Errorf("%s: attempt %d, %q", script, job.Attempt, job.Reason)
		}
	}
}

func TestTheRunnerComputesChecksumsAndDoubles(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	for kind, want := range map[string]string{"double": "42", "checksum": fmt.Sprintf("%x", sha256.Sum256([]byte("21")))} {
		id := s.OK("submit", "--kind", kind, "--payload", "21")
		s.Await(id, protocol.Succeeded)
		if got := s.OK("result", id); got != want {
			t.Errorf("%s gave %q, want %q", kind, got, want)
		}
	}
}

func TestAJobFindsItsOwnService(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	first, second := s.OK("submit", "--kind", "double", "--payload", "1"), s.OK("submit", "--kind", "double", "--payload", "2")
	id := s.OK("submit", "--clean-env", "--after", first+","+second, "--", "sh", "-c",
		`for parent in $STINT_AFTER; do "$0" result $parent; done; STINT_DIR=/nowhere "$0" progress 3/4 nearly there; echo >told; `+untilReleased, s.Binary)
	awaitFile(t, s.Home, "told")
	if p := s.Job(id).Progress; p == nil || *p.Fraction != 0.75 || p.Text != "nearly there" {
		t.Errorf("the progress is %+v", p)
	}
	releaseJobs(t, s.Home)
	s.Await(id, protocol.Succeeded)
	if got := s.OK("logs", id); got != "24" {
		t.Errorf("the parents' results read as %q", got)
	}
	for _, c := range [][2]string{{"50%", "inside a job"}, {"101", "more than the whole"}, {"1/0", "more than the whole"}} {
		if got := s.Exits(2, "progress", c[0]).Stderr; !strings.Contains(got, c[1]) {
			t.Errorf("progress %s: %s", c[0], got)
		}
	}
}

// untilReleased is a script that waits for releaseJobs.
const untilReleased = "until [ -e released ]; do sleep 0.02; done"

func releaseJobs(t *testing.T, dir string) { writeProgram(t, dir, "released", "") }

// writeProgram has a child write the file: a descriptor of ours could be inherited
// by another test's fork, and the file could then not be run.
func writeProgram(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if out, err := exec.Command("sh", "-c", `printf %s "$1" >"$0" && chmod 755 "$0"`, path, text).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

func contentOf(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return string(text)
}

// awaitFile waits for a job to write a line to a file.
func awaitFile(t *testing.T, dir, name string) (text string) {
	t.Helper()
	stintbin.Eventually(t, "a line in "+name, func() bool {
		text = contentOf(dir, name)
		return strings.HasSuffix(text, "\n")
	})
	return text
}
