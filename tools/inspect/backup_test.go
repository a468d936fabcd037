package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/stinttest"
)

func TestBackupAndVerifyBesideABusyService(t *testing.T) {
	t.Parallel()
	s := stinttest.Start(t, func(c *service.Config) {
		c.SegmentBytes, c.KeepEventBytes, c.SnapshotEvery = 4<<10, 48<<10, 100
		c.KeepJobs, c.KeepLibraryKeys, c.Slots = 40, 0, 0
	})
	old, err := s.Client.Submit(t.Context(), client.Spec{Kind: "never", Payload: []byte("held back")})
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	worker := s.Client.NewWorker(client.WorkerOptions{Concurrency: 4})
	worker.Handle("print", func(_ context.Context, attempt *client.Attempt) ([]byte, error) {
		_, err := fmt.Fprintln(attempt.Stdout(), "job", attempt.ID)
		return nil, err
	})
	load.Go(func() { _ = worker.Run(ctx) })
	for range 4 {
		load.Go(func() {
			for ctx.Err() == nil {
				if answer, err := s.Client.Submit(ctx, client.Spec{Kind: "print", Payload: make([]byte, 300)}); err == nil {
					_, _ = s.Client.Wait(ctx, answer.ID) // it may be forgotten already
				}
			}
		})
	}

	// Go on until retention has moved on between several copies.
	var dest string
	for beginnings := map[uint64]bool{}; len(beginnings) < 6; {
		dest = filepath.Join(t.TempDir(), "copy")
		committed := open(t, s.Config.Dir).LastSeq()
		verdict, err := Backup(t.Context(), open(t, s.Config.Dir), dest, Quiet)
		must(t, err)
		if again := verified(t, dest); !again.Sound || again.Hash != verdict.Hash || verdict.LastSeq < committed {
			t.Fatalf("a copy of events up to %d gave %+v, and then %+v", committed, verdict, again)
		}
		must(t, verified(t, s.Config.Dir).Err())
		beginnings[verdict.FirstSeq] = true
	}

	state, _ := latest(t, dest)
	restored := stinttest.Start(t, func(c *service.Config) { must(t, os.CopyFS(c.Dir, os.DirFS(dest))) })
	if job, err := restored.Client.Show(t.Context(), old.ID); err != nil || job.PayloadSize != len("held back") {
		t.Errorf("the old job is %+v, %v", job, err)
	}
	for job := range state.Select(inPhase(projection.Succeeded)) {
		var stdout strings.Builder
		if _, err := restored.Client.Logs(t.Context(), job.ID, client.LogOptions{}, &stdout, &stdout); err != nil || stdout.String() != fmt.Sprintln("job", job.ID) {
			t.Errorf("job %d printed %q, %v", job.ID, stdout.String(), err)
		}
	}
}

func TestBackupOfAServiceThatMovesOnMeanwhile(t *testing.T) {
	t.Parallel()
	s := newScript(t, 0, projection.Limits{KeepFor: time.Minute, KeepJobs: 100})
	s.submit(nil)
	s.report(s.claim(), projection.EndSucceeded, "", "one\n")
	s.submit(nil)
	s.claim()
	s.submit(nil)
	s.flush()
	dest, step := filepath.Join(t.TempDir(), "copy"), 0
	verdict, err := Backup(t.Context(), open(t, s.dir), dest, func(string, uint64, uint64) {
		switch step++; step {
		case 1: // Job 2 ends during the first pass over the output, and its file is gone before the second.
			s.report(2, projection.EndSucceeded, "", "two\n")
			must(t, os.Rename(filepath.Join(s.dir, "output/0/2.1.stdout"), filepath.Join(s.dir, "output/0/3.1.stdout")))
		case 2: // The log is pinned by now.
			s.pass(time.Hour)
		}
		s.flush()
	})
	must(t, err)
	s.end()
	if _, err := os.Stat(filepath.Join(dest, "output/0/3.1.stdout")); fmt.Sprint(phasesOf(verdict.state)) != "[succeeded accepted]" || err == nil {
		t.Fatalf("the copy has %v and %v", phasesOf(verdict.state), contents(t, dest))
	}
}

func TestBackupRefusesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	dir, empty := badNight(t), t.TempDir()
	before := contents(t, dir)
	for _, dest := range []string{dir, filepath.Join(dir, "copy"), filepath.Dir(dir), filepath.Join(dir, "seal")} {
		if _, err := Backup(t.Context(), open(t, dir), dest, Quiet); !errors.Is(err, protocol.Invalid) || !maps.Equal(before, contents(t, dir)) {
			t.Errorf("a copy to %s gave %v", dest, err)
		}
	}
	damaged := busyDirectory(t, 0, 1, false)
	spoil(t, damaged, "payload of key-")
	for _, dest := range []string{empty, filepath.Join(empty, "new")} {
		_, err := Backup(t.Context(), open(t, damaged), dest, Quiet)
		if left, _ := os.ReadDir(empty); !errors.Is(err, eventlog.ErrDamaged) || !strings.Contains(err.Error(), damaged) || len(left) > 0 {
			t.Errorf("got %v, and %v was left", err, left)
		}
	}
}
