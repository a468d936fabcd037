package sequencer

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/kinds"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// diskRecheck is how often a submit that waits for room looks at the disk again.
const diskRecheck = time.Second

// submission is a Submit on its way through the sequencer.
type submission struct {
	parked
	request     *protocol.Submit
	jobs        []projection.Submission // one for each of the request's
	bytes       int
	environment environmentKey
	answers     protocol.Answers
	// next is the first job that is not settled, and full why it could not be.
	next int
	full *protocol.Error
	// turn orders those that wait. One that gets a job in goes to the back.
	turn uint64
}

func (s *Sequencer) submit(b *submission) {
	if s.state.Expect(b.jobs); s.admit(b) {
		s.answer(b.call, &b.answers)
		return
	}
	b.own()
	s.awaitRoom(b, b.request.WaitForRoom)
}

// admit settles the jobs in order, and reports whether it got to the end. It stops early only to wait for room.
func (s *Sequencer) admit(b *submission) bool {
	barred := s.refuseNewJobs(b.bytes)
	for ; b.next < len(b.request.Jobs); b.next++ {
		answer := &b.answers.Jobs[b.next]
		if answer.Err != nil {
			continue
		}
		if *answer = s.admitNext(b, barred); answer.Err != nil && answer.Err.Code == protocol.Full && b.request.WaitForRoom > 0 {
			b.full, answer.Err = answer.Err, nil
			return false
		}
	}
	return true
}

func (s *Sequencer) admitNext(b *submission, barred *protocol.Error) protocol.Answer {
	spec, request := &b.request.Jobs[b.next], &b.jobs[b.next]
	request.Ready, request.Deadline = s.instant(spec.NotBefore), s.instant(spec.DeadlineAt)
	if spec.LibraryKey && b.request.ResentAfter > 0 && b.request.ResentAfter >= s.options.Limits.KeepLibraryKeys {
		barred = &protocol.Error{Code: protocol.OutcomeUnknown, Key: spec.Key, Message: "the first try is so long ago that its job may have finished and been forgotten"}
	}
	var event *projection.Submitted
	var duplicate uint64
	var err error
	if barred == nil {
		event, duplicate, err = s.state.DecideSubmit(s.now, request)
	} else if duplicate, err = s.state.Duplicate(request); duplicate == 0 && err == nil {
		err = barred
	}
	switch {
	case err != nil:
		return protocol.Answer{Err: query.Named(err)}
	case duplicate != 0:
		answer := s.standing(duplicate)
		answer.Duplicate = true
		return answer
	}
	if spec.Kind == protocol.KindCommand && b.request.Environment != nil {
		event.Env, event.EnvSize = s.shareEnvironment(b, spec.CleanEnv, event.ID)
	}
	s.emit(event)
	return protocol.Answer{ID: event.ID, State: protocol.Accepted}
}

// instant returns the log time of a wall time, or 0 for the zero time.
func (s *Sequencer) instant(wall time.Time) projection.Time {
	if wall.IsZero() {
		return 0
	}
	return max(s.state.LogTime(wall), 1)
}

// standing says how a job stands. Of one that is forgotten, only the id is left.
func (s *Sequencer) standing(id uint64) protocol.Answer {
	job, _ := s.state.Job(id)
	job.ID = id
	return query.Answer(&job)
}

func (s *Sequencer) needRunner(owner, kind string) {
	if _, builtIn := kinds.Lookup(kind); builtIn && s.options.NeedRunner != nil {
		s.options.NeedRunner(owner, kind)
	}
}

type environmentKey struct {
	owner string
	umask uint32
	vars  [sha256.Size]byte
}

// storedEnvironment can be named again as long as job, which keeps it in the log, is retained.
type storedEnvironment struct{ seq, size, job uint64 }

// shareEnvironment returns the event with the submitter's environment, logging it unless an earlier job has the same.
func (s *Sequencer) shareEnvironment(b *submission, clean bool, job uint64) (seq, size uint64) {
	const remembered = 1024
	key := b.environment
	if clean {
		key.vars = [sha256.Size]byte{}
	}
	stored := s.environments[key]
	if _, kept := s.state.Job(stored.job); !kept {
		stored.seq, stored.size = s.storeEnvironment(b.request.Environment, clean)
	}
	if len(s.environments) >= remembered {
		clear(s.environments)
	}
	stored.job = job
	s.environments[key] = stored
	return stored.seq, stored.size
}

func (s *Sequencer) storeEnvironment(environment *protocol.Environment, clean bool) (seq, size uint64) {
	event := &projection.EnvironmentStored{Umask: environment.Umask}
	if !clean {
		event.Vars = environment.Vars
	}
	s.emit(event)
	return s.state.Seq, environmentSize(event.Vars)
}

// awaitRoom puts a submission in line at its next job's queue.
func (s *Sequencer) awaitRoom(b *submission, within time.Duration) {
	line := roomLine{b.call.Peer.Identity, b.request.Jobs[b.next].Queue}
	s.roomWaiters[line] = append(s.roomWaiters[line], b)
	s.sendToBack(b)
	b.leave = func() {
		if s.roomWaiters[line] = slices.DeleteFunc(s.roomWaiters[line], func(other *submission) bool { return other == b }); len(s.roomWaiters[line]) == 0 {
			delete(s.roomWaiters, line)
		}
	}
	b.expire = func() {
		// Those behind the job that found no room are not tried, so that none overtakes it.
		for i := b.next; i < len(b.answers.Jobs); i++ {
			if answer := &b.answers.Jobs[i]; answer.Err == nil {
				if answer.Err = b.full; s.stopping {
					answer.Err = errStopping
				}
			}
		}
		s.answer(b.call, &b.answers)
	}
	s.park(&b.parked, within, 4*b.bytes)
	s.nextSweep = min(s.nextSweep, s.now.Add(diskRecheck))
}

func (s *Sequencer) sendToBack(b *submission) {
	s.roomTurns++
	b.turn = s.roomTurns
}

// roomLine is a line of submissions that wait for room. Each owner has their own, since the bound may be theirs alone.
type roomLine struct{ owner, queue string }

// admitWaiting tries the first submission of each line again, and reports whether any got further.
func (s *Sequencer) admitWaiting() (progressed bool) {
	if len(s.roomWaiters) == 0 || !s.roomMade {
		return false
	}
	s.roomMade = false
	inTurn := func(a, b roomLine) int { return cmp.Compare(s.roomWaiters[a][0].turn, s.roomWaiters[b][0].turn) }
	for _, line := range slices.SortedFunc(maps.Keys(s.roomWaiters), inTurn) {
		for len(s.roomWaiters[line]) > 0 && s.open.batch.Size() < overfullCommit {
			b := s.roomWaiters[line][0]
			from := b.next
			done := s.admit(b)
			if b.next > from {
				progressed = true
				s.sendToBack(b)
			}
			if !done && b.request.Jobs[b.next].Queue == line.queue {
				break
			}
			if s.unpark(&b.parked); done {
				s.answer(b.call, &b.answers)
			} else {
				s.awaitRoom(b, b.until.Sub(s.now))
			}
		}
	}
	return progressed
}

var errCommitFull = errors.New("the request has made as many jobs as one commit holds; send the rest again")
