package remote_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/remote"
	"github.com/stint/stint/service/stinttest"
)

func TestNothingListensByDefault(t *testing.T) {
	t.Parallel()
	s := stinttest.Start(t)
	if _, err := os.Stat(filepath.Join(s.Config.Dir, "tls")); err == nil || listenAddress(must(s.Client.Status(t.Context()))) != "" {
		t.Error("a service that was not told to has an address or an authority")
	}
}

func TestOnlyTLS13WithOurCertificateGetsAnAnswer(t *testing.T) {
	t.Parallel()
	r, other := start(t), start(t)
	ours, theirs := must(remote.ReadCredential(r.issue("a", time.Hour))), must(remote.ReadCredential(other.issue("a", time.Hour)))
	over := func(version uint16, certificate *tls.Certificate) func(net.Conn) net.Conn {
		return func(raw net.Conn) net.Conn {
			return tls.Client(raw, &tls.Config{
				RootCAs: ours.Authority, ServerName: remote.ServiceName, MaxVersion: version,
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil },
			})
		}
	}
	request, _ := protocol.AppendFrame(nil, new(codec.Coder), protocol.OpGetStatus, 1, &protocol.GetStatus{})
	for name, wrap := range map[string]func(net.Conn) net.Conn{
		"ours":                over(tls.VersionTLS13, &ours.Certificate),
		"plain TCP":           func(raw net.Conn) net.Conn { return raw },
		"TLS 1.2":             over(tls.VersionTLS12, &ours.Certificate),
		"no certificate":      over(tls.VersionTLS13, new(tls.Certificate)),
		"another authority's": over(tls.VersionTLS13, &theirs.Certificate),
	} {
		conn, answer := wrap(must(net.Dial("tcp", r.Config.Listen))), make([]byte, 4)
		_, _ = conn.Write(request)
		_, err := io.ReadFull(conn, answer)
		if answered := err == nil && string(answer) == "STNT"; answered != (name == "ours") {
			t.Errorf("%s: got %q, %v", name, answer, err)
		}
		_ = conn.Close()
	}
}

func TestTheClientChecksTheService(t *testing.T) {
	t.Parallel()
	r, other := start(t), start(t)
	credential := r.issue("a", time.Hour)
	_, err := remote.Dial(r.ctx, other.Config.Listen, credential)
	r.refused(err, protocol.Forbidden, "nothing was sent")

	// The right authority's signature is not enough: a client's certificate cannot stand for the service.
	client := must(remote.ReadCredential(r.issue(remote.ServiceName, time.Hour)))
	mock := must(tls.Listen("tcp", "127.0.0.1:0", remote.TLSConfig(client.Certificate)))
	defer mock.Close()
	go func() {
		if conn, err := mock.Accept(); err == nil {
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	_, err = remote.Dial(r.ctx, mock.Addr().String(), credential)
	r.refused(err, protocol.Forbidden, "nothing was sent")
}

func TestSilentPeersNeitherKeepOthersOutNorHoldUpAStop(t *testing.T) {
	t.Parallel()
	r := start(t)
	silent := make([]net.Conn, 140) // more than may be in their handshake
	for i := range silent {
		silent[i] = must(net.Dial("tcp", r.Config.Listen))
		defer silent[i].Close()
	}
	must(r.as("a").Status(r.ctx))
	// It was dropped to make room, well before its own time was up.
	r.ok(silent[0].SetReadDeadline(time.Now().Add(time.Second)))
	if _, err := io.ReadAll(silent[0]); err != nil {
		t.Errorf("the oldest is still there: %v", err)
	}
	r.ok(r.Stop())
}

func TestAConnectionPastTheBoundIsRefusedByName(t *testing.T) {
	t.Parallel()
	r := start(t, func(c *service.Config) { c.MaxUserConnections = 1 })
	credential := r.issue("a", time.Hour)
	r.dial(credential)
	_, err := remote.Dial(r.ctx, r.Config.Listen, credential)
	r.refused(err, protocol.Unavailable, "--user-connections")
}

func TestALedgerThatCannotVouchLetsNobodyIn(t *testing.T) {
	t.Parallel()
	r := start(t)
	credential, ledger := r.issue("a", time.Hour), filepath.Join(r.Config.Dir, "tls", "credentials.json")
	for text, code := range map[string]protocol.Code{"[]": protocol.Forbidden, "[{\"se": protocol.Unavailable} {
		r.ok(os.WriteFile(ledger, []byte(text), 0o600))
		_, err := remote.Dial(r.ctx, r.Config.Listen, credential)
		r.refused(err, code, "credential")
	}
}

func TestCredentialsAsPeopleCopyThem(t *testing.T) {
	t.Parallel()
	r := start(t)
	text := must(os.ReadFile(r.issue("a", time.Hour)))
	r.dial(r.save([]byte("\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n") + "\r\n")))
	r.dial(r.save(bytes.TrimSpace(text)))

	open := r.save(text)
	r.ok(os.Chmod(open, 0o644))
	for cause, path := range map[string]string{
		"chmod 600": open, "no such file": open + ".missing", "not a credential": r.save(text[:len(text)-100]), "two certificates": r.authority.Path(),
	} {
		_, err := remote.Dial(r.ctx, r.Config.Listen, path)
		r.refused(err, protocol.Invalid, cause)
	}
	_, err := remote.Dial(r.ctx, "127.0.0.1", r.save(text))
	r.refused(err, protocol.Invalid, "HOST:PORT")
}
