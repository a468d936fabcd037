// Package listener is a service's TLS port: it admits the holders of its authority's credentials.
package listener

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/remote"
	"github.com/stint/stint/service/remote/authority"
	"github.com/stint/stint/service/server"
)

// ledgerEvery is how often the ledger is looked at, and so about how long a revoke takes.
const ledgerEvery = 200 * time.Millisecond

// Listener is one TCP port.
type Listener struct {
	tcp    net.Listener
	tls    *tls.Config
	logger zerolog.Logger
	alive  context.Context
	close  context.CancelFunc

	mu       sync.Mutex
	ledger   *authority.Watch
	admitted map[*admission]struct{}
}

// admission is a connection that is being served.
type admission struct {
	serial string
	end    context.CancelFunc
	ended  chan struct{}
}

// Listen opens the port, and makes the directory's authority if it has none.
func Listen(address, dataDir string, logger zerolog.Logger) (*Listener, error) {
	// Anyone who can reach the port can cause a line.
	l := &Listener{logger: logger.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute}), admitted: map[*admission]struct{}{}}
	own, _, err := authority.Ensure(dataDir)
	if err != nil {
		return nil, err
	}
	if l.tls, err = own.ServerConfig(); err != nil {
		return nil, err
	}
	if l.ledger, err = own.Watch(); err != nil {
		return nil, err
	}
	// Multipath TCP, Go's default, lacks the option by which a dead peer is noticed.
	var plain net.ListenConfig
	plain.SetMultipathTCP(false)
	if l.tcp, err = plain.Listen(context.Background(), "tcp", address); err != nil {
		return nil, errors.Join(fmt.Errorf("--listen: %w", err), l.ledger.Close())
	}
	l.alive, l.close = context.WithCancel(context.Background())
	return l, nil
}

// Address is the address that is listened on, with the port that was chosen for port 0.
func (l *Listener) Address() string { return l.tcp.Addr().String() }

// Release follows Close, once Serve has returned or if it was never called. Until then a revoke waits for this service.
func (l *Listener) Release() { _ = l.ledger.Close() } // nothing was written

// Close takes no more connections. The server's Close ends those that it has.
func (l *Listener) Close() {
	l.close()
	_ = l.tcp.Close()
}

// Serve returns after Close, once every connection has ended. At most so many are in their handshake at a time.
func (l *Listener) Serve(front *server.Server, maxHandshakes int) {
	var running sync.WaitGroup
	running.Go(l.followLedger)
	shaking := newHandshakes(maxHandshakes)
	for {
		raw, err := l.tcp.Accept()
		if errors.Is(err, net.ErrClosed) {
			break
		}
		if err != nil {
			l.logger.Warn().Err(err).Msg("cannot accept a connection")
			time.Sleep(100 * time.Millisecond)
			continue
		}
		ctx, done := shaking.begin(l.alive)
		running.Go(func() {
			conn := remote.Conn{Conn: tls.Server(raw, l.tls)}
			err := conn.Open(ctx, func() error { return nil })
			if err == nil {
				done()
				l.serve(front, conn)
				return
			}
			_ = conn.Close()
			done()
			front.CountRefusal(projection.Actor{}, protocol.Forbidden)
			l.logger.Warn().Err(err).Stringer("from", raw.RemoteAddr()).Msg("a TLS handshake failed")
		})
	}
	running.Wait()
}

func (l *Listener) serve(front *server.Server, conn remote.Conn) {
	certificate := conn.ConnectionState().PeerCertificates[0]
	valid, end := context.WithDeadline(context.Background(), certificate.NotAfter)
	defer end()
	entered := &admission{serial: authority.Serial(certificate), end: end, ended: make(chan struct{})}
	identity, refusal := l.admit(entered)
	actor := projection.Actor{Identity: identity} // never an administrator
	if refusal != nil {
		l.logger.Warn().Err(refusal).Stringer("from", conn.RemoteAddr()).Str("serial", entered.serial).Msg("a credential was refused")
		front.TurnAway(conn, actor, refusal)
		return
	}
	front.ServeWhile(valid, conn, actor)
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.admitted, entered)
	close(entered.ended)
}

// admit checks and enters a connection in one step, so that no revocation can pass between.
func (l *Listener) admit(entering *admission) (identity string, refusal *protocol.Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	view, err := l.ledger.Current()
	if err != nil {
		return "", protocol.Errorf(protocol.Unavailable, "the service cannot read its list of credentials")
	}
	if identity, refusal = view.Identity(entering.serial); refusal == nil {
		l.admitted[entering] = struct{}{}
	}
	return identity, refusal
}

func (l *Listener) followLedger() {
	var applied *authority.View
	for tick := time.Tick(ledgerEvery); ; {
		l.mu.Lock()
		view, err := l.ledger.Current()
		l.mu.Unlock()
		if err == nil && view != applied {
			l.endRefused(view)
			if err = l.ledger.Applied(view); err == nil {
				applied = view
			}
		}
		if err != nil {
			l.logger.Error().Err(err).Msg("the list of credentials cannot be followed, so no new connection is admitted")
		}
		select {
		case <-tick:
		case <-l.alive.Done():
			return
		}
	}
}

// endRefused returns when the connections that the view refuses have ended, their waiting requests included.
func (l *Listener) endRefused(view *authority.View) {
	var ending []*admission
	l.mu.Lock()
	for entered := range l.admitted {
		if _, refusal := view.Identity(entered.serial); refusal != nil {
			entered.end()
			ending = append(ending, entered)
		}
	}
	l.mu.Unlock()
	for _, entered := range ending {
		<-entered.ended
	}
}
