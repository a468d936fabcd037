package server

import (
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// answer serves a request that neither waits nor is the sequencer's.
func (c *caller) answer(request protocol.Request) (protocol.Message, error) {
	writer, actor := c.server.options.Sequencer, c.peer.Actor
	switch r := request.(type) {
	case *protocol.Show:
		state, id, progress, err := writer.Show(actor, r)
		return read(c, state, err, func(view *query.View) (*protocol.Job, error) {
			job, err := view.Show(&protocol.Show{ID: id, Env: r.Env})
			if err == nil {
				job.Progress = progress
			}
			return job, err
		})
	case *protocol.GetResult:
		state, err := c.freezeFor(r.Child)
		return read(c, state, err, func(view *query.View) (*protocol.Result, error) { return view.Result(r) })
	case *protocol.List:
		state, err := writer.Freeze()
		return read(c, state, err, func(view *query.View) (*protocol.Page, error) { return view.List(r) })
	case *protocol.ListSchedules:
		state, err := c.freezeFor(0)
		return read(c, state, err, (*query.View).Schedules)
	case *protocol.AddSchedule:
		state, err := writer.AddSchedule(actor, r)
		return read(c, state, err, func(view *query.View) (*protocol.Schedule, error) {
			schedule, _ := state.Schedule(actor.Identity, r.Name)
			return view.Schedule(&schedule)
		})
	case *protocol.ListQueues:
		var queues *protocol.Queues
		err := writer.Inspect(func(state *projection.State) { queues = query.Queues(state, actor, state.Limits()) })
		return queues, err
	case *protocol.GetStatus:
		return c.status()
	case *protocol.Debug:
		if !actor.Admin {
			return nil, protocol.Errorf(protocol.Forbidden, "only root and the service's user may debug it")
		}
		return c.server.options.Recorder.Bundle(c.alive, r.Profile, c.server.options.Status, c.status)
	case *protocol.Stop:
		return &protocol.Done{}, c.stop(r)
	}
	return nil, protocol.Errorf(protocol.Unsupported, "request kind %d is not known to this service", request.Op())
}

// freezeFor returns a durable state for questions about one job.
func (c *caller) freezeFor(id uint64) (frozen *projection.State, err error) {
	err = c.server.options.Sequencer.Inspect(func(state *projection.State) { frozen = state.FreezeFor(id) })
	return frozen, err
}

// read answers from a frozen state, unless getting that state failed. It never holds the sequencer up.
func read[M protocol.Message](c *caller, state *projection.State, failure error, ask func(*query.View) (M, error)) (answer M, err error) {
	if failure != nil {
		return answer, failure
	}
	c.server.reading <- struct{}{}
	defer func() { <-c.server.reading }()
	return ask(query.New(state, c.server.options.Store, c.peer.Actor))
}

func (c *caller) status() (*protocol.Status, error) {
	s := c.server
	status, stats := s.options.Status, s.options.Store.Stats()
	status.Identity, status.Admin = c.peer.Identity, c.peer.Admin
	status.FirstSeq, status.FreeBytes, status.LogBytes = stats.FirstSeq, stats.FreeBytes, stats.LogBytes+stats.PackBytes+stats.SnapshotBytes
	s.mu.Lock()
	status.Connections = s.total
	s.mu.Unlock()
	return &status, s.options.Sequencer.Status(c.peer.Actor, stats.FirstTime, &status)
}

func (c *caller) stop(request *protocol.Stop) error {
	if !c.peer.Admin {
		return protocol.Errorf(protocol.Forbidden, "only root and the service's user may stop it")
	}
	var cancelBy *projection.Actor
	if request.Cancel {
		cancelBy = &c.peer.Actor
	}
	defer c.server.options.Stop()
	return c.server.options.Sequencer.BeginStop(cancelBy)
}
