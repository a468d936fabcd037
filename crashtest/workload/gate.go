package workload

import (
	"context"
	"net"
	"sync"

	"github.com/stint/stint/crashtest/record"
)

// gate lets clients reach the service only while it is open, so that each answer
// is known to come from one run of the service, and no client waits out a back-off.
type gate struct {
	socket string
	wire   record.Wire

	mu      sync.Mutex
	isOpen  bool
	changed chan struct{}
	conns   sync.WaitGroup
}

func (g *gate) set(open bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.changed)
	g.isOpen, g.changed = open, make(chan struct{})
}

// shut returns once every client has read all that a service which has exited sent it.
func (g *gate) shut() {
	g.set(false)
	g.conns.Wait()
}

func (g *gate) connect(ctx context.Context) (net.Conn, error) {
	for {
		conn, changed := g.try()
		if conn != nil {
			return conn, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (g *gate) try() (net.Conn, <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.isOpen {
		return nil, g.changed
	}
	conn, err := net.Dial("unix", g.socket)
	if err != nil {
		return nil, g.changed // the service has gone
	}
	g.conns.Add(1)
	return g.wire.Watch(&gated{conn, sync.OnceFunc(g.conns.Done)}), nil
}

type gated struct {
	net.Conn
	done func()
}

// Write hides a failure, which the reader meets too, but only after the answers that are on their way.
func (c *gated) Write(p []byte) (int, error) {
	_, _ = c.Conn.Write(p)
	return len(p), nil
}

func (c *gated) Close() error {
	defer c.done()
	return c.Conn.Close()
}
