// Package client is Stint's Go library: submit, query and run jobs.
//
// One Client is safe for many goroutines. It reconnects by itself and sends a
// request again when its answer was lost, which is safe for every request.
// Errors match the Err values under errors.Is.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stint/stint/service/protocol"
)

// Options says where the service is. The zero value finds the user's own.
type Options struct {
	// Socket is the service's socket. The default is STINT_SOCKET, else stint.sock in Dir.
	Socket string
	// Dir is the data directory. The default is DefaultDir.
	Dir string
	// Trust lists users, besides this one and root, who may be running the service.
	Trust []int
	// ResendFor is how long a call keeps trying once the service is out of reach.
	// The default is 30 seconds. Waits and workers try until their context ends.
	ResendFor time.Duration
	// Connect, if set, replaces the unix socket. It must check the peer itself.
	Connect func(ctx context.Context) (net.Conn, error)
	// Remote says that Connect crosses a network, which can part a worker from a service
	// that is still up. The package remote sets both.
	Remote bool
}

// DefaultDir returns STINT_DIR, else "stint" in the user's XDG state directory.
func DefaultDir() (string, error) {
	if dir := os.Getenv("STINT_DIR"); dir != "" {
		return dir, nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "stint"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no data directory: set STINT_DIR (%w)", err)
	}
	return filepath.Join(home, ".local", "state", "stint"), nil
}

// SocketPath returns the absolute path of the socket that the options lead to.
func (o Options) SocketPath() (string, error) {
	if socket := cmp.Or(o.Socket, os.Getenv("STINT_SOCKET")); socket != "" {
		return filepath.Abs(socket)
	}
	dir := o.Dir
	if dir == "" {
		var err error
		if dir, err = DefaultDir(); err != nil {
			return "", err
		}
	}
	return filepath.Abs(filepath.Join(dir, protocol.SocketName))
}

// Client is a connection to a service that outlasts the service's restarts.
type Client struct {
	options Options
	current atomic.Pointer[link]
	dialing chan struct{} // a lock that a context can give up on

	alive context.Context // ends at Close
	close context.CancelCauseFunc
	mu    sync.Mutex // orders joined.Add before Close's Wait
	// joined counts everything that Close waits for.
	joined sync.WaitGroup
}

// Dial connects to a service. If there is none, the error matches ErrUnavailable.
func Dial(ctx context.Context, options Options) (*Client, error) {
	options.ResendFor = cmp.Or(options.ResendFor, 30*time.Second)
	if options.Connect == nil {
		var err error
		if options.Socket, err = options.SocketPath(); err != nil {
			return nil, err
		}
	}
	c := &Client{options: options, dialing: make(chan struct{}, 1)}
	c.alive, c.close = context.WithCancelCause(context.Background())
	if _, err := c.link(ctx); err != nil {
		c.close(ErrClosed)
		return nil, err
	}
	return c, nil
}

// Close ends every pending call with ErrClosed, cancels the context of every running
// handler and waits for it. No callback runs after it returns, so a handler must not call it.
// To let handlers finish undisturbed, first end the context given to Worker.Run.
func (c *Client) Close() error {
	c.mu.Lock()
	c.close(ErrClosed)
	c.mu.Unlock()
	c.joined.Wait()
	return nil
}

// join makes Close wait for a matching joined.Done, unless Close has begun.
func (c *Client) join() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alive.Err() != nil {
		return false
	}
	c.joined.Add(1)
	return true
}

// link returns the live connection, making one if there is none.
func (c *Client) link(ctx context.Context) (*link, error) {
	if l := c.current.Load(); l != nil && l.usable() {
		return l, nil
	}
	select {
	case c.dialing <- struct{}{}:
		defer func() { <-c.dialing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l := c.current.Load(); l != nil && l.usable() {
		return l, nil
	}
	if !c.join() {
		return nil, ErrClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.alive, cancel)()
	l, err := c.connect(ctx)
	if err != nil {
		c.joined.Done()
		if refusal, ok := errors.AsType[*Error](err); ok {
			return nil, refusal
		}
		return nil, &Error{Code: ErrUnavailable, Message: "no service: " + err.Error(), Cause: err}
	}
	c.current.Store(l)
	return l, nil
}

func (c *Client) connect(ctx context.Context) (*link, error) {
	if c.options.Connect == nil {
		conn, err := connectUnix(ctx, c.options.Socket, c.options.Trust)
		if err != nil {
			return nil, err
		}
		return polling.add(c.alive, conn, c.joined.Done)
	}
	conn, err := c.options.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return streamLink(c.alive, conn, c.joined.Done), nil
}

// connectUnix checks who serves the socket before anything is sent to it.
func connectUnix(ctx context.Context, socket string, trust []int) (*net.UnixConn, error) {
	var conn *net.UnixConn
	err := protocol.WithSocketPath(socket, func(short string) (err error) {
		dialed, err := new(net.Dialer).DialContext(ctx, "unix", short)
		conn, _ = dialed.(*net.UnixConn)
		return err
	})
	if cause, ok := errors.AsType[*os.SyscallError](err); ok {
		err = &os.PathError{Op: "connect to", Path: socket, Err: cause.Err}
	}
	if errors.Is(err, os.ErrPermission) {
		return nil, &Error{Code: ErrForbidden, Message: err.Error() + "; only a service started with --shared takes other users", Cause: err}
	}
	if err != nil {
		return nil, err
	}
	peer, err := protocol.PeerCredentials(conn)
	if err == nil && peer.Uid != 0 && int(peer.Uid) != os.Geteuid() && !slices.Contains(trust, int(peer.Uid)) {
		err = protocol.Errorf(ErrForbidden, "%s is served by user %d, who is neither you, root nor a user you trust; nothing was sent", socket, peer.Uid)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}
