package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/kinds"
	"github.com/stint/stint/service/protocol"
)

// linger is how long a runner with an unanswered claim waits for the next service.
const linger = 10 * time.Second

// settings is what a runner reads from its standard input.
type settings struct {
	Socket string
	Slots  int
	// Computes is set for the runner of the service's own user, which also takes the computed kinds.
	Computes bool
	Cgroup   *runnerCgroup
}

func socketFlag(socket string) string { return "--socket=" + socket }

// runRunner claims jobs for as long as the service that started it lives, and then
// finishes and reports what it holds.
func runRunner() error {
	var s settings
	if err := json.NewDecoder(os.Stdin).Decode(&s); err != nil {
		return fmt.Errorf("read the settings: %w", err)
	}
	if s.Cgroup != nil {
		defer s.Cgroup.leave()
	}
	// Standard error is a pipe to the service, whose death must not be ours.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	claiming, stopClaiming := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stopClaiming()
	claiming, disconnected := context.WithCancel(claiming)
	defer disconnected()

	c, err := client.Dial(claiming, client.Options{Socket: s.Socket})
	if err != nil {
		return err
	}
	defer c.Close()
	go func() {
		awaitRemoval(filepath.Dir(s.Socket))
		_ = c.Close() // stops the jobs: nobody is left to report them to
	}()

	pool, err := NewPool(socketFlag(s.Socket))
	if err != nil {
		return err
	}
	defer pool.Close()
	pool.cgroup = s.Cgroup

	worker := c.NewWorker(client.WorkerOptions{
		SessionOptions: client.SessionOptions{
			Name: fmt.Sprintf("runner:%d", os.Getpid()), Runner: true,
			OnDisconnect: func(error) { disconnected() },
		},
		Concurrency: s.Slots, Linger: linger,
	})
	worker.Handle(protocol.KindCommand, pool.Command)
	for _, name := range kinds.Names() {
		if kind, _ := kinds.Lookup(name); s.Computes && kind.Compute != nil {
			worker.Handle(name, compute(kind))
		}
	}
	return worker.Run(claiming)
}

func compute(kind kinds.Kind) client.Handler {
	return func(_ context.Context, attempt *client.Attempt) ([]byte, error) {
		result, err := kind.Compute(attempt.Payload)
		if err != nil {
			return nil, client.Permanent(err)
		}
		return result, nil
	}
}

// awaitRemoval returns once dir has been missing twice in a row, so that a directory
// which is only being replaced stops no job.
func awaitRemoval(dir string) {
	for misses := 0; misses < 2; {
		time.Sleep(time.Second)
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			misses++
		} else {
			misses = 0
		}
	}
}
