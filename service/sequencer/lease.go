package sequencer

import (
	"github.com/stint/stint/projection"
)

// track keeps a job's lease in step with an event about it.
func (s *Sequencer) track(job *projection.Job) {
	s.roomMade = s.roomMade || job.Phase.Final()
	if job.Instance == 0 {
		return
	}
	if job.Phase != projection.Running {
		s.slotFreed = s.slotFreed || job.Flags.Has(projection.FlagOnSlot)
		delete(s.progress, job.ID)
	}
	if job.Phase != projection.Running && !job.Flags.Has(projection.FlagResumable) {
		if worker := s.byInstance[job.Instance]; worker != nil {
			delete(worker.held, job.ID)
			delete(worker.canceled, job.ID)
		}
		return
	}
	worker := s.session(job.Instance)
	switch held, known := worker.held[job.ID]; {
	case job.Phase != projection.Running:
		worker.held[job.ID] = lease{attempt: job.Attempt, ends: projection.Never}
	case !known || held.attempt != job.Attempt || held.ends == projection.Never:
		s.renew(worker, job.ID, job.Attempt)
	}
	if job.Flags.Has(projection.FlagCancel) {
		if worker.canceled[job.ID] = struct{}{}; worker.heartbeat != nil {
			s.finish(worker.heartbeat)
		}
	}
}

func (s *Sequencer) renew(worker *session, id uint64, attempt uint32) {
	ends := s.now.Add(s.options.Lease)
	worker.held[id], s.nextSweep = lease{attempt: attempt, ends: ends}, min(s.nextSweep, ends)
}

// recoverSessions gives each attempt that was running before a restart a whole new lease.
func (s *Sequencer) recoverSessions() {
	held := func(core *projection.Core) bool {
		return core.Phase == projection.Running || core.Flags.Has(projection.FlagResumable)
	}
	for job := range s.state.Select(projection.Selection{Match: held}) {
		s.track(&job)
	}
}

func (s *Sequencer) renewAll() {
	for _, worker := range s.byInstance {
		if worker.heard != 0 {
			worker.heard = s.now.Add(s.options.Lease)
		}
		for id, held := range worker.held {
			if held.ends != projection.Never {
				s.renew(worker, id, held.attempt)
			}
		}
	}
}

// sweep ends the leases that are up, and forgets the workers that have gone quiet.
func (s *Sequencer) sweep() {
	next := projection.Never
	if s.roomMade = len(s.roomWaiters) > 0; s.roomMade {
		next = s.now.Add(diskRecheck)
	}
	for _, instance := range sortedKeys(s.byInstance) {
		worker := s.byInstance[instance]
		s.loseAll(worker, s.now, "its worker's lease ended")
		for id, held := range worker.held {
			if held.ends != projection.Never {
				next = min(next, held.ends)
			} else if job, _ := s.state.Job(id); job.Attempt != held.attempt { // another worker has started it since
				delete(worker.held, id)
				delete(worker.canceled, id)
			}
		}
		if len(worker.claims) > 0 {
			worker.heard = s.now.Add(s.options.Lease)
		}
		if worker.heard > s.now {
			next = min(next, worker.heard)
		} else {
			s.leave(worker)
		}
	}
	// A sweep looks at every lease, so leases that end one after another share one.
	s.nextSweep = max(next, s.now.Add(min(s.options.Lease/50, diskRecheck)))
}

// loseAll loses the worker's running attempts whose leases end by then.
func (s *Sequencer) loseAll(worker *session, by projection.Time, cause string) {
	for _, id := range sortedKeys(worker.held) {
		if ends := worker.held[id].ends; ends != projection.Never && ends <= by {
			s.emit(decided(s.state.DecideLoss(s.now, id, cause, s.options.Jitter())))
		}
	}
}

// hold takes a worker's word that it holds an attempt: it renews the lease, and resumes the attempt if it was lost.
func (s *Sequencer) hold(worker *session, id uint64, attempt uint32) error {
	resumed, err := s.state.DecideHold(s.now, projection.Hold{ID: id, Attempt: attempt, Worker: &worker.Worker})
	if err != nil {
		return err
	}
	if resumed != nil {
		s.emit(resumed)
	}
	s.renew(worker, id, attempt)
	return nil
}
