package query

import (
	"errors"
	"slices"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
)

// maxScan bounds the events that one request reads, however few of them the actor may see.
const maxScan = 200_000

var errEnough = errors.New("enough events")

// Events returns a stretch of the log up to the view's moment, without waiting for more.
func (v *View) Events(request *protocol.ReadEvents) (*protocol.Events, error) {
	found := &protocol.Events{Events: []protocol.Event{}, Next: v.state.Seq + 1}
	size := 0
	add := func(event projection.Event) (more bool) {
		if shown := Describe(v.state, event); v.actor.Sees(shown.Owner) {
			found.Events = append(found.Events, shown)
			size += 256 + len(shown.Key) + len(shown.Detail)
		}
		return len(found.Events) < protocol.MaxBatch && size < pageBudget
	}
	if request.Job != 0 {
		job, err := v.state.Visible(v.actor, request.Job)
		if err == nil {
			err = WalkBack(v.outcomes, &job, func(event projection.Event) bool { return event.Seq >= request.From && add(event) })
		}
		slices.Reverse(found.Events)
		return found, err
	}
	if request.From == 0 || request.From > v.state.Seq {
		found.Next = max(found.Next, request.From)
		return found, nil
	}
	err := v.storage.Events(request.From, func(event projection.Event) error {
		if found.Next = event.Seq + 1; !add(event) || event.Seq >= min(v.state.Seq, request.From+maxScan) {
			return errEnough
		}
		return nil
	})
	switch {
	case errors.Is(err, eventlog.ErrGone):
		return nil, protocol.Errorf(protocol.NotFound, "event %d is no longer kept; status says where history begins", request.From)
	case err != nil && !errors.Is(err, errEnough):
		return nil, err
	}
	return found, nil
}
