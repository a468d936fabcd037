package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/store"
)

// Summarize reads a window. On damage it returns what came before it, with the error.
func Summarize(ctx context.Context, archive *store.Archive, window Window, progress Progress) (*Incident, error) {
	state, err := window.opening(archive)
	s := &summarizer{
		state: state, cursor: archive.Cursor(), workers: map[uint64]*LostWorker{}, doubts: map[uint64]*Doubt{},
		repeats: map[uint64]*Repeat{}, failures: map[string]*Failure{}, lateSuccesses: map[uint64]uint32{},
		putBack:  map[uint64]projection.Time{},
		Incident: Incident{Crashes: []Crash{}, LateReports: []protocol.Event{}, Waits: []Wait{}, Repairs: []protocol.Event{}},
	}
	if err == nil {
		for job := range state.Select(inPhase(projection.Unknown)) {
			s.moved(job.ID, job.Phase, job.At)
		}
		err = window.sweep(ctx, archive, state, progress, s.hear)
	}
	s.close()
	return &s.Incident, err
}

func inPhase(phase projection.Phase) projection.Selection {
	return projection.Selection{Phases: []projection.Phase{phase}}
}

type summarizer struct {
	Incident
	state  *projection.State // before the event in hand
	cursor *store.Cursor

	ended    projection.Tally
	workers  map[uint64]*LostWorker // by instance
	doubts   map[uint64]*Doubt
	repeats  map[uint64]*Repeat
	failures map[string]*Failure
	// putBack has when jobs went back in line that kept their old ready time.
	putBack       map[uint64]projection.Time
	lateSuccesses map[uint64]uint32 // the attempt, by job
}

func (s *summarizer) hear(event projection.Event) error {
	if s.LastSeq = event.Seq; s.FirstSeq == 0 {
		s.FirstSeq, s.Since = event.Seq, s.state.Wall(event.Time)
	}
	switch e := event.Body.(type) {
	case *projection.ServiceStarted:
		if e.Crashed {
			s.Crashes = append(s.Crashes, Crash{event.Seq, s.state.Wall(s.state.Time), s.state.Wall(event.Time), e.Build, s.state.Total().Phases[projection.Running]})
		}
	case *projection.ServiceStopped:
		s.CleanStops++
	case *projection.Submitted:
		s.Submitted++
	case *projection.Started:
		s.started(e, event.Time)
	case *projection.Ended:
		if e.Ending == projection.EndLost {
			s.lost(e, event.Time)
		}
		if e.Phase == projection.Accepted && e.Ready < event.Time {
			s.putBack[e.ID] = event.Time
		}
		if s.moved(e.ID, e.Phase, event.Time); e.Phase == projection.Failed || e.Phase == projection.Expired {
			s.failed(e.ID, failureReason(e))
		}
	case *projection.Resumed:
		s.moved(e.ID, projection.Running, event.Time)
	case *projection.CancelRequested:
		s.moved(e.ID, e.Phase, event.Time)
	case *projection.Orphaned:
		s.moved(e.ID, projection.Canceled, event.Time)
	case *projection.DeadlinePassed:
		s.moved(e.ID, projection.Expired, event.Time)
		s.failed(e.ID, "its deadline passed")
	case *projection.ReportRefused:
		if s.LateReports = append(s.LateReports, query.Describe(s.state, event)); e.Ending == projection.EndSucceeded {
			s.lateSuccesses[e.ID] = e.Attempt
		}
	case *projection.Repaired:
		if e.Standing != nil {
			s.moved(e.ID, e.Standing.Phase, event.Time)
		} else if e.ID == 0 && (len(s.Repairs) == 0 || s.Repairs[len(s.Repairs)-1].Detail != e.Why) {
			s.Repairs = append(s.Repairs, query.Describe(s.state, event))
		}
	}
	return nil
}

func failureReason(e *projection.Ended) string {
	switch {
	case e.Phase == projection.Expired:
		return "its deadline passed"
	case e.Ending == projection.EndResolvedFailed:
		return "resolved as failed"
	}
	return cmp.Or(e.Reason, "no reason given")
}

func (s *summarizer) moved(id uint64, phase projection.Phase, at projection.Time) {
	s.ended.Phases[phase]++
	if phase == projection.Unknown && s.doubts[id] == nil {
		s.doubts[id] = &Doubt{ID: id, Since: s.state.Wall(at)}
	}
	if doubt := s.doubts[id]; doubt != nil {
		doubt.State = query.State(phase)
	}
	if repeat := s.repeats[id]; repeat != nil {
		repeat.State = query.State(phase)
	}
}

func (s *summarizer) started(e *projection.Started, at projection.Time) {
	s.Started++
	job, kept := s.state.Job(e.ID)
	if !kept {
		return // Apply is about to refuse it
	}
	s.waited(&job, at, true)
	delete(s.putBack, e.ID)
	repeat := s.repeats[e.ID]
	if ranBefore := job.Tries > 0 || job.Ending == projection.EndResolvedNotApplied; repeat == nil && ranBefore {
		repeat = &Repeat{ID: e.ID}
		s.repeats[e.ID] = repeat
	}
	if repeat != nil {
		repeat.Attempts = e.Attempt
		repeat.AfterLoss = repeat.AfterLoss || job.Ending == projection.EndLost || job.Ending == projection.EndResolvedNotApplied
	}
	s.moved(e.ID, projection.Running, at)
}

func (s *summarizer) waited(job *projection.Job, until projection.Time, started bool) {
	waited := protocol.Duration(until.Sub(max(job.At, s.putBack[job.ID])))
	if waited <= 0 || len(s.Waits) == longestWaits && waited <= s.Waits[longestWaits-1].Waited {
		return
	}
	s.Waits = append(s.Waits, Wait{job.ID, job.Queue, waited, started})
	slices.SortStableFunc(s.Waits, func(a, b Wait) int { return cmp.Compare(b.Waited, a.Waited) })
	seen := map[uint64]bool{}
	s.Waits = slices.DeleteFunc(s.Waits, func(w Wait) bool {
		defer func() { seen[w.ID] = true }()
		return seen[w.ID] || len(seen) == longestWaits
	})
}

func (s *summarizer) lost(e *projection.Ended, at projection.Time) {
	job, _ := s.state.Job(e.ID)
	worker := s.workers[job.Instance]
	if worker == nil {
		worker = &LostWorker{Worker: workerOf(s.cursor, &job), Instance: query.Instance(job.Instance), Time: s.state.Wall(at), Cause: e.Reason}
		s.workers[job.Instance] = worker
	}
	worker.Jobs = append(worker.Jobs, e.ID)
}

// workerOf returns the name of the worker that started a job's latest attempt, if that event is kept.
func workerOf(events query.Bodies, job *projection.Job) (name string) {
	_ = query.WalkBack(events, job, func(event projection.Event) bool { // what cannot be read has no name
		if started, ok := event.Body.(*projection.Started); ok {
			name = started.Worker
		}
		return name == ""
	})
	return cmp.Or(name, "(name not kept)")
}

func (s *summarizer) failed(id uint64, reason string) {
	if s.failures[reason] == nil && len(s.failures) >= mostReasons {
		reason = "other reasons"
	}
	if s.failures[reason] == nil {
		s.failures[reason] = &Failure{Reason: reason}
	}
	failure := s.failures[reason]
	failure.Count, failure.Jobs = failure.Count+1, append(failure.Jobs, id)
}

func (s *summarizer) close() {
	if s.LastSeq != 0 {
		s.Until = s.state.Wall(s.state.Time)
	}
	for job := range s.state.Select(inPhase(projection.Accepted)) {
		s.waited(&job, s.state.Time, false)
	}
	for phase := projection.Accepted; !phase.Final(); phase++ {
		s.ended.Phases[phase] = s.state.Total().Phases[phase]
	}
	for id, attempt := range s.lateSuccesses {
		if repeat := s.repeats[id]; repeat != nil {
			repeat.LateSuccess = attempt < repeat.Attempts
		}
	}
	s.Jobs = query.Counts(s.ended)
	s.LostWorkers = sortedValues(s.workers, func(a, b *LostWorker) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Instance, b.Instance)) })
	s.Unknown = sortedValues(s.doubts, func(a, b *Doubt) int { return cmp.Compare(a.ID, b.ID) })
	s.Repeats = sortedValues(s.repeats, func(a, b *Repeat) int { return cmp.Compare(a.ID, b.ID) })
	s.Failures = sortedValues(s.failures, func(a, b *Failure) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Reason, b.Reason)) })
}

// sortedValues is never nil, so that JSON shows an empty list.
func sortedValues[K comparable, V any](m map[K]V, order func(a, b V) int) []V {
	values := slices.AppendSeq(make([]V, 0, len(m)), maps.Values(m))
	slices.SortFunc(values, order)
	return values
}
