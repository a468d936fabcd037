package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// ServiceName is in every service's certificate. An authority serves one service, so its
	// signature says which that is, at whatever address it is reached.
	ServiceName = "stint"
	// DeadAfter is how long a peer's machine may be silent before its connection is dropped.
	DeadAfter = 10 * time.Second
)

// TLSConfig returns what both sides agree on.
func TLSConfig(own tls.Certificate) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{own}, SessionTicketsDisabled: true}
}

// Conn is either end of a connection over TCP.
type Conn struct{ *tls.Conn }

// Open has the kernel watch the peer, shakes hands, and calls then, all within HandshakeWithin.
func (c Conn) Open(ctx context.Context, then func() error) error {
	ctx, cancel := context.WithTimeout(ctx, HandshakeWithin)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = c.Close() })
	err := c.noticeDeath()
	if err == nil {
		err = c.Handshake()
	}
	if err == nil {
		err = then()
	}
	if !keep() {
		return errors.New("the TLS handshake did not finish in time")
	}
	return err
}

// noticeDeath needs both settings: probes are sent only while nothing else is under way.
func (c Conn) noticeDeath() error {
	tcp, _ := c.NetConn().(*net.TCPConn)
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(DeadAfter.Milliseconds()))
	})
	return errors.Join(controlErr, err, tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: DeadAfter / 2, Interval: time.Second, Count: 5}))
}

// Close sends no closing alert, which would wait for a peer that does not read. A frame's
// length already tells whether it is whole.
func (c Conn) Close() error { return c.NetConn().Close() }
