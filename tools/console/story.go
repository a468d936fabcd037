package console

import (
	"context"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/inspect"
)

// story is an inspect.Story without its job, whose size has no useful bound.
type story struct {
	Summary string           `json:"summary"`
	Entries []inspect.Entry  `json:"entries"`
	Next    []inspect.Advice `json:"next"`
	Notes   []string         `json:"notes"`
}

// tell prefers the directory, which knows of the service's crashes and pauses.
func tell(m *moment, job *protocol.Job) (*story, error) {
	state, present := m.state, inspect.Present{Now: m.time, Down: !m.past && m.status == nil}
	if state == nil && m.dir != nil {
		state, present.Progress = m.dir.present(m.ctx), job.Progress
	}
	var told *inspect.Story
	var err error
	if state != nil {
		told, err = inspect.Explain(state, m.dir.archive, job.ID, present)
	}
	if told == nil && m.service != nil {
		told, err = inspect.ExplainLive(m.ctx, m.service, job.ID)
	}
	if told == nil {
		return nil, err
	}
	if err != nil {
		told.Notes = append(told.Notes, err.Error())
	}
	return &story{told.Summary, told.Entries, told.Next, told.Notes}, nil
}

// present returns the state that record has folded, once it has looked at the log again.
// It returns nil rather than wait for record to get through a long history.
func (d *directory) present(ctx context.Context) *projection.State {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	reply := make(chan *projection.State, 1)
	for asks := d.asks; ; asks = nil {
		select {
		case asks <- reply:
		case state := <-reply:
			return state
		case <-ctx.Done():
			return nil
		}
	}
}
