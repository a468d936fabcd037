package client_test

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/stinttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, changes ...func(*service.Config)) (*stinttest.Service, context.Context) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return stinttest.Start(t, changes...), ctx
}

// lossy is a connection that ends instead of passing on some of the replies that it gets.
type lossy struct {
	net.Conn
	lose func() bool
}

func (c lossy) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && c.lose() {
		return 0, errors.New("the reply was lost")
	}
	return n, err
}

func dialLossy(t *testing.T, s *stinttest.Service, options client.Options, lose func() bool) *client.Client {
	options.Connect = func(context.Context) (net.Conn, error) {
		conn, err := net.Dial("unix", s.Config.Socket)
		return lossy{conn, lose}, err
	}
	c := must(client.Dial(context.Background(), options))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestLostRepliesNeitherAddNorRepeatNorLoseAJob(t *testing.T) {
	s, ctx := start(t)
	var mu sync.Mutex
	random, runs := rand.New(rand.NewPCG(1, 1)), map[uint64]int{}
	c := dialLossy(t, s, client.Options{}, func() bool {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(6) == 0
	})
	worker := c.NewWorker(client.WorkerOptions{Concurrency: 4})
	worker.Handle("task", func(_ context.Context, a *client.Attempt) ([]byte, error) {
		mu.Lock()
		defer mu.Unlock()
		runs[a.ID]++
		return nil, nil
	})
	go func() { _ = worker.Run(ctx) }()

	const jobs = 200
	for want := uint64(1); want <= jobs; want++ {
		if answer := must(c.Submit(ctx, client.Spec{Kind: "task"})); answer.ID != want || answer.Duplicate {
			t.Fatalf("submit %d got %+v", want, answer)
		}
	}
	for id := uint64(1); id <= jobs; id++ {
		job := must(s.Client.Wait(ctx, id))
		mu.Lock()
		if job.State != client.Succeeded || runs[id] != 1 {
			t.Errorf("job %d is %s after %d runs", id, job.State, runs[id])
		}
		mu.Unlock()
	}
}

func TestAnUnansweredSubmitIsOutcomeUnknownWithItsKey(t *testing.T) {
	s, ctx := start(t)
	c := dialLossy(t, s, client.Options{ResendFor: 10 * time.Millisecond}, func() bool { return true })
	_, err := c.Submit(ctx, client.Spec{Kind: "task"})
	failure, _ := errors.AsType[*client.Error](err)
	if !errors.Is(err, client.ErrOutcomeUnknown) || errors.Is(err, client.ErrUnavailable) || must(s.Client.ShowKey(ctx, failure.Key)).ID != 1 {
		t.Fatalf("got %v", err)
	}
}

func TestNoServiceIsUnavailable(t *testing.T) {
	_, err := client.Dial(context.Background(), client.Options{Socket: filepath.Join(t.TempDir(), "none.sock")})
	if !errors.Is(err, client.ErrUnavailable) || !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("got %v", err)
	}
}

func TestAHandlersEndingBecomesTheJobs(t *testing.T) {
	s, ctx := start(t)
	untilStopped := func(ctx context.Context, _ *client.Attempt) ([]byte, error) { <-ctx.Done(); return nil, ctx.Err() }
	failWith := func(err error) client.Handler {
		return func(context.Context, *client.Attempt) ([]byte, error) { return nil, err }
	}
	rows := []struct {
		spec    client.Spec
		handler client.Handler
		state   client.State
		reason  string
	}{
		{client.Spec{Kind: "temporary", Attempts: 2, RetryDelay: 1}, failWith(errors.New("busy")), client.Failed, "attempt 2 failed: busy"},
		{client.Spec{Kind: "permanent", Attempts: 9}, failWith(client.Permanent(errors.New("no such account"))), client.Failed, "no such account"},
		{client.Spec{Kind: "lost"}, failWith(client.Lost(errors.New("the bank hung up"))), client.Unknown, "the bank hung up"},
		{client.Spec{Kind: "timeout", Timeout: 300 * time.Millisecond}, untilStopped, client.Failed, "timed out after 300ms"},
		{client.Spec{Kind: "deadline", Deadline: 300 * time.Millisecond}, untilStopped, client.Expired, "deadline passed"},
		{client.Spec{Kind: "panic"}, func(context.Context, *client.Attempt) ([]byte, error) { panic("oops") }, client.Failed, "panicked: oops"},
		{client.Spec{Kind: "huge"}, func(context.Context, *client.Attempt) ([]byte, error) { return make([]byte, 2<<20), nil }, client.Failed, "at most 1048576"},
	}
	worker := s.Client.NewWorker(client.WorkerOptions{})
	for _, row := range rows {
		worker.Handle(row.spec.Kind, row.handler)
	}
	go func() { _ = worker.Run(ctx) }()
	for _, row := range rows {
		job := must(s.Client.Wait(ctx, must(s.Client.Submit(ctx, row.spec)).ID))
		if job.State != row.state || !strings.Contains(job.Reason, row.reason) {
			t.Errorf("%s: the job is %s: %s", row.spec.Kind, job.State, job.Reason)
		}
	}
}

func TestAnAttemptRidesOutARestartAndAShutdown(t *testing.T) {
	s, ctx := start(t)
	started, finish, returned := make(chan struct{}), make(chan struct{}), make(chan error)
	worker := s.Client.NewWorker(client.WorkerOptions{})
	worker.Handle("task", func(ctx context.Context, _ *client.Attempt) ([]byte, error) {
		close(started)
		<-finish
		return nil, ctx.Err()
	})
	working, shutDown := context.WithCancel(ctx)
	go func() { returned <- worker.Run(working) }()
	must(s.Client.SubmitBatch(ctx, []client.Spec{{Kind: "task"}, {Kind: "task"}}))
	<-started
	err := s.Stop()
	shutDown()
	close(finish)
	if err = errors.Join(err, s.Restart(), <-returned); err != nil {
		t.Fatal(err)
	}
	if first, second := must(s.Client.Show(ctx, 1)), must(s.Client.Show(ctx, 2)); first.State != client.Succeeded || second.Attempt != 0 {
		t.Fatalf("got %+v and %+v", first, second)
	}
}

func TestCloseEndsCallsJoinsHandlersAndReportsWhatWasDone(t *testing.T) {
	s, ctx := start(t)
	c := must(s.Dial())
	started, waited := make(chan struct{}), make(chan error)
	var returned atomic.Bool
	worker := c.NewWorker(client.WorkerOptions{Linger: time.Minute})
	worker.Handle("task", func(ctx context.Context, _ *client.Attempt) ([]byte, error) {
		close(started)
		<-ctx.Done()
		returned.Store(true)
		return []byte("made it"), nil
	})
	go func() { _ = worker.Run(ctx) }()
	id := must(c.Submit(ctx, client.Spec{Kind: "task"})).ID
	go func() { _, err := c.Wait(ctx, id); waited <- err }()
	<-started
	if err := c.Close(); err != nil || !returned.Load() {
		t.Fatalf("Close returned %v before the handler did", err)
	}
	if err := <-waited; !errors.Is(err, client.ErrClosed) {
		t.Errorf("the pending wait got %v", err)
	}
	if result := must(s.Client.Result(ctx, id)); string(result) != "made it" {
		t.Errorf("the result is %q", result)
	}
}

func TestAnAbandonedClaimKeepsNoJob(t *testing.T) {
	s, ctx := start(t)
	options := client.SessionOptions{Kinds: []string{"task"}}
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if _, err := must(s.Client.NewSession(options)).Claim(brief, 1, time.Hour); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	must(s.Client.Submit(ctx, client.Spec{Kind: "task"}))
	if got := must(must(s.Client.NewSession(options)).Claim(ctx, 1, time.Hour)); len(got.Attempts) != 1 {
		t.Fatalf("got %+v", got)
	}
}
