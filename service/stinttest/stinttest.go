// Package stinttest starts a throwaway Stint service for a test.
//
// The service is the real one, with its socket, its log and its runner, inside the
// test's process. The runner is the test binary started again, so importing this
// package is all that running commands needs.
package stinttest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/runner"
)

func init() { runner.Reexec() }

// Service is a running service on a directory of its own.
type Service struct {
	// Client is connected to it.
	Client *client.Client
	// Config is what it runs with. Changes count from the next Restart.
	Config service.Config

	stop  context.CancelFunc
	ended chan error
}

// Start starts a service that is removed when the test ends. Each change may adjust its configuration.
func Start(t testing.TB, changes ...func(*service.Config)) *Service {
	t.Helper()
	s, err := New(changes...)
	if err != nil {
		t.Fatalf("start a Stint service: %v", err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("stop the Stint service: %v", err)
		}
	})
	return s
}

// New is Start for examples and TestMain, which must call Close themselves.
func New(changes ...func(*service.Config)) (*Service, error) {
	dir, err := os.MkdirTemp("", "stinttest")
	if err != nil {
		return nil, err
	}
	s := &Service{Config: service.Defaults()}
	s.Config.Dir, s.Config.Socket, s.Config.Drain = dir, filepath.Join(dir, protocol.SocketName), 100*time.Millisecond
	for _, change := range changes {
		change(&s.Config)
	}
	if err = s.Restart(); err == nil {
		s.Client, err = s.Dial()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Dial returns another client, which the caller must close.
func (s *Service) Dial() (*client.Client, error) {
	return client.Dial(context.Background(), client.Options{Socket: s.Config.Socket})
}

// Stop stops the service in order, if it is running, and keeps its directory.
func (s *Service) Stop() error {
	if s.stop == nil {
		return nil
	}
	s.stop()
	s.stop = nil
	return <-s.ended
}

// Restart stops the service if it is running, and starts it on the same directory.
func (s *Service) Restart() error {
	if err := s.Stop(); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	config, ready, ended := s.Config, make(chan struct{}), make(chan error, 1)
	config.Ready = func() { close(ready) }
	go func() { ended <- service.Run(ctx, config) }()
	select {
	case <-ready:
		s.stop, s.ended = stop, ended
		return nil
	case err := <-ended:
		stop()
		return err
	}
}

// Close closes Client, stops the service and removes its directory.
func (s *Service) Close() error {
	var closeErr error
	if s.Client != nil {
		closeErr = s.Client.Close()
	}
	return errors.Join(closeErr, s.Stop(), os.RemoveAll(s.Config.Dir))
}
