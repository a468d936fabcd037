// Package remote reaches a Stint service on another machine, over TLS.
//
//	c, err := remote.Dial(ctx, "jobs.example.com:7447", "gpu-1.pem")
//
// The service's side is in the packages authority and listener.
package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

const (
	// dialWithin is short, so that a network that comes back is not missed for a long backoff of TCP's.
	dialWithin = 4 * time.Second
	// HandshakeWithin bounds the time from a TCP connection to an admitted peer, on both sides.
	HandshakeWithin = 10 * time.Second
)

// Dial connects to the service at a host and port, as the identity in a file from `stint cert issue`.
func Dial(ctx context.Context, address, credentialFile string) (*client.Client, error) {
	options, err := Options(address, credentialFile)
	if err != nil {
		return nil, err
	}
	return client.Dial(ctx, options)
}

// Options returns what Dial gives to client.Dial. The file is read again for each new
// connection, so a renewed credential of the same name needs no restart.
func Options(address, credentialFile string) (client.Options, error) {
	if host, port, err := net.SplitHostPort(address); err != nil || host == "" || port == "" {
		return client.Options{}, protocol.Errorf(protocol.Invalid, "the service's address is HOST:PORT, not %.100q", address)
	}
	first, err := ReadCredential(credentialFile)
	if err != nil {
		return client.Options{}, err
	}
	var current atomic.Pointer[Credential]
	current.Store(first)
	return client.Options{Remote: true, Connect: func(ctx context.Context) (net.Conn, error) {
		// Under another name, a resend would add a second job.
		if fresh, err := ReadCredential(credentialFile); err == nil && fresh.Name() == first.Name() {
			current.Store(fresh)
		}
		return connect(ctx, address, current.Load())
	}}, nil
}

func connect(ctx context.Context, address string, credential *Credential) (net.Conn, error) {
	if expires := credential.Certificate.Leaf.NotAfter; time.Now().After(expires) {
		return nil, protocol.Errorf(protocol.Forbidden, "the credential of %s expired at %s; issue a new one with `stint cert issue`", credential.Name(), expires.Format(time.RFC3339))
	}
	raw, err := (&net.Dialer{Timeout: dialWithin}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	config := TLSConfig(credential.Certificate)
	config.RootCAs, config.ServerName = credential.Authority, ServiceName
	conn := Conn{tls.Client(raw, config)}
	if err = conn.Open(ctx, conn.greet); err == nil {
		return conn, nil
	}
	_ = conn.Close()
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, protocol.Errorf(protocol.Forbidden, "%s is not the service that issued this credential, so nothing was sent: %v", address, unverified.Err)
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return nil, protocol.Errorf(protocol.Forbidden, "%s refuses the credential of %s: %v", address, credential.Name(), alert.Err)
	}
	return nil, fmt.Errorf("connect to %s: %w", address, err)
}

var errAnswered = errors.New("the greeting was answered")

// greet sends a request that does nothing. In TLS 1.3 a client hears that it was refused only
// when it reads, and by then a real request would be in doubt.
func (c Conn) greet() error {
	hello, _ := protocol.AppendFrame(nil, new(codec.Coder), protocol.OpWait, 1, &protocol.Wait{})
	_, _ = c.Write(hello) // if the service has hung up, its reason is still there to read

	err := (&protocol.Framer{Wanted: func(protocol.Op) bool { return true }, Handle: func(h protocol.Header, body []byte) error {
		refusal := new(protocol.Error)
		if h.Op == protocol.OpError && protocol.NewReplyDecoder().Decode(body, refusal) == nil {
			return refusal
		}
		return errAnswered
	}}).ReadAll(c)
	if errors.Is(err, errAnswered) {
		return nil
	}
	return err
}
