package client

import (
	"context"
	"iter"
	"time"

	"github.com/stint/stint/service/protocol"
)

// Status describes the service.
func (c *Client) Status(ctx context.Context) (protocol.Status, error) {
	return ask[protocol.Status](ctx, c, &protocol.GetStatus{})
}

// Queues lists the queues.
func (c *Client) Queues(ctx context.Context) ([]protocol.Queue, error) {
	reply, err := ask[protocol.Queues](ctx, c, &protocol.ListQueues{})
	return reply.Queues, err
}

// SetQueue changes, pauses, resumes or grants a queue. Only an administrator may.
func (c *Client) SetQueue(ctx context.Context, change protocol.SetQueue) (protocol.Queue, error) {
	return ask[protocol.Queue](ctx, c, &change)
}

// Stop begins the service's ordered stop. With cancel, running attempts are canceled.
// It is never resent, because that could stop the service's successor.
func (c *Client) Stop(ctx context.Context, cancel bool) error {
	return c.call(ctx, 0, &protocol.Stop{Cancel: cancel}, &protocol.Done{})
}

// AddSchedule makes a job at each tick of a schedule.
func (c *Client) AddSchedule(ctx context.Context, schedule protocol.AddSchedule) (protocol.Schedule, error) {
	if schedule.Job.Kind == protocol.KindCommand && schedule.Environment == nil {
		var err error
		if schedule.Environment, err = environment(!schedule.Job.CleanEnv); err != nil {
			return protocol.Schedule{}, err
		}
	}
	return ask[protocol.Schedule](ctx, c, &schedule)
}

// ChangeSchedule pauses, resumes or removes one of the caller's schedules.
func (c *Client) ChangeSchedule(ctx context.Context, name string, action protocol.ScheduleAction) error {
	return c.Call(ctx, &protocol.ChangeSchedule{Name: name, Action: action}, &protocol.Done{})
}

// Schedules lists the schedules, with their next ticks.
func (c *Client) Schedules(ctx context.Context) ([]protocol.Schedule, error) {
	reply, err := ask[protocol.Schedules](ctx, c, &protocol.ListSchedules{})
	return reply.Schedules, err
}

// SetProgress says how far a running attempt is. Handlers use Attempt.Progress.
func (c *Client) SetProgress(ctx context.Context, id uint64, attempt uint32, progress protocol.Progress) error {
	return c.Call(ctx, &protocol.SetProgress{ID: id, Attempt: attempt, Progress: progress}, &protocol.Done{})
}

// Follow yields the events that the caller may see, from the sequence number from on, or
// from now on if it is 0. It rides out restarts of the service, and ends with the context.
func (c *Client) Follow(ctx context.Context, from uint64) iter.Seq2[protocol.Event, error] {
	return func(yield func(protocol.Event, error) bool) {
		for next := from; ; {
			var reply protocol.Events
			if err := c.call(ctx, forever, &protocol.ReadEvents{From: next, Within: time.Minute}, &reply); err != nil {
				yield(protocol.Event{}, err)
				return
			}
			for _, event := range reply.Events {
				if !yield(event, nil) {
					return
				}
			}
			next = reply.Next
		}
	}
}
