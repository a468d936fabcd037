package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

const jobKind = "bench"

// raisedBounds are the only settings that differ from Stint's defaults.
var raisedBounds = []string{"--capacity=1000000000", "--capacity-bytes=1TiB", "--keep-jobs=1000000000", "--keep-bytes=1TiB"}

func stintVersion(ctx context.Context, b *bench) (string, error) {
	text, err := output(command(ctx, b.root, b.stint, "version", "--json"))
	if err != nil {
		return "", err
	}
	var version struct{ Build string }
	err = json.Unmarshal([]byte(text), &version)
	return "build " + version.Build, err
}

// stintServer is the real binary, reached through the public client.
type stintServer struct {
	*process
	binary, dir string
	args        []string
	admin       *client.Client
	// shape, if set, changes each job before it is submitted.
	shape func(number int, spec *client.Spec)
}

func (b *bench) startStint(ctx context.Context, dir string, args ...string) (*stintServer, error) {
	s := &stintServer{binary: b.stint, dir: dir, args: slices.Concat([]string{"serve"}, raisedBounds, strings.Fields(b.serveArgs), args)}
	return s, s.start(ctx)
}

func (s *stintServer) data() string { return filepath.Join(s.dir, "data") }

// command prepares a run of the binary on this service.
func (s *stintServer) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := command(ctx, s.dir, s.binary, args...)
	cmd.Env = append(cmd.Env, "STINT_DIR="+s.data())
	return cmd
}

func (s *stintServer) dial(ctx context.Context) (*client.Client, error) {
	return client.Dial(ctx, client.Options{Socket: filepath.Join(s.data(), protocol.SocketName)})
}

func (s *stintServer) start(ctx context.Context) error {
	p, err := launch(ctx, s.command(ctx, s.args...), func() error {
		c, err := s.dial(ctx)
		if err != nil {
			return err
		}
		if _, err := c.Status(ctx); err != nil {
			return errors.Join(err, c.Close())
		}
		s.admin = c
		return nil
	})
	if err == nil {
		s.process = p
	}
	return err
}

func (s *stintServer) kill() {
	_ = s.admin.Close()
	s.process.kill()
}

// stop is the ordered stop, which also ends the service's runner.
func (s *stintServer) stop() {
	_ = s.admin.Close()
	s.end(syscall.SIGTERM)
}

func (s *stintServer) tally(ctx context.Context) (tally, error) {
	status, err := s.admin.Status(ctx)
	return tally{waiting: status.Jobs.Accepted, held: status.Jobs.Running, finished: status.Jobs.Succeeded}, err
}

func (s *stintServer) connect(ctx context.Context) (connection, error) { return s.open(ctx) }

func (s *stintServer) open(ctx context.Context) (*stintConnection, error) {
	c, err := s.dial(ctx)
	return &stintConnection{client: c, shape: s.shape}, err
}

type stintConnection struct {
	client  *client.Client
	shape   func(number int, spec *client.Spec)
	options []client.SubmitOption
	session *client.Session // made at the first claim, since a producer has none
	specs   []client.Spec
	reports []client.Report
}

func (c *stintConnection) submit(ctx context.Context, jobs []job) error {
	c.specs = c.specs[:0]
	for i, j := range jobs {
		c.specs = append(c.specs, client.Spec{Kind: jobKind, Key: j.key, Payload: j.payload})
		if c.shape != nil {
			c.shape(j.number, &c.specs[i])
		}
	}
	return allNew(c.client.SubmitBatch(ctx, c.specs, c.options...))
}

// allNew fails unless each answer is for a change that its own request made.
func allNew(answers []client.Answer, err error) error {
	if err != nil {
		return err
	}
	for i := range answers {
		if a := &answers[i]; a.Err != nil {
			return a.Err
		} else if a.Duplicate {
			return fmt.Errorf("job %d was answered as a duplicate", a.ID)
		}
	}
	return nil
}

func (c *stintConnection) exchange(ctx context.Context, limit int, receive func([]byte) error) (_ int, err error) {
	if limit == 0 && len(c.reports) == 0 {
		return 0, nil
	}
	if c.session == nil {
		if c.session, err = c.client.NewSession(client.SessionOptions{Kinds: []string{jobKind}}); err != nil {
			return 0, err
		}
	}
	got, err := c.session.ReportAndClaim(ctx, c.reports, limit)
	if err := allNew(got.Reports, err); err != nil {
		return 0, err
	}
	c.reports = c.reports[:0]
	for _, attempt := range got.Attempts {
		if err := receive(attempt.Payload); err != nil {
			return 0, err
		}
		c.reports = append(c.reports, attempt.Succeeded(nil))
	}
	return len(got.Attempts), nil
}

func (c *stintConnection) close() { _ = c.client.Close() }
