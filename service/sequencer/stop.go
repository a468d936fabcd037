package sequencer

import (
	"slices"

	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// BeginStop refuses new jobs and starts from now on. With cancelBy it also cancels the running attempts.
func (s *Sequencer) BeginStop(cancelBy *projection.Actor) error {
	defer crashpoint.Hit("stop.begun")
	return s.await(func() {
		s.stopping = true
		for _, request := range slices.Clone(s.parked) {
			if request.call.Op == protocol.OpWork || request.call.Op == protocol.OpSubmit {
				s.finish(request)
			}
		}
		if cancelBy == nil {
			return
		}
		for _, instance := range sortedKeys(s.byInstance) {
			held := s.byInstance[instance].held
			for _, id := range sortedKeys(held) {
				if held[id].ends != projection.Never {
					_, _ = s.cancelOne(*cancelBy, id) // an administrator sees every job
				}
			}
		}
	})
}

// Drained is closed once a stop has begun and no attempt is running.
func (s *Sequencer) Drained() <-chan struct{} { return s.drained }

func (s *Sequencer) markDrained() {
	select {
	case <-s.drained:
	default:
		close(s.drained)
	}
}

// Stop logs a clean stop and answers all that waits. After it the log is no longer used for commits.
func (s *Sequencer) Stop() error {
	crashpoint.Hit("stop.drained")
	return s.await(func() {
		s.emit(&projection.ServiceStopped{})
		s.close(protocol.Errorf(protocol.Unavailable, "the service has stopped"))
	})
}

// close refuses everything from now on, and all that is parked.
func (s *Sequencer) close(refusal *protocol.Error) {
	if s.closed != nil {
		return
	}
	s.closed = refusal
	for len(s.parked) > 0 {
		s.turnAway(s.parked[0], refusal)
	}
	s.taken.Broadcast()
}
