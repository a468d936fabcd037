package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/remote"
)

// remoteWorkers has 1, 10 and 100 workers, each on a TLS connection of its own over loopback,
// finish one job and claim the next. Each number begins with a backlog of at least the trial's size.
func remoteWorkers(t *wideTrial) error {
	far, err := listenOnLoopback(t.ctx, t.server)
	if err != nil {
		return err
	}
	for _, workers := range []int{1, 10, 100} {
		t.via = t.server
		if err := t.drive("", t.size, filling); err != nil {
			return err
		}
		t.via = far
		working := load{connections: workers, pattern: draining(1), within: t.loadTime(), warm: t.size > 2*workers*warmSteps}
		if err := t.drive(fmt.Sprintf("a job, with %d at work", workers), 0, working); err != nil {
			return err
		}
	}
	return nil
}

// remoteServer is Stint reached as from another machine, by an identity that is granted the queue.
type remoteServer struct {
	*stintServer
	address, credential string
}

func listenOnLoopback(ctx context.Context, s *stintServer) (remoteServer, error) {
	far := remoteServer{stintServer: s, credential: filepath.Join(s.dir, "worker.pem")}
	s.stop()
	s.args = append(s.args, "--listen=127.0.0.1:0")
	if err := s.start(ctx); err != nil {
		return far, err
	}
	_, issueErr := output(s.command(ctx, "cert", "issue", "worker", "--out", far.credential))
	_, grantErr := s.admin.SetQueue(ctx, protocol.SetQueue{Name: protocol.DefaultQueue, Grant: []string{"cert:worker"}})
	status, statusErr := s.admin.Status(ctx)
	if at := slices.IndexFunc(status.Settings, func(setting protocol.Setting) bool { return setting.Name == "listen" }); at >= 0 {
		far.address = status.Settings[at].Value
	}
	return far, errors.Join(issueErr, grantErr, statusErr)
}

func (s remoteServer) connect(ctx context.Context) (connection, error) {
	c, err := remote.Dial(ctx, s.address, s.credential)
	return &stintConnection{client: c}, err
}
