package sequencer

import (
	"cmp"
	"slices"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// answerEach answers a request about several jobs, one by one.
func (s *Sequencer) answerEach(call Call, ids []uint64, one func(id uint64) (protocol.Answer, error)) {
	answers := make([]protocol.Answer, len(ids))
	for i, id := range ids {
		var err error
		if answers[i], err = one(id); err != nil {
			answers[i] = protocol.Answer{ID: id, Err: query.Named(err)}
		}
	}
	s.answer(call, &protocol.Answers{Jobs: answers})
}

func (s *Sequencer) cancel(call Call, request *protocol.Cancel) {
	s.answerEach(call, request.IDs, func(id uint64) (protocol.Answer, error) { return s.cancelOne(call.Peer.Actor, id) })
}

func (s *Sequencer) cancelOne(actor projection.Actor, id uint64) (protocol.Answer, error) {
	event, err := s.state.DecideCancel(s.now, actor, id)
	if event != nil {
		s.emit(event)
	}
	answer := s.standing(id)
	answer.Duplicate = event == nil && answer.CancelRequested
	return answer, err
}

func (s *Sequencer) retry(call Call, request *protocol.Retry) {
	// A retry recreates the descendants that were canceled, so none may still be waiting for that.
	for orphaned := s.state.NextOrphan(); orphaned != nil; orphaned = s.state.NextOrphan() {
		s.emit(orphaned)
	}
	s.answerEach(call, request.IDs, func(id uint64) (protocol.Answer, error) {
		events, successor, err := s.state.DecideRetry(s.now, call.Peer.Actor, id)
		if len(events) > 0 {
			if refusal := s.refuseNewJobs(0); refusal != nil {
				return protocol.Answer{}, refusal
			}
			if s.open.batch.Size() > overfullCommit {
				return protocol.Answer{}, errCommitFull
			}
		}
		for _, event := range events {
			s.emit(event)
		}
		answer := s.standing(successor)
		answer.Duplicate = len(events) == 0
		return answer, err
	})
}

func (s *Sequencer) resolve(call Call, request *protocol.Resolve) {
	event, err := s.state.DecideResolve(s.now, call.Peer.Actor, request.ID, request.Attempt, resolutions[request.As], request.Note)
	if err != nil {
		s.refuse(call, err)
		return
	}
	if event != nil {
		s.emit(event)
	}
	answer := s.standing(request.ID)
	answer.Duplicate = event == nil
	s.answer(call, &answer)
}

func (s *Sequencer) setQueue(call Call, r *protocol.SetQueue) {
	queue, _ := s.state.Queue(r.Name)
	settings := queue.QueueSettings
	override(&settings.Paused, r.Paused)
	override(&settings.Capacity, r.Capacity)
	override(&settings.CapacityBytes, r.CapacityBytes)
	override(&settings.Concurrency, r.Concurrency)
	override(&settings.RetryDelay, r.RetryDelay)
	override(&settings.RetryMax, r.RetryMax)
	override(&settings.Timeout, r.Timeout)
	override(&settings.NoRunner, r.NoRunner)
	if r.Attempts != nil {
		settings.Attempts = uint16(*r.Attempts)
	}
	if r.Rate != nil {
		if settings.Rate, settings.RatePer = *r.Rate, 0; settings.Rate > 0 {
			settings.RatePer = cmp.Or(r.RatePer, time.Second)
		}
	}
	settings.Grants = slices.DeleteFunc(slices.Concat(settings.Grants, r.Grant), func(identity string) bool { return slices.Contains(r.Revoke, identity) })
	event, err := s.state.DecideSetQueue(s.now, call.Peer.Actor, r.Name, settings, r.Paused != nil && !*r.Paused)
	if err == nil && len(event.Settings.Grants) > protocol.MaxBatch {
		err = protocol.Errorf(protocol.TooLarge, "a queue may be granted to %d identities", protocol.MaxBatch)
	}
	if err != nil {
		s.refuse(call, err)
		return
	}
	s.emit(event)
	queue, _ = s.state.Queue(r.Name)
	shown, _ := query.Queue(s.state, call.Peer.Actor, s.options.Limits, &queue)
	s.answer(call, &shown)
}

func override[T bool | int | int64 | time.Duration](setting, change *T) {
	if change != nil {
		*setting = *change
	}
}
