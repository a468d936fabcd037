package httpapi_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

// curl makes a request as another user, and returns the body and then the status.
func curl(t *testing.T, user *stintbin.User, socket, path string, args ...string) string {
	t.Helper()
	as := *user
	as.Binary = "curl"
	return as.OK(append([]string{"-sS", "-w", "%{http_code}", "--unix-socket", socket, "http://stint" + path}, args...)...)
}

func TestUsersOfASharedServiceSeeOnlyTheirOwn(t *testing.T) {
	need(t, "curl")
	t.Parallel()
	s := stintbin.StartShared(t)
	ann, bob, socket := s.As(40001), s.As(40002), filepath.Join(s.Home, service.HTTPSocketName)
	expect := func(got, part, status string) {
		t.Helper()
		if !strings.Contains(got, part) || !strings.HasSuffix(got, status) {
			t.Errorf("got %s, want %s with %s", got, status, part)
		}
	}
	expect(curl(t, ann, socket, "/v1/jobs", "-d", `{"kind": "k", "payload": "", "queue": "anns", "key": "same"}`), `"id":1`, "201")
	expect(curl(t, ann, socket, "/v1/jobs/1"), `"owner":"uid:40001"`, "200")
	for _, path := range []string{"/v1/jobs/1", "/v1/jobs/1/wait", "/v1/jobs/1/result", "/v1/jobs/1/output/stdout", "/v1/jobs/1/events", "/v1/events?job=1"} {
		expect(curl(t, bob, socket, path), "not_found", "404")
	}
	expect(curl(t, bob, socket, "/v1/jobs/1/cancel", "-XPOST"), "not_found", "404")
	expect(curl(t, bob, socket, "/v1/workers/w/claim", "-d", `{"kinds": ["k"]}`), `"jobs":[]`, "200")
	expect(curl(t, bob, socket, "/v1/queues/anns", "-XPATCH", "-d", `{"paused": true}`), "forbidden", "403")
	expect(curl(t, bob, socket, "/v1/jobs", "-d", `{"kind": "k", "payload": "", "key": "same"}`), `"id":2`, "201")

	for user, want := range map[*stintbin.User]struct {
		accepted, notFound float64
		anns, everyones    bool
	}{ann: {1, 0, true, false}, bob: {1, 7, false, false}, &s.User: {2, 7, true, true}} {
		page := strings.TrimSuffix(curl(t, user, socket, "/metrics"), "200")
		expectSamples(t, samples(t, page), map[string]float64{"stint_jobs_accepted_total": want.accepted, "stint_refusals_total http not_found": want.notFound})
		if strings.Contains(page, "anns") != want.anns || strings.Contains(page, "stint_commit_") != want.everyones {
			t.Errorf("the user at %s sees:\n%s", user.Home, page)
		}
	}
}

func TestACommandsResultIsItsStdout(t *testing.T) {
	need(t, "curl")
	t.Parallel()
	s := stintbin.Start(t)
	s.OK("run", "--shell", "--", "echo out; echo err >&2")
	if got := curl(t, &s.User, filepath.Join(filepath.Dir(s.Socket), service.HTTPSocketName), "/v1/jobs/1/result"); got != "out\n200" {
		t.Errorf("got %q", got)
	}
}

func TestAPrivateServiceRefusesOtherUsersWhateverTheSocketsMode(t *testing.T) {
	need(t, "curl")
	t.Parallel()
	s := stintbin.New(t)
	stranger, socket := s.As(40001), filepath.Join(s.Home, service.HTTPSocketName)
	s.Socket = filepath.Join(s.Home, "private.sock")
	s.Env = append(s.Env, "STINT_SOCKET="+s.Socket)
	s.Start()
	if mode := must(os.Stat(socket)).Mode().Perm(); mode != 0o600 {
		t.Errorf("the socket's mode is %o", mode)
	}
	if err := os.Chmod(socket, 0o666); err != nil {
		t.Fatal(err)
	}
	if got := curl(t, stranger, socket, "/v1/status"); !strings.Contains(got, "--shared") || !strings.HasSuffix(got, "403") {
		t.Errorf("got %s", got)
	}
}

const gatedWorker = `
import os, time, stint
def gated(job):
    job.write("before\n")
    print(job.id, file=open("ran", "a"), flush=True)
    while not os.path.exists("go"):
        time.sleep(0.01)
    job.write("after\n")
    return job.payload
stint.Worker(stint.Client(), {"gated": gated}).run()
`

func TestPythonWorkerRidesOutACrashOfTheService(t *testing.T) {
	need(t, "python3")
	t.Parallel()
	s := stintbin.Start(t)
	python := s.User
	python.Binary = strings.TrimSpace(run(t, s.Dir, "python3", "-c", "import sys; print(sys.executable)"))
	worker := python.Command("-B", "-c", gatedWorker)
	worker.Env, worker.Stderr = append(worker.Env, "PYTHONPATH="+must(filepath.Abs("../../docs/python"))), t.Output()
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	ran := func() string { text, _ := os.ReadFile(filepath.Join(s.Home, "ran")); return string(text) }

	s.OK("submit", "--kind", "gated", "--payload", "one")
	stintbin.Eventually(t, "the job to run", func() bool { return ran() != "" })
	s.Kill()
	if err := os.WriteFile(filepath.Join(s.Home, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s.Start()
	s.Await("1", protocol.Succeeded)
	s.Restart() // now its claim is waiting
	s.Await(s.OK("submit", "--kind", "gated", "--payload", "two"), protocol.Succeeded)
	if logs, result := s.OK("logs", "1"), s.OK("result", "1"); logs != "before\nafter" || result != "one" || ran() != "1\n2\n" {
		t.Errorf("the output is %q, the result %q, and the runs %q", logs, result, ran())
	}
	if err := worker.Process.Signal(syscall.SIGTERM); err != nil || worker.Wait() != nil {
		t.Errorf("at SIGTERM the worker ended with %v, %v", err, worker.ProcessState)
	}
}
