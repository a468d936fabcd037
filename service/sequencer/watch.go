package sequencer

import (
	"slices"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// watchers has those who wait for news of a job, or for any event.
type watchers struct {
	waits map[uint64][]*jobWait // by the job that each waits for now
	news  map[uint64]*jobNews
	// anyEvent, if anyone listens, is closed by the next event.
	anyEvent chan struct{}
}

// jobWait is a Wait. It watches one job at a time, so its cost is in proportion to its ids.
type jobWait struct {
	parked
	ids  []uint64
	next int // the first job that was not settled when last looked at
}

type jobNews struct {
	came      chan struct{}
	listeners int
}

func (w *watchers) init() { w.waits, w.news = map[uint64][]*jobWait{}, map[uint64]*jobNews{} }

func settled(phase projection.Phase) bool { return phase.Final() || phase == projection.Unknown }

func (s *Sequencer) wait(call Call, request *protocol.Wait) {
	w := &jobWait{parked: parked{call: call}, ids: request.IDs}
	w.expire = func() {
		s.answerEach(call, w.ids, func(id uint64) (protocol.Answer, error) {
			job, err := s.state.Visible(call.Peer.Actor, id)
			return query.Answer(&job), err
		})
	}
	if request.Within <= 0 || !s.watchNext(w) {
		w.expire()
		return
	}
	w.leave = func() {
		if w.next == len(w.ids) {
			return
		}
		id := w.ids[w.next]
		if s.waits[id] = slices.DeleteFunc(s.waits[id], func(other *jobWait) bool { return other == w }); len(s.waits[id]) == 0 {
			delete(s.waits, id)
		}
	}
	s.park(&w.parked, request.Within, 8*len(w.ids))
}

// watchNext moves on to the next job that is not settled, and reports whether there is one.
func (s *Sequencer) watchNext(w *jobWait) bool {
	for ; w.next < len(w.ids); w.next++ {
		if job, err := s.state.Visible(w.call.Peer.Actor, w.ids[w.next]); err == nil && !settled(job.Phase) {
			s.waits[job.ID] = append(s.waits[job.ID], w)
			return true
		}
	}
	return false
}

func (s *Sequencer) wakeWatchers(job *projection.Job) {
	s.announce(job.ID)
	if len(s.waits) == 0 || !settled(job.Phase) {
		return
	}
	waits := s.waits[job.ID]
	delete(s.waits, job.ID)
	for _, w := range waits {
		if !s.watchNext(w) {
			s.finish(&w.parked)
		}
	}
}

func (s *Sequencer) wakeFollowers() {
	if s.anyEvent != nil {
		close(s.anyEvent)
		s.anyEvent = nil
	}
}

func (s *Sequencer) announce(id uint64) {
	if news := s.news[id]; news != nil {
		close(news.came)
		delete(s.news, id)
	}
}

// Announce tells those who listen to a job that it has new output.
func (s *Sequencer) Announce(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announce(id)
}

// Listen returns a channel that is closed at the job's next event or output, or with
// id 0 at the next event of all. It is only a hint to look again. Call done afterwards.
func (s *Sequencer) Listen(id uint64) (news <-chan struct{}, done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id == 0 {
		if s.anyEvent == nil {
			s.anyEvent = make(chan struct{})
		}
		return s.anyEvent, func() {}
	}
	listened := s.news[id]
	if listened == nil {
		listened = &jobNews{came: make(chan struct{})}
		s.news[id] = listened
	}
	listened.listeners++
	return listened.came, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if listened.listeners--; listened.listeners == 0 && s.news[id] == listened {
			delete(s.news, id)
		}
	}
}

// Show returns the durable state for questions about the job that request names, with that job's id and progress.
func (s *Sequencer) Show(actor projection.Actor, request *protocol.Show) (state *projection.State, id uint64, progress *protocol.Progress, err error) {
	if failure := s.await(func() {
		if id, err = query.Find(s.state, actor, request); err == nil {
			state = s.state.FreezeFor(id)
		}
		if latest, ok := s.progress[id]; ok {
			progress = &latest
		}
	}); failure != nil {
		return nil, 0, nil, failure
	}
	return state, id, progress, err
}

// Status fills in the sequencer's part of a status.
func (s *Sequencer) Status(actor projection.Actor, historyBegins projection.Time, status *protocol.Status) error {
	const heldShown = 20
	return s.await(func() {
		status.Started, status.Stopping, status.Seq = s.state.Wall(s.started), s.stopping, s.state.Seq
		status.Jobs, status.Slots, status.SlotsBusy = query.Counts(s.state.TotalOf(actor)), s.options.Slots, s.state.OnSlots()
		status.HistoryBegins = s.state.Wall(historyBegins)
		for _, worker := range s.byInstance {
			if worker.heard != 0 && actor.Sees(worker.Identity) {
				status.Workers++
			}
		}
		for _, job := range s.state.HeldGroups(actor, heldShown) {
			status.HeldGroups = append(status.HeldGroups, protocol.HeldGroup{Group: job.Group, Owner: job.Owner, Job: job.ID})
		}
	})
}
