package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/store"
)

// EventFilter picks events. The zero value picks all.
type EventFilter struct {
	Window
	Job          uint64
	Queue, Owner string
	Types        []string
}

// Match reports whether the filter picks an event.
func (f *EventFilter) Match(e *protocol.Event) bool {
	return (f.Job == 0 || e.Job == f.Job && e.Type != projection.TypeScheduleTicked.String()) &&
		(f.Queue == "" || e.Queue == f.Queue) && (f.Owner == "" || e.Owner == f.Owner) &&
		(len(f.Types) == 0 || slices.Contains(f.Types, e.Type)) && f.begunBy(e.Seq, e.Time) && !f.Over(e)
}

// Over reports whether an event lies past the filter's window.
func (f *EventFilter) Over(e *protocol.Event) bool { return f.overBy(e.Seq, e.Time) }

// An EventStream shows the events of a log in order, in the memory that one state takes.
type EventStream struct {
	Archive  *store.Archive
	Filter   EventFilter
	Progress Progress
	Show     func(*protocol.Event) error

	// state gives each event its job's owner and queue.
	state *projection.State
	// seen is the latest event that was offered to the filter.
	seen uint64
	// over means that the window has ended, and found that the filter's job has had an event in it.
	over, found bool
}

var errOver = errors.New("the window is over")

// Run shows what the log holds now. It goes on past damage, and then returns the first.
func (s *EventStream) Run(ctx context.Context) error {
	if s.Filter.Job != 0 {
		if done, err := s.runChain(); done {
			return err
		}
	}
	var err error
	if s.state, err = s.Filter.opening(s.Archive); err == nil {
		if err = s.showUnfolded(); err == nil {
			err = s.catchUp(ctx)
		}
	}
	if errors.Is(err, eventlog.ErrDamaged) {
		return cmp.Or(s.salvage(), err)
	}
	return err
}

// Follow goes on after Run with what a live service commits. It calls idle whenever it has caught up.
func (s *EventStream) Follow(ctx context.Context, idle func() error) error {
	// Polling needs nothing of the service, and works on any file system.
	poll := time.NewTicker(50 * time.Millisecond)
	defer poll.Stop()
	for !s.over && !s.Filter.overBy(s.state.Seq+1, time.Now()) {
		if err := idle(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-poll.C:
		}
		if err := s.Archive.Refresh(); err != nil {
			return err
		}
		if err := s.catchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// runChain answers for one retained job from its links, without a scan.
func (s *EventStream) runChain() (done bool, err error) {
	state, err := s.Archive.Latest()
	job, kept := state.Job(s.Filter.Job)
	if err != nil || !kept {
		return false, nil //nolint:nilerr // the scan meets the same damage, after showing what it can
	}
	var events []protocol.Event
	err = query.WalkBack(s.Archive.Cursor(), &job, func(event projection.Event) bool {
		events = append(events, query.Describe(state, event))
		return true
	})
	if err != nil {
		return false, nil //nolint:nilerr // likewise
	}
	s.state = state
	for _, event := range slices.Backward(events) {
		if s.Filter.Match(&event) {
			err = cmp.Or(err, s.Show(&event))
		}
	}
	return true, err
}

// showUnfolded shows the kept events that come before the earliest kept state.
func (s *EventStream) showUnfolded() error {
	first := s.Archive.FirstSeq()
	if s.state.Seq < first || !s.Filter.begunBy(s.state.Seq, s.state.Wall(s.state.Time)) {
		s.seen = s.state.Seq
		return nil
	}
	err := s.Archive.Events(first, func(event projection.Event) error {
		if event.Seq > s.state.Seq {
			return errOver
		}
		return s.offer(event)
	})
	if errors.Is(err, errOver) {
		return nil
	}
	return err
}

func (s *EventStream) catchUp(ctx context.Context) error {
	err := s.Filter.sweep(ctx, s.Archive, s.state, s.Progress, s.offer)
	s.over = err == nil && s.state.Seq < s.Archive.LastSeq()
	return err
}

func (s *EventStream) offer(event projection.Event) error {
	s.seen = event.Seq
	if s.Filter.Job != 0 && event.Link().ID != s.Filter.Job {
		return nil
	}
	s.found = true
	shown := query.Describe(s.state, event)
	if step, ok := event.Body.(*projection.ClockStepped); ok && event.Seq > s.state.Seq {
		shown.Time = shown.Time.Add(step.Step) // the state has yet to hear of it
	}
	if !s.Filter.Match(&shown) {
		return nil
	}
	return s.Show(&shown)
}

// salvage shows the readable events after damage. They cannot be folded, so jobs that began since have no owner or queue.
func (s *EventStream) salvage() error {
	var decoder projection.Decoder
	return s.Archive.Log().Salvage(func(seq uint64, data []byte) error {
		if event, err := decoder.Decode(seq, data); seq > s.seen && err == nil {
			return s.offer(event)
		}
		return nil
	}, func(eventlog.Loss) error { return nil })
}

// JobMissing reports, after Run, that the log has no trace of the filter's job.
func (s *EventStream) JobMissing() bool {
	_, kept := s.state.Job(s.Filter.Job)
	return s.Filter.Job != 0 && !kept && !s.found && (s.Filter.Window == Window{} || !s.over && s.Filter.Job > s.state.LastID)
}
