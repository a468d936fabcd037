package console

import (
	"net/http"
	"time"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// frame is what every page shows around its content. It is answered even when nothing else can be.
type frame struct {
	point
	Past bool `json:"past"`
	// Event is the last before a moment that was read from the directory.
	Event *protocol.Event `json:"event,omitempty"`
	Jobs  protocol.Counts `json:"jobs"`

	// Service is how the service is now, or Down says why it does not answer.
	Service *serviceNow     `json:"service,omitempty"`
	Down    *protocol.Error `json:"down,omitempty"`
	// Damage is what part of the log could not be read, and Problem why there is nothing to show.
	Damage  *protocol.Error `json:"damage,omitempty"`
	Problem *protocol.Error `json:"problem,omitempty"`

	// Timeline is there if the past can be shown, or NoPast says why not.
	Timeline *timeline `json:"timeline,omitempty"`
	NoPast   string    `json:"no_past,omitempty"`
	// Read is how much of the log the charts and the timeline cover so far, from 0 to 1.
	Read float64 `json:"read"`
}

type serviceNow struct {
	User      string `json:"user"`
	Admin     bool   `json:"admin"`
	Stopping  bool   `json:"stopping"`
	Slots     int    `json:"slots"`
	SlotsBusy int    `json:"slots_busy"`
	Workers   int    `json:"workers"`
}

func (s *source) frame(r *http.Request) (*frame, error) {
	m, err := s.moment(r.Context(), r.FormValue("at"))
	f := &frame{point: point{Time: m.time}, Past: m.past, Down: named(m.down), Damage: named(m.damage), Problem: named(err), Read: 1}
	var now time.Time
	var lastSeq uint64
	if status := m.status; status != nil {
		f.Service = &serviceNow{human.User(status.Identity), status.Admin, status.Stopping, status.Slots, status.SlotsBusy, status.Workers}
		now, lastSeq = time.Now(), status.Seq
	}
	switch {
	case m.service != nil:
		f.Seq, f.Jobs = m.status.Seq, m.status.Jobs
	case m.state != nil:
		f.Seq, f.Jobs = m.state.Seq, query.Counts(m.state.Total())
		if event, err := m.dir.archive.Cursor().Event(f.Seq); err == nil { // a snapshot may outlive its event
			f.Event = new(query.Describe(m.state, event))
		}
	}
	if m.dir == nil {
		f.NoPast = m.noDir.Error()
	} else if lastSeq = max(lastSeq, m.dir.archive.LastSeq()); lastSeq > 0 {
		f.Timeline = m.history.timeline(now)
	}
	if m.history != nil {
		f.Read = m.history.progress(lastSeq)
	}
	return f, nil
}
