package server

import (
	"io"
	"net"
	"time"
)

// transport is what a connection needs of a socket or of TLS.
type transport interface {
	io.ReadWriteCloser
	SetWriteDeadline(time.Time) error
	// CloseRead makes reads end, now or after what has already arrived.
	CloseRead() error
}

// stream is a transport on any net.Conn.
type stream struct{ net.Conn }

func (s stream) CloseRead() error { return s.SetReadDeadline(time.Now()) }
