package sequencer

import (
	"errors"
	"slices"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// endingOf returns the ending that a worker's outcome stands for, or 0.
func endingOf(outcome protocol.Outcome) projection.Ending {
	for ending := projection.EndSucceeded; !ending.Resolved(); ending++ {
		if ending.String() == string(outcome) {
			return ending
		}
	}
	return 0
}

func (s *Sequencer) work(call Call, request *protocol.Work) {
	worker, err := s.hear(call.Peer, request.Instance)
	if err != nil {
		s.refuse(call, err)
		return
	}
	c, _ := claims.Get().(*claim)
	c.parked, c.session, c.most = parked{call: call, at: -1}, worker, request.Max
	if len(request.Reports) > 0 {
		c.reply.Reports = slices.Grow(c.reply.Reports, len(request.Reports))[:len(request.Reports)]
		for i := range request.Reports {
			c.reply.Reports[i] = s.report(c, i, &request.Reports[i])
		}
	}
	switch {
	case request.Max == 0:
	case request.Epoch < worker.epoch:
		c.reply.Idle = protocol.IdleWaiting
	default:
		// If the session was forgotten since its Attach, an older one that comes late must not release these jobs.
		worker.epoch = request.Epoch
		s.setInterests(worker, request.Kinds, request.Queues)
		c.worker = worker.Worker
		if s.fill(c); len(c.jobs) > 0 {
			break
		}
		if request.Within > 0 && len(request.Reports) == 0 && !s.stopping {
			s.parkClaim(c, request.Within)
			return
		}
		c.reply.Idle = s.whyIdle(c)
	}
	s.answerClaim(c)
}

func (s *Sequencer) report(c *claim, position int, r *protocol.Report) protocol.Answer {
	ending := endingOf(r.Outcome)
	var err error
	switch {
	case ending == 0:
		err = invalid("%.40q is not an outcome that a worker can report", r.Outcome)
	case len(r.Result) > protocol.MaxPayload:
		err = protocol.Errorf(protocol.TooLarge, "the result is %d bytes, and may be at most %d", len(r.Result), protocol.MaxPayload)
	case r.Stdout.Size < 0 || r.Stderr.Size < 0 || max(r.Stdout.Size, r.Stderr.Size) > s.options.MaxOutput:
		err = invalid("the report gives an output size that the attempt cannot have")
	default:
		s.reporting = projection.Ended{
			Ending: ending, Result: r.Result, Reason: r.Reason[:min(len(r.Reason), protocol.MaxNote)], ExitCode: r.ExitCode,
			Stdout: projection.OutputSum(r.Stdout), Stderr: projection.OutputSum(r.Stderr),
		}
		if err = s.end(c.session, r.ID, r.Attempt, &s.reporting); err == nil {
			return reportAnswer(&s.reporting)
		}
	}
	if errors.Is(err, projection.Stale) {
		job, _ := s.state.Job(r.ID)
		c.stale = append(c.stale, staleReport{position: position, job: job, attempt: r.Attempt, ending: ending})
	}
	return protocol.Answer{ID: r.ID, Attempt: r.Attempt, Err: query.Named(err)}
}

// reportAnswer depends on the event alone, so that a repeated report gets the same.
func reportAnswer(e *projection.Ended) protocol.Answer {
	return protocol.Answer{ID: e.ID, State: query.State(e.Phase), Attempt: e.Attempt}
}

// end ends an attempt on its worker's word, resuming it first if it was lost.
func (s *Sequencer) end(worker *session, id uint64, attempt uint32, report *projection.Ended) error {
	for {
		event, err := s.state.DecideReport(s.now, projection.Hold{ID: id, Attempt: attempt, Worker: &worker.Worker}, report, s.options.Jitter())
		if err != nil {
			return err
		}
		if s.emit(event); event.Type() == projection.TypeEnded {
			return nil
		}
	}
}

// staleReport is one that the state refused. Only the log can tell whether it repeats a committed one.
type staleReport struct {
	position int
	job      projection.Job
	attempt  uint32
	ending   projection.Ending
}

// settleStale gives each repeated report its first answer, logs the truly stale ones, and sends the claim round again.
func (s *Sequencer) settleStale(c *claim) {
	bodies := s.log.Bodies()
	var refused []staleReport
	for _, stale := range c.stale {
		first, err := query.FindReport(bodies, &stale.job, stale.attempt)
		switch {
		case err != nil:
			c.reply.Reports[stale.position].Err = query.Named(err)
		case first != nil && first.Reporter == c.session.Instance && repeats(stale.ending, first.Ending):
			c.reply.Reports[stale.position] = reportAnswer(first)
		default:
			refused = append(refused, stale)
		}
	}
	c.stale = nil
	if refusal := s.step(func() {
		for _, stale := range refused {
			hold := projection.Hold{ID: stale.job.ID, Attempt: stale.attempt, Worker: &c.session.Worker}
			if event := s.state.DecideRefusedReport(hold, stale.ending); event != nil {
				s.emit(event)
			}
		}
		s.answerClaim(c)
	}); refusal != nil {
		c.call.send(&protocol.Error{Code: protocol.OutcomeUnknown, Message: refusal.Message})
		c.call.Peer.Sink.Flush()
	}
	s.Flush()
}

// repeats allows for a stop that nobody asked for having been logged as a temporary failure.
func repeats(reported, logged projection.Ending) bool {
	return reported == logged || reported == projection.EndStopped && logged == projection.EndTemporary
}

// BeginOutput checks that a peer's worker holds an attempt, before output is written for it.
func (s *Sequencer) BeginOutput(peer *Peer, request *protocol.WriteOutput) (err error) {
	if refusal := checkName("worker instance", request.Instance); refusal != nil {
		return refusal
	}
	if failure := s.await(func() {
		var worker *session
		if worker, err = s.hear(peer, request.Instance); err == nil {
			err = s.hold(worker, request.ID, request.Attempt)
		}
	}); failure != nil {
		return failure
	}
	return err
}

func (s *Sequencer) setProgress(call Call, request *protocol.SetProgress) {
	job, err := s.state.Visible(call.Peer.Actor, request.ID)
	if held, ok := s.state.Job(request.ID); ok && err != nil {
		if worker := s.byInstance[held.Instance]; worker != nil && worker.Identity == call.Peer.Identity {
			job, err = held, nil
		}
	}
	switch {
	case err != nil:
		s.refuse(call, err)
	case job.Phase != projection.Running || job.Attempt != request.Attempt:
		s.answer(call, protocol.Errorf(protocol.Stale, "attempt %d of job %d is not running", request.Attempt, job.ID))
	default:
		s.progress[job.ID] = request.Progress
		s.answer(call, &protocol.Done{})
	}
}
