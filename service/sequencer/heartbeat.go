package sequencer

import (
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

func (s *Sequencer) attach(call Call, request *protocol.Attach) {
	worker, err := s.hear(call.Peer, request.Instance)
	if err != nil {
		s.refuse(call, err)
		return
	}
	if request.Epoch > worker.epoch {
		worker.epoch, worker.pid = request.Epoch, request.Pid
		worker.bind(call.Peer)
		if request.Name != "" {
			worker.Name = request.Name
		}
		for len(worker.claims) > 0 {
			s.finish(&worker.claims[0].parked)
		}
		if request.Runner != worker.Runner {
			s.setInterests(worker, nil, nil)
			worker.Runner, worker.Steward = request.Runner, request.Runner && worker.Identity == s.options.Identity
		}
		s.releaseUnlisted(worker, request.Held)
	}
	s.holdAll(worker, request.Held)
	notices, _ := s.notices(worker, request.Held)
	s.answer(call, notices)
}

// releaseUnlisted hands back the attempts that were started for the worker and never reached it.
func (s *Sequencer) releaseUnlisted(worker *session, listed []protocol.Held) {
	arrived := make(map[protocol.Held]bool, len(listed))
	for _, held := range listed {
		arrived[protocol.Held{ID: held.ID, Attempt: held.Attempt}] = true
	}
	for _, id := range sortedKeys(worker.held) {
		if attempt := worker.held[id].attempt; !arrived[protocol.Held{ID: id, Attempt: attempt}] {
			release := projection.Ended{Ending: projection.EndReleased, Reason: "it never reached its worker"}
			if s.end(worker, id, attempt, &release) != nil { // it was lost, and another worker has started it since
				delete(worker.held, id)
			}
		}
	}
}

func (s *Sequencer) holdAll(worker *session, listed []protocol.Held) {
	for _, held := range listed {
		_ = s.hold(worker, held.ID, held.Attempt) // a stale one gets a notice
	}
}

func (s *Sequencer) heartbeat(call Call, request *protocol.Heartbeat) {
	worker, err := s.hear(call.Peer, request.Instance)
	if err != nil {
		s.refuse(call, err)
		return
	}
	if worker.heartbeat != nil {
		s.finish(worker.heartbeat)
	}
	s.holdAll(worker, request.Held)
	notices, quietFor := s.notices(worker, request.Held)
	if len(notices.Stop) > 0 || request.Within <= 0 {
		s.answer(call, notices)
		return
	}
	worker.heartbeat = &parked{call: call, leave: func() { worker.heartbeat = nil }, expire: func() {
		notices, _ := s.notices(worker, request.Held)
		s.answer(call, notices)
	}}
	s.park(worker.heartbeat, min(request.Within, quietFor), 16*len(request.Held))
}

// notices lists the attempts that should stop and whose worker does not know it yet.
// quietFor is how long a heartbeat may wait before time alone adds one, or a lease needs renewing.
func (s *Sequencer) notices(worker *session, listed []protocol.Held) (notices *protocol.Notices, quietFor time.Duration) {
	notices, quietFor = &protocol.Notices{Lease: s.options.Lease}, s.options.Lease/3
	told := map[uint64]bool{}
	tell := func(id uint64, attempt uint32, cause protocol.StopCause) {
		told[id], notices.Stop = true, append(notices.Stop, protocol.Notice{ID: id, Attempt: attempt, Cause: cause})
	}
	limit := func(held protocol.Held, at projection.Time, cause protocol.StopCause) {
		if at > s.now {
			quietFor = min(quietFor, at.Sub(s.now))
		} else if !told[held.ID] {
			tell(held.ID, held.Attempt, cause)
		}
	}
	for _, held := range listed {
		job, _ := s.state.Job(held.ID)
		switch current := job.Phase == projection.Running && job.Instance == worker.Instance && job.Attempt == held.Attempt; {
		case held.Stopping:
			told[held.ID] = told[held.ID] || current
		case !current:
			notices.Stop = append(notices.Stop, protocol.Notice{ID: held.ID, Attempt: held.Attempt, Cause: protocol.StopStale})
		case !job.Flags.Has(projection.FlagCancel):
			if job.Deadline != 0 {
				limit(held, job.Deadline, protocol.StopDeadline)
			}
			if job.Timeout != 0 {
				limit(held, job.At.Add(job.Timeout), protocol.StopTimeout)
			}
		}
	}
	for _, id := range sortedKeys(worker.canceled) {
		if held := worker.held[id]; !told[id] && held.ends != projection.Never {
			tell(id, held.attempt, protocol.StopCanceled)
		}
	}
	return notices, quietFor
}
