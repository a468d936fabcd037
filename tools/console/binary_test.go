package console

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/inspect"
	"github.com/stint/stint/tools/stint/stintbin"
)

// ui starts `stint ui`, and returns the link that it prints.
func ui(t testing.TB, user *stintbin.User) (link string, process *exec.Cmd) {
	process = user.Command("ui")
	stdout := must(process.StdoutPipe())
	must(0, process.Start())
	t.Cleanup(func() { _ = process.Wait() }) // the end of the test kills it
	return strings.TrimSpace(must(bufio.NewReader(stdout).ReadString('\n'))), process
}

func TestClosingUnderLoadChangesNoJob(t *testing.T) {
	s := stintbin.Start(t)
	c := s.Client()
	running := start(c, client.Spec{Kind: "long"})
	link, process := ui(t, &s.User)

	ctx, stop := context.WithTimeout(t.Context(), stintbin.Patience)
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	var answered atomic.Int64
	load.Go(func() {
		for batches := 0; batches < 500 && ctx.Err() == nil; batches++ {
			_, _ = c.SubmitBatch(ctx, slices.Repeat([]client.Spec{{Kind: "checksum"}}, 20))
		}
	})
	for _, path := range []string{"frame", "overview", "jobs", "jobs/1", "jobs/1/output", "jobs?at=3"} {
		load.Go(func() {
			for ctx.Err() == nil {
				response, err := http.Get(link + "api/" + path)
				if err != nil {
					return
				}
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
				answered.Add(1)
			}
		})
	}
	silent := must(net.Dial("tcp", must(url.Parse(link)).Host)) // a browser opens connections that it never uses
	defer silent.Close()
	stintbin.Eventually(t, "the load to be under way", func() bool { return answered.Load() > 100 })

	must(0, process.Process.Signal(os.Interrupt))
	defer context.AfterFunc(ctx, func() { _ = process.Process.Kill() })()
	if err := process.Wait(); err != nil {
		t.Errorf("the console ended with %v", err)
	}
	if n := must(c.Status(t.Context())).Jobs; n.Canceled+n.Unknown+n.Failed > 0 {
		t.Errorf("afterwards the jobs are %+v", n)
	}
	if job := must(c.Show(t.Context(), running.ID)); job.State != protocol.Running || job.CancelRequested {
		t.Errorf("the job that was being watched is %+v", job)
	}
}

func TestAUserOfASharedServiceSeesOnlyTheirOwnJobs(t *testing.T) {
	s := stintbin.StartShared(t)
	user := s.As(54321)
	start(s.Client(), client.Spec{Kind: "private", Queue: "secret"}).end(protocol.OutcomeSucceeded, "")
	submit(s.Client(), client.Spec{Kind: "private"})
	own := user.OK("submit", "--kind", "mail", "--payload", "hello")
	user.OK("cancel", user.OK("submit", "--kind", "mail", "--payload", "oops"))
	link, _ := ui(t, user)

	if f := awaitHistory(t, link); f.Timeline != nil || !strings.Contains(f.NoPast, "every user's jobs") || f.Jobs != (protocol.Counts{Accepted: 1, Canceled: 1}) {
		t.Errorf("the frame is %+v", f)
	}
	if got := get[overviewReply](t, link, "overview"); len(got.Queues) != 1 || total(got.Chart.Succeeded) != 0 ||
		total(got.Chart.Unsuccessful) != 1 || got.Chart.Depth[got.Window.Columns-1] != 1 {
		t.Errorf("the overview has %d queues and the chart %+v", len(got.Queues), got.Chart)
	}
	if got := get[jobsReply](t, link, "jobs"); len(got.Jobs) != 2 {
		t.Errorf("the list is %+v", got)
	}
	if got := get[jobReply](t, link, "jobs/"+own); len(got.Story.Entries) == 0 {
		t.Error("the user's own job has no story")
	}
	fetch[protocol.Error](t, http.StatusNotFound, link, "jobs/1")
	fetch[protocol.Error](t, http.StatusNotFound, link, "jobs/1/output")
	fetch[protocol.Error](t, http.StatusBadRequest, link, "jobs?at=5")
	cancel := must(http.NewRequest(http.MethodPost, link+"api/jobs/2/cancel", nil))
	cancel.Header.Set("Origin", originOf(link))
	if response, body := send(cancel); response.StatusCode != http.StatusNotFound {
		t.Errorf("canceling another user's job: %s", body)
	}
}

func TestAReadOnlyCopyIsShown(t *testing.T) {
	s := stintbin.Start(t)
	reader := s.As(54321)
	submit(s.Client(), client.Spec{Kind: "mail"})
	s.Stop()
	copied := filepath.Join(s.Home, "copy")
	must(0, os.CopyFS(copied, os.DirFS(s.Dir))) // root's, and only readable for others
	reader.Env = append(reader.Env, "STINT_DIR="+copied)
	link, _ := ui(t, reader)
	if f := awaitHistory(t, link); f.Timeline == nil || f.Damage != nil || f.Jobs.Accepted != 1 {
		t.Errorf("the frame is %+v", f)
	}
	if got := get[frame](t, link, "frame?at=1"); got.Problem != nil || got.Jobs.Accepted != 0 {
		t.Errorf("after the first event, the frame is %+v", got)
	}
}

func TestACrashIsMarkedAndToldWhileTheConsoleIsOpen(t *testing.T) {
	s := stintbin.Start(t)
	submit(s.Client(), client.Spec{Kind: "mail"})
	link, _ := ui(t, &s.User)
	awaitHistory(t, link)
	s.Restart()
	stintbin.Eventually(t, "the slider to mark the crash, and the story to tell of it", func() bool {
		f := get[frame](t, link, "frame")
		return f.Service != nil && len(f.Timeline.Marks) == 1 && f.Timeline.Marks[0].Kind == "crash" &&
			slices.ContainsFunc(get[jobReply](t, link, "jobs/1").Story.Entries, func(e inspect.Entry) bool { return e.Type == "service_crashed" })
	})
}
