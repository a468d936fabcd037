package client

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/stint/stint/service/protocol"
)

// settle makes sure that the service knows what the session holds, and returns the epoch to claim in.
func (s *Session) settle(ctx context.Context, l *link) (uint64, result) {
	if epoch, ok := s.settledOn(l); ok {
		return epoch, result{}
	}
	select {
	case s.settling <- struct{}{}:
		defer func() { <-s.settling }()
	case <-ctx.Done():
		return 0, result{err: ctx.Err()}
	}
	if epoch, ok := s.settledOn(l); ok {
		return epoch, result{}
	}
	s.mu.Lock()
	s.epoch++
	s.attached = nil
	request := protocol.Attach{
		Instance: s.instance, Epoch: s.epoch, Held: s.listHeld(),
		Name: s.options.Name, Pid: os.Getpid(), Runner: s.options.Runner,
	}
	s.mu.Unlock()

	var reply protocol.Notices
	sent := time.Now()
	r := l.roundTrip(ctx, &request, &reply)
	if r.err == nil {
		s.renewed(request.Held, sent, &reply)
		// Any claim that fell into doubt meanwhile is of an earlier epoch, so this settled it too.
		s.mu.Lock()
		s.attached, s.unsure = l, false
		s.mu.Unlock()
	}
	return request.Epoch, r
}

func (s *Session) settledOn(l *link) (epoch uint64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.epoch, s.attached == l
}

// listHeld needs s.mu.
func (s *Session) listHeld() []protocol.Held {
	held := make([]protocol.Held, 0, len(s.held))
	for key, a := range s.held {
		held = append(held, protocol.Held{ID: key.id, Attempt: key.attempt, Stopping: a.stopped != nil})
	}
	return held
}

// beat keeps one heartbeat waiting at the service, which answers it at once to pass on a cancel.
func (s *Session) beat() {
	for connected := true; s.alive.Err() == nil; {
		ctx, cancel := context.WithCancel(s.alive)
		s.mu.Lock()
		s.interrupt = cancel
		s.mu.Unlock()
		understood, err := s.heartbeat(ctx)
		interrupted := ctx.Err() != nil
		cancel()
		switch {
		case interrupted:
		case err != nil:
			if connected && s.options.OnDisconnect != nil && s.alive.Err() == nil {
				s.options.OnDisconnect(err)
			}
			connected = false
			pause := 50 * time.Millisecond
			if errors.Is(err, ErrForbidden) { // which is not likely to pass
				pause = time.Second
			}
			_ = s.client.sleep(s.alive, pause) // the loop checks why it ended
		case !understood:
			// The notice overtook the reply to our claim, and will be sent again.
			_ = s.client.sleep(s.alive, 5*time.Millisecond)
		default:
			connected = true
		}
	}
}

func (s *Session) heartbeat(ctx context.Context) (understood bool, err error) {
	l, err := s.client.link(ctx)
	if err != nil {
		return false, err
	}
	if _, r := s.settle(ctx, l); r.err != nil {
		return false, r.err
	}
	s.mu.Lock()
	request := protocol.Heartbeat{Instance: s.instance, Held: s.listHeld(), Within: s.beatWithin()}
	s.mu.Unlock()
	var reply protocol.Notices
	sent := time.Now()
	if r := l.roundTrip(ctx, &request, &reply); r.err != nil {
		return false, r.err
	}
	return s.renewed(request.Held, sent, &reply), nil
}

var stopCauses = map[protocol.StopCause]error{
	protocol.StopCanceled: ErrCanceled,
	protocol.StopDeadline: ErrDeadline,
	protocol.StopTimeout:  ErrTimeout,
	protocol.StopStale:    ErrStale,
}

// obey stops the attempts that the notices name, and reports whether it knew them all.
func (s *Session) obey(notices []protocol.Notice) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	understood := true
	for _, notice := range notices {
		a := s.held[heldKey{notice.ID, notice.Attempt}]
		if a == nil {
			understood = false
			continue
		}
		cause := stopCauses[notice.Cause]
		if cause == nil {
			cause = ErrCanceled // from a newer service; stopping is still right
		}
		a.stop(cause)
	}
	return understood
}
