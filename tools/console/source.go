package console

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/offline"
	"github.com/stint/stint/service/protocol"
)

// source decides who answers: the service if it is up, else the directory.
type source struct {
	alive   context.Context
	options client.Options
	readers sync.WaitGroup

	mu     sync.Mutex
	client *client.Client // nil until a service has answered
	path   string         // the data directory, if there is one to try
	noPath error          // why there is none
	dir    *directory     // nil until path has been opened
	// followed is the history of a caller who cannot read the directory.
	followed *history
}

func newSource(alive context.Context, options Options) *source {
	// The page asks again each second, and should hear at once that the service is down.
	options.Service.ResendFor = time.Millisecond
	return &source{
		alive: alive, options: options.Service, path: options.Dir,
		noPath: errors.New("no data directory was named; give one with --dir"),
	}
}

// close follows the end of s.alive, after which nothing new is started.
func (s *source) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		_ = s.client.Close() // it never fails
	}
	s.readers.Wait()
}

// moment is one point in time, and what can answer questions about it.
type moment struct {
	ctx  context.Context
	time time.Time
	// Either service or state answers.
	service *client.Client
	state   *projection.State
	past    bool

	// status is the service's now, whatever the moment; or down says why there is none.
	status *protocol.Status
	down   error
	// dir is nil if the directory cannot be read, and noDir says why.
	dir     *directory
	noDir   error
	history *history
	damage  error
}

// moment finds the moment that at names: an event's number, a time, or the present if it is empty.
// Even with an error, it says what is known of the service and the directory.
func (s *source) moment(ctx context.Context, at string) (*moment, error) {
	m := &moment{ctx: ctx, time: time.Now(), past: at != ""}
	service, err := s.connect(ctx)
	if m.down = err; err == nil {
		m.status, m.down = status(ctx, service)
	}
	s.locate(m)
	switch gone := cmp.Or(ctx.Err(), s.alive.Err()); {
	case gone != nil:
		return m, gone
	case m.status != nil && !m.past:
		m.service = service
		return m, nil
	case m.dir != nil:
		return m, m.dir.fill(m, at)
	case m.past:
		return m, protocol.Errorf(protocol.Unsupported, "the past cannot be shown: %v", m.noDir)
	case errors.Is(m.noDir, eventlog.ErrDamaged), errors.Is(m.noDir, eventlog.ErrNewerFormat):
		return m, m.noDir
	}
	return m, m.down
}

// status gives up on a service that is connected but says nothing, so that the directory can answer instead.
func status(ctx context.Context, service *client.Client) (*protocol.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	answer, err := service.Status(ctx)
	if err != nil {
		return nil, err
	}
	return &answer, nil
}

func (s *source) connect(ctx context.Context) (_ *client.Client, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		if err = s.alive.Err(); err == nil {
			s.client, err = client.Dial(ctx, s.options)
		}
	}
	return s.client, err
}

// locate gives the moment the directory, if it can be read, and a history for its charts.
func (s *source) locate(m *moment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.noDir = s.alive.Err(); m.noDir != nil {
		return
	}
	switch {
	case m.status == nil:
	case s.options.Remote:
		s.path, s.noPath = "", errors.New("the log is on the service's machine; run the console there, or on a copy of the directory")
	case !m.status.Admin:
		s.path, s.noPath = "", errors.New("the log holds every user's jobs, so only root and the service's user can read it")
	default:
		s.path = m.status.Dir
	}
	if m.dir, m.noDir = s.open(); m.dir != nil {
		m.history, m.damage = m.dir.history, m.dir.history.failure()
		return
	}
	if s.followed == nil && m.status != nil {
		service, followed := s.client, newHistory()
		s.followed = followed
		s.readers.Go(func() { follow(s.alive, service, followed) })
	}
	m.history = s.followed
}

// open needs s.mu.
func (s *source) open() (*directory, error) {
	if s.dir != nil && (s.dir.path != s.path || s.dir.spoiled()) {
		s.dir.stop()
		s.dir = nil
	}
	if s.path == "" {
		return nil, s.noPath
	}
	if s.dir == nil {
		dir, err := openDirectory(s.path)
		if errors.Is(err, fs.ErrPermission) {
			return nil, errors.New("you may not read the data directory, " + s.path)
		} else if err != nil {
			return nil, err
		}
		var ctx context.Context
		ctx, dir.stop = context.WithCancel(s.alive)
		s.readers.Go(func() { dir.record(ctx) })
		s.dir = dir
	}
	return s.dir, nil
}

// ask puts a query to whoever answers for the moment.
func ask[R any, P interface {
	*R
	protocol.Message
}](m *moment, request protocol.Request) (P, error) {
	if m.service != nil {
		reply := P(new(R))
		return reply, m.service.Call(m.ctx, request, reply)
	}
	reply, err := offline.Answer(m.state, m.dir.archive, request)
	if err != nil {
		return new(R), err
	}
	return reply.(P), nil
}
