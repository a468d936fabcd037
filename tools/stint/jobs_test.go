package main

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

// gated prints a word, waits for the file "go", and prints another.
const gated = "echo before; until test -e go; do sleep 0.02; done; echo after"

func openGate(t *testing.T, s *stintbin.Service) {
	mustDo(t, os.WriteFile(filepath.Join(s.Home, "go"), nil, 0o600))
}

func TestCtrlCDetachesFromARun(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	run := inBackground(t, s.Command("run", "--shell", "--", gated))
	run.awaitOutput("before")
	mustDo(t, run.Process.Signal(os.Interrupt))
	mustContain(t, run.ends(130), "detached from job 1")
	openGate(t, s)
	mustEqual(t, "output", s.OK("logs", "-f", "1"), "before\nafter")
	s.OK("wait", "1")
}

func TestRunAndWaitRideOutARestart(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	run := inBackground(t, s.Command("run", "--shell", "--", gated))
	run.awaitOutput("before")
	wait := inBackground(t, s.Command("wait", "1"))
	stintbin.Eventually(t, "the runner, run, wait and status to be connected", func() bool { return statusOf(t, s).Connections >= 4 })
	s.Kill()
	openGate(t, s)
	s.Start()
	mustEqual(t, "run's output", run.ends(0), "before\nafter\n")
	mustEqual(t, "wait's output", wait.ends(0), "1 succeeded\n")
}

func TestRetryingTheFailedJobsTwiceMakesTwelve(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	batch := strings.Repeat(`{"argv":["false"]}`+"\n"+strings.Repeat(`{"kind":"double","payload":"1"}`+"\n", 24), 12)
	mustEqual(t, "submit's code", s.RunInput(batch, "submit", "--batch", "-").Code, 0)
	s.Exits(1, "wait", "--all")
	first := s.OK("retry", "--state", "failed")
	s.Exits(1, "wait", first)
	second := s.Exits(0, "retry", "--state", "failed")
	mustEqual(t, "the second retry's ids", second.Stdout, first+"\n")
	mustContain(t, second.Stderr, "0 new jobs", "left out 12 jobs", "--again")
	mustEqual(t, "jobs", len(strings.Fields(s.OK("list", "--ids"))), 312)

	mustContain(t, s.Exits(0, "retry", "--all", "--again").Stderr, "12 new jobs")
	mustEqual(t, "jobs after --again", len(strings.Fields(s.OK("list", "--ids"))), 324)
}

func TestFiltersSpanManyRequests(t *testing.T) {
	t.Parallel()
	const n = 2*protocol.MaxBatch + 7
	s := stintbin.Start(t)
	mustEqual(t, "submit's code", s.RunInput(strings.Repeat(`{"payload":""}`+"\n", n), "submit", "--kind", "mine", "--batch", "-").Code, 0)
	table := s.Exits(0, "list")
	mustEqual(t, "table rows", strings.Count(table.Stdout, "\n"), 1+mostRows)
	mustContain(t, table.Stderr, "cut short")
	mustEqual(t, "unfinished", strings.Count(s.Exits(8, "wait", "--all", "--max-wait", "10ms").Stdout, "accepted"), n)
	canceled := stintbin.JSON[protocol.Job](t, s.OK("cancel", "--json", "--kind", "mine"))
	mustEqual(t, "canceled", len(canceled), n)
	for i, job := range canceled {
		mustEqual(t, "job", fmt.Sprint(job.ID, job.State, job.Kind), fmt.Sprint(i+1, protocol.Canceled, "mine"))
	}
	s.Exits(6, "wait", "--all")
	mustEqual(t, "retried", len(strings.Fields(s.OK("retry", "--state", "canceled"))), n)
	mustEqual(t, "listed", strings.Count(s.OK("list", "--json"), `"id"`), 2*n)
}

func TestABatchOnAPipeIsAnsweredLineByLine(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	submit := s.Command("submit", "--batch", "-")
	in, _ := submit.StdinPipe()
	out, _ := submit.StdoutPipe()
	mustDo(t, submit.Start())
	for answers, id := bufio.NewScanner(out), 1; id <= 2; id++ {
		fmt.Fprintln(in, `{"argv":["true"]}`)
		answers.Scan()
		mustEqual(t, "answer", answers.Text(), fmt.Sprint(id))
	}
	mustDo(t, in.Close())
	mustDo(t, submit.Wait())
}

func TestLongOutputAndHugeRequests(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	output := s.Exits(0, "run", "--", "seq", "400000").Stdout
	mustEqual(t, "lines", strings.Count(output, "\n"), 400000)
	mustEqual(t, "tail", s.Exits(0, "logs", "--tail", "100000", "1").Stdout, output[strings.Index(output, "300001"):])
	mustEqual(t, "result", stintbin.JSON[map[string]any](t, s.OK("result", "--json", "1"))[0]["result_base64"], any(base64.StdEncoding.EncodeToString([]byte(output))))

	huge := slices.Repeat([]string{strings.Repeat("x", 100_000)}, 12)
	mustContain(t, s.Exits(2, append([]string{"submit", "--", "true"}, huge...)...).Stderr, "too_large")
	parents := s.RunInput(strings.Repeat(`{"kind":"mine","payload":""}`+"\n", 5000), "submit", "--batch", "-").Stdout
	mustEqual(t, "parents", len(s.Job(s.OK("submit", "--after", parents, "--", "true")).After), 5000)
}

func TestJobTextNeverActsOnATerminal(t *testing.T) {
	t.Parallel()
	const hostile = "\x1b[2J\u009b1m\u202e\r\x7f"
	s := stintbin.Start(t)
	submit := []string{"submit", "--key", hostile, "--label", hostile, "--group", hostile, "--env", "A=" + hostile, "--", hostile}
	for _, args := range [][]string{
		submit, {"wait", "1"}, submit, {"submit", "--key", hostile, "--", "true"}, {"list"}, {"show", "--env", "1"}, {"result", "1"},
		{"schedule", "add", "s", "--every", "1h", "--", hostile}, {"schedule", "list"}, {"list", "--" + hostile},
	} {
		for _, format := range [][]string{nil, {"--json"}} {
			r := s.Run(append(format, args...)...)
			if said := r.Stdout + r.Stderr; said == "" || strings.ContainsFunc(strings.ReplaceAll(said, "\n", ""), human.IsControl) {
				t.Errorf("%q %q printed %q", format, args, said)
			}
		}
	}
	mustEqual(t, "the label in JSON", s.Job("1").Label, hostile)
}

func TestASecondUserSeesNothingOfTheFirst(t *testing.T) {
	t.Parallel()
	stintbin.NeedRoot(t)
	s := stintbin.StartShared(t)
	first, second := s.As(61001), s.As(61002)
	id := first.OK("submit", "--key", "k", "--kind", "mine", "--payload", "first's")
	for _, args := range [][]string{{"show"}, {"result"}, {"logs"}, {"cancel"}, {"wait"}, {"retry"}, {"resolve", "--as", "failed", "--note", "x"}} {
		theirs, missing := second.Exits(5, append(args, id)...), second.Exits(5, append(args, "9")...)
		mustEqual(t, "the answer about another's job", strings.ReplaceAll(theirs.Stderr, id, "9"), missing.Stderr)
	}
	second.Exits(5, "submit", "--after", id, "--", "true")
	mustEqual(t, "the second user's list", second.OK("list", "--ids")+second.OK("cancel", "--all"), "")
	mustContain(t, second.Exits(1, "queue", "pause", "default").Stderr, "forbidden")
	mustContain(t, second.Exits(1, "stop").Stderr, "forbidden")

	// The first user's job is ahead in the queue, so a worker that could take it would have.
	own := second.OK("submit", "--key", "k", "--kind", "mine", "--payload", "second's")
	inBackground(t, second.Command("work", "--kind", "mine", "--", "cat"))
	second.OK("wait", own)
	mustEqual(t, "result", second.OK("result", own), "second's")
	mustEqual(t, "the first user's job", s.Job(id).State, protocol.Accepted)
	mustEqual(t, "who runs a command", second.OK("run", "--", "id", "-u"), "61002")

	s.OK("queue", "grant", "default", "61002")
	first.OK("wait", id)
}

func TestAnotherUsersServiceNeedsTrust(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	host, guest := s.As(61003), s.As(61004)
	socket := filepath.Join(host.Home, "sock")
	host.OK("serve", "--detach", "--shared", "--dir", "data", "--socket", socket)
	mustContain(t, guest.Exits(1, "status", "--socket", socket).Stderr, "nothing was sent")
	guest.OK("status", "--socket", socket, "--trust", "61003")
}
