package server

import (
	"context"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/metrics"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// Metrics returns what the actor may know of the service, in Prometheus's text format.
func (s *Server) Metrics(ctx context.Context, actor projection.Actor) ([]byte, error) {
	status, refusal := s.Do(ctx, actor, &protocol.GetStatus{})
	if refusal != nil {
		return nil, refusal
	}
	moment := metrics.Moment{Actor: actor}
	moment.Status, _ = status.(*protocol.Status)
	if err := s.options.Sequencer.Inspect(func(state *projection.State) {
		moment.Now, moment.Queues = time.Now(), query.Queues(state, actor, state.Limits()).Queues
		moment.Outcomes = s.options.Sequencer.Outcomes.SeenBy(actor)
	}); err != nil {
		return nil, err
	}
	return s.options.Metrics.Text(moment), nil
}
