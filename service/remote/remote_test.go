package remote_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/remote"
	"github.com/stint/stint/service/remote/authority"
	"github.com/stint/stint/service/stinttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a real service that listens on loopback, on the same port after a restart.
type rig struct {
	*stinttest.Service
	t         *testing.T
	ctx       context.Context
	authority *authority.Authority
}

func start(t *testing.T, changes ...func(*service.Config)) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, Service: stinttest.Start(t, append(changes, func(c *service.Config) { c.Listen = "127.0.0.1:0" })...)}
	r.Config.Listen, r.authority = listenAddress(must(r.Client.Status(ctx))), must(authority.Open(r.Config.Dir))
	return r
}

func listenAddress(status protocol.Status) string {
	for _, setting := range status.Settings {
		if setting.Name == "listen" {
			return setting.Value
		}
	}
	return ""
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) refused(err error, code protocol.Code, cause string) {
	r.t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), cause) {
		r.t.Errorf("got %v, want %s with %q", err, code, cause)
	}
}

func (r *rig) save(text []byte) string {
	path := filepath.Join(r.t.TempDir(), "credential.pem")
	r.ok(os.WriteFile(path, text, 0o600))
	return path
}

func (r *rig) issue(name string, validFor time.Duration) string {
	_, text, err := r.authority.Issue(name, validFor)
	r.ok(err)
	return r.save(text)
}

func (r *rig) dial(credential string) *client.Client {
	c := must(remote.Dial(r.ctx, r.Config.Listen, credential))
	r.t.Cleanup(func() { _ = c.Close() })
	return c
}

func (r *rig) as(name string) *client.Client { return r.dial(r.issue(name, time.Hour)) }

func (r *rig) grant(name string) {
	must(r.Client.SetQueue(r.ctx, protocol.SetQueue{Name: protocol.DefaultQueue, Grant: []string{"cert:" + name}}))
}

func (r *rig) revoke(name string) {
	must(r.authority.Revoke(r.ctx, func(e authority.Entry) bool { return e.Identity == "cert:"+name }))
}

func TestACredentialIsAnOrdinaryIdentity(t *testing.T) {
	t.Parallel()
	r := start(t)
	c := r.as("root")
	if status := must(c.Status(r.ctx)); status.Identity != "cert:root" || status.Admin {
		t.Errorf("it is %s, administrator: %v", status.Identity, status.Admin)
	}
	r.refused(c.Stop(r.ctx, false), protocol.Forbidden, "root")
	_, err := c.SetQueue(r.ctx, protocol.SetQueue{Name: "q", Grant: []string{"cert:root"}})
	r.refused(err, protocol.Forbidden, "")

	local := must(r.Client.Submit(r.ctx, client.Spec{Kind: "k"}))
	_, err = c.Show(r.ctx, local.ID)
	r.refused(err, protocol.NotFound, "")
	session := must(c.NewSession(client.SessionOptions{Kinds: []string{"k"}}))
	if got := must(session.Claim(r.ctx, 1, 0)); len(got.Attempts) != 0 {
		t.Error("it got another's job without a grant")
	}
	r.grant("root")
	if got := must(session.Claim(r.ctx, 1, 0)); len(got.Attempts) != 1 {
		t.Error("it got nothing from a granted queue")
	}

	// The runner takes the checksum, which is behind the command, and leaves the command.
	command := must(c.Submit(r.ctx, must(client.Command("true"))))
	must(r.Client.Submit(r.ctx, must(client.Command("true"))))
	must(c.Wait(r.ctx, must(c.Submit(r.ctx, client.Spec{Kind: "checksum"})).ID))
	if job := must(c.Show(r.ctx, command.ID)); job.Attempt != 0 {
		t.Errorf("its command was started on the service's machine: %+v", job)
	}
}

func TestRevocationReachesOpenConnectionsAndWaitingClaims(t *testing.T) {
	t.Parallel()
	r := start(t)
	credential, bystander := r.issue("w", time.Hour), r.as("bystander")
	idle, session := r.dial(credential), must(r.dial(credential).NewSession(client.SessionOptions{Kinds: []string{"k"}}))
	r.grant("w")
	claimed, before := make(chan error), must(r.Client.Status(r.ctx)).Seq
	go func() {
		_, err := session.Claim(r.ctx, 1, time.Minute)
		claimed <- err
	}()
	// The claim's interest is logged in the same step in which it begins to wait.
	r.ok(r.Client.Call(r.ctx, &protocol.ReadEvents{From: before + 1, Within: time.Minute}, new(protocol.Events)))

	r.revoke("w")
	job := must(r.Client.Submit(r.ctx, client.Spec{Kind: "k"}))
	r.refused(<-claimed, protocol.Forbidden, "revoked")
	if shown := must(r.Client.Show(r.ctx, job.ID)); shown.Attempt != 0 {
		t.Errorf("the job was started: %+v", shown)
	}
	_, err := idle.Status(r.ctx)
	r.refused(err, protocol.Forbidden, "revoked")
	must(bystander.Status(r.ctx))

	r.ok(r.Stop())
	r.revoke("bystander")
	r.ok(r.Restart())
	_, err = bystander.Submit(r.ctx, client.Spec{Kind: "k"})
	r.refused(err, protocol.Forbidden, "revoked")

	r.ok(os.Rename(r.issue("w", time.Hour), credential))
	must(idle.Status(r.ctx))
}

func TestExpiryEndsAnOpenConnection(t *testing.T) {
	t.Parallel()
	r := start(t)
	c := r.dial(r.issue("brief", 4*time.Second))
	_, err := c.Wait(r.ctx, must(c.Submit(r.ctx, client.Spec{Kind: "k"})).ID)
	r.refused(err, protocol.Forbidden, "expired")
}

func TestOnlyARemoteWorkersIdempotentAttemptStopsWhenTheServiceIsGone(t *testing.T) {
	t.Parallel()
	r := start(t, func(c *service.Config) { c.Lease = 2 * time.Second })
	started, release := make(chan context.Context), make(chan struct{})
	begin := func(c *client.Client, kind string, idempotent, allowOverlap bool) (ctx context.Context, id uint64) {
		worker := c.NewWorker(client.WorkerOptions{SessionOptions: client.SessionOptions{AllowOverlap: allowOverlap}})
		worker.Handle(kind, func(ctx context.Context, a *client.Attempt) ([]byte, error) {
			if a.Attempt == 1 {
				started <- ctx
			}
			select {
			case <-ctx.Done():
				<-a.Overdue().Done()
				started <- a.Overdue()
			case <-release:
			}
			return nil, ctx.Err()
		})
		go func() { _ = worker.Run(r.ctx) }()
		id = must(c.Submit(r.ctx, client.Spec{Kind: kind, Idempotent: idempotent, RetryDelay: protocol.NoDelay})).ID
		return <-started, id
	}
	far := r.as("far")
	_, local := begin(r.Client, "local", true, false)
	_, once := begin(far, "once", false, false)
	_, allowed := begin(far, "allowed", true, true)
	ctx, fenced := begin(far, "fenced", true, false)

	r.ok(r.Stop())
	<-started
	if cause := context.Cause(ctx); !errors.Is(cause, client.ErrCutOff) {
		t.Errorf("the attempt was stopped by %v", cause)
	}
	r.ok(r.Restart())
	close(release)
	for id, attempt := range map[uint64]uint32{local: 1, once: 1, allowed: 1, fenced: 2} {
		must(r.Client.Wait(r.ctx, id))
		if job := must(r.Client.Show(r.ctx, id)); job.State != protocol.Succeeded || job.Attempt != attempt {
			t.Errorf("%s is %s at attempt %d, want attempt %d", job.Kind, job.State, job.Attempt, attempt)
		}
	}
}
