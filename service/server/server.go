// Package server takes connections, says who is on them, bounds them, and routes their requests.
package server

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/diagnosis"
	"github.com/stint/stint/service/metrics"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/sequencer"
	"github.com/stint/stint/service/store"
)

// diskWorkers bounds the requests that read or write files at once, and so their descriptors.
const diskWorkers = 8

// Options configures a Server.
type Options struct {
	Sequencer *sequencer.Sequencer
	Store     *store.Store
	Logger    zerolog.Logger
	Metrics   *metrics.Registry
	Recorder  *diagnosis.Recorder
	// Identity is the service's own user's. Shared admits other local users too.
	Identity string
	Shared   bool
	// MaxConnections bounds all connections, and MaxUserConnections those of one who is no administrator.
	MaxConnections, MaxUserConnections int
	// MaxOutput bounds the output of one attempt.
	MaxOutput int64
	// CheckDisk refuses so many more bytes when the disk is nearly full.
	CheckDisk func(bytes int) *protocol.Error
	// Status has the part of a status that never changes.
	Status protocol.Status
	// Stop begins the service's ordered stop, and must not block.
	Stop func()
}

// Server serves requests, whatever carries them.
type Server struct {
	options Options
	// rareLog is for what a peer can cause as often as it likes.
	rareLog zerolog.Logger
	// reading and writing are apart, so that long listings cannot hold up output.
	reading, writing chan struct{}
	summing          chan struct{}
	closing          context.Context
	close            context.CancelFunc
	served           sync.WaitGroup
	poller           *poller

	mu        sync.Mutex
	connected map[string]int // by identity
	total     int
}

// New returns a server with no listener yet.
func New(options Options) (*Server, error) {
	s := &Server{options: options, connected: map[string]int{}, reading: make(chan struct{}, diskWorkers), writing: make(chan struct{}, diskWorkers)}
	s.summing = make(chan struct{}, diskWorkers/2)
	s.rareLog = options.Logger.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute})
	s.closing, s.close = context.WithCancel(context.Background())
	var err error
	s.poller, err = newPoller(options.Sequencer)
	return s, err
}

// IsAdmin reports whether the identity is root's or that of the service's own user.
func IsAdmin(identity, service string) bool {
	return identity == service || identity == protocol.UserIdentity(0)
}

// Identify returns who is on a connection to a unix socket, and their process.
func (s *Server) Identify(conn *net.UnixConn) (actor projection.Actor, pid int, refusal *protocol.Error) {
	cred, err := protocol.PeerCredentials(conn)
	if err != nil {
		return actor, 0, protocol.Errorf(protocol.Forbidden, "the peer's credentials cannot be read: %v", err)
	}
	actor.Identity = protocol.UserIdentity(int(cred.Uid))
	if actor.Admin = IsAdmin(actor.Identity, s.options.Identity); !actor.Admin && !s.options.Shared {
		return actor, 0, protocol.Errorf(protocol.Forbidden, "this service is another user's, and was not started with --shared")
	}
	return actor, int(cred.Pid), nil
}

// Admit counts a connection against the bounds. Call release when it has ended; Close waits for that.
func (s *Server) Admit(actor projection.Actor) (release func(), refusal *protocol.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	most := s.options.MaxConnections
	if !actor.Admin {
		most -= most / 8 // so that an administrator and the runner can always get in
	}
	switch {
	case s.closing.Err() != nil:
		return nil, protocol.Errorf(protocol.Unavailable, "the service has stopped")
	case s.total >= most:
		return nil, protocol.Errorf(protocol.Unavailable, "too many connections: the service takes %d (--max-connections, or its descriptor limit)", s.options.MaxConnections)
	case !actor.Admin && s.connected[actor.Identity] >= s.options.MaxUserConnections:
		return nil, protocol.Errorf(protocol.Unavailable, "too many connections: a user may have %d (--user-connections)", s.options.MaxUserConnections)
	}
	s.total++
	s.connected[actor.Identity]++
	s.served.Add(1)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.total--
		if s.connected[actor.Identity]--; s.connected[actor.Identity] == 0 {
			delete(s.connected, actor.Identity)
		}
		s.served.Done()
	}, nil
}

// ServeUnix serves the framed protocol until the listener is closed.
func (s *Server) ServeUnix(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.options.Logger.Warn().Err(err).Msg("cannot accept a connection")
			time.Sleep(100 * time.Millisecond)
			continue
		}
		actor, pid, refusal := s.Identify(conn)
		if refusal != nil {
			s.TurnAway(conn, actor, refusal)
			continue
		}
		s.serveLocal(conn, actor, pid)
	}
}

func (s *Server) serveLocal(conn *net.UnixConn, actor projection.Actor, pid int) {
	release, refusal := s.Admit(actor)
	if refusal != nil {
		s.TurnAway(conn, actor, refusal)
		return
	}
	local, err := protocol.TakeSocket(conn)
	if err != nil {
		release()
		s.TurnAway(conn, actor, protocol.Errorf(protocol.Unavailable, "the connection cannot be taken: %v", err))
		return
	}
	go func() {
		defer release()
		s.newConnection(local, actor, pid).serve()
	}()
}

// ServeWhile serves the framed protocol to a peer on another machine. When ctx ends, so does the connection.
// It returns once nothing of the peer's is being served or waits.
func (s *Server) ServeWhile(ctx context.Context, conn net.Conn, actor projection.Actor) {
	release, refusal := s.Admit(actor)
	if refusal != nil {
		s.TurnAway(conn, actor, refusal)
		return
	}
	defer release()
	c := s.newConnection(stream{conn}, actor, 0)
	defer context.AfterFunc(ctx, c.hangUp)()
	c.serve()
}

// CountRefusal counts a refused connection of the framed protocol.
func (s *Server) CountRefusal(actor projection.Actor, code protocol.Code) {
	s.options.Metrics.Refused(actor.Identity, metrics.Frames, code)
}

// TurnAway says why a connection is refused. One small frame always fits a new socket's buffer.
func (s *Server) TurnAway(conn net.Conn, actor projection.Actor, refusal *protocol.Error) {
	s.CountRefusal(actor, refusal.Code)
	writer := protocol.NewWriter(conn)
	_ = conn.SetWriteDeadline(time.Now().Add(farewell))
	_ = writer.Queue(protocol.OpError, 0, refusal)
	writer.Flush()
	writer.WaitUnsent(0)
	_ = conn.Close()
}

// Close ends every connection, giving each a moment to take its last answers. The sequencer must have closed first.
func (s *Server) Close() {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.served.Wait()
	s.poller.close()
}
