package limits

import (
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

func TestSteadyLoadLevelsOffWithAnOldJobAndEndlessRetries(t *testing.T) {
	t.Parallel()
	const cycles, fresh, retrying = 45, 2000, 50
	s := start(t, "--keep-jobs", "1000", "--keep-library-keys", "0", "--keep-event-bytes", "2MiB", "--snapshot-every", "5000")
	c := s.Client()
	old := must(c.Submit(t.Context(), client.Spec{Kind: "held", Payload: []byte("the old job")}))
	offer(t, c, retrying, client.Spec{Kind: "failing", Priority: 1, Attempts: protocol.MaxAttempts, RetryDelay: protocol.NoDelay})
	delayed := must(c.Show(t.Context(), must(c.Submit(t.Context(), client.Spec{Kind: "held", Delay: time.Hour})).ID))
	session := must(c.NewSession(client.SessionOptions{Kinds: []string{"task", "failing"}}))

	var reports []client.Report
	u := cycle(t, s, cycles, func() {
		offer(t, c, fresh, client.Spec{Kind: "task", Payload: make([]byte, 100)})
		for done := 0; done < fresh; {
			attempts := must(session.ReportAndClaim(t.Context(), reports, 250)).Attempts
			reports = nil
			for _, a := range attempts {
				if a.Kind == "failing" {
					reports = append(reports, a.Ended(protocol.OutcomeTemporary, "not yet"))
					continue
				}
				if done++; done == fresh {
					must(a.Stdout().Write(make([]byte, 256<<10)))
				}
				reports = append(reports, a.Succeeded(a.Payload))
			}
		}
	})
	level(t, "disk", u.disk, 1.25, 1<<20)

	status, retried := must(c.Status(t.Context())), must(c.Show(t.Context(), old.ID+1))
	if status.FirstSeq < status.Seq/2 || retried.Attempt < cycles || retried.State.Final() {
		t.Errorf("history runs from event %d to %d, and a failing job is %s at attempt %d", status.FirstSeq, status.Seq, retried.State, retried.Attempt)
	}
	s.Restart()
	held := must(must(c.NewSession(client.SessionOptions{Kinds: []string{"held"}})).Claim(t.Context(), 2, 0))
	if len(held.Attempts) != 1 || string(held.Attempts[0].Payload) != "the old job" {
		t.Errorf("the old job is not whole, or not alone: %+v", held)
	}
	if due := must(c.Show(t.Context(), delayed.ID)).Ready; !due.Equal(delayed.Submitted.Add(time.Hour)) {
		t.Errorf("a job submitted at %s with an hour's delay is due at %s", delayed.Submitted, due)
	}
}

func TestTheLogGoesOnWhenClientsWantEveryDescriptor(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	binary, limited := s.Binary, filepath.Join(s.Home, "limited")
	// Installed by another process, since a descriptor that a fork of this one holds would keep it from running.
	install := s.Command()
	install.Path, install.Args = "/bin/sh", []string{"sh", "-c", `printf '#!/bin/sh\nulimit -n 80 && exec %s "$@"\n' "$1" >"$0" && chmod +x "$0"`, limited, binary}
	must(0, install.Run())
	s.Binary = limited
	s.Start("--segment-bytes", "4KiB", "--keep-event-bytes", "64KiB", "--snapshot-every", "20")
	s.Binary = binary
	c := s.Client()
	session := must(c.NewSession(client.SessionOptions{Kinds: []string{"task"}}))

	served, refusals := crowd(s, os.Getuid(), 150)
	defer closeAll(served)
	if len(served) == 0 || len(served) >= 80 {
		t.Fatalf("%d clients were served", len(served))
	}
	for _, refusal := range refusals {
		wantRefusal(t, refusal, protocol.Unavailable, "descriptor limit")
	}
	for range 150 {
		web := must(net.Dial("unix", must(c.Status(t.Context())).HTTPSocket))
		defer web.Close()
	}

	payload, jobs := bytes.Repeat([]byte("x"), 4<<10), 0
	stintbin.Eventually(t, "many rolls, and old segments to go", func() bool {
		must(c.Submit(t.Context(), client.Spec{Kind: "task", Payload: payload}))
		a := must(session.Claim(t.Context(), 1, time.Minute)).Attempts[0]
		must(io.WriteString(a.Stdout(), "printed"))
		must(session.ReportAndClaim(t.Context(), []client.Report{a.Succeeded(a.Payload)}, 0))
		jobs++
		return jobs >= 20 && must(c.Status(t.Context())).FirstSeq > 1
	})
	if status := must(c.Status(t.Context())); status.Jobs.Succeeded != jobs || !bytes.Equal(must(c.Result(t.Context(), 1)), payload) {
		t.Errorf("of %d jobs: %+v", jobs, status.Jobs)
	}
	if code := s.Stop(); code != 0 || bytes.Contains([]byte(s.Log()), []byte("too many open files")) {
		t.Errorf("the service exited %d, or ran out of descriptors", code)
	}
	s.OK("verify")
}

type byteCount int64

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

func TestAGigabyteOfOutputComesBackThroughLittleMemory(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t)
	c := s.Client()
	id := must(c.Submit(t.Context(), must(client.Command("sh", "-c", "yes 0123456789 | head -c 1000000000")))).ID
	var printed byteCount
	// Logs holds what it copied against the checksum that the runner made.
	last := must(c.Logs(t.Context(), id, client.LogOptions{Follow: true}, &printed, io.Discard))
	if printed != 1e9 || !last.Sealed || last.State != client.Succeeded {
		t.Errorf("%d bytes came back of a job that is %s", printed, last.State)
	}
	for _, pid := range s.Processes() {
		peak := statusBytes(pid, "VmHWM")
		if t.Logf("a process peaked at %d MiB", peak>>20); peak > 200<<20 {
			t.Errorf("that is too much")
		}
	}
}
