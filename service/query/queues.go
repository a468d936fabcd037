package query

import (
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/ticks"
)

// Counts returns a tally's counts by state.
func Counts(tally projection.Tally) protocol.Counts {
	n := &tally.Phases
	return protocol.Counts{
		Accepted: n[projection.Accepted], Running: n[projection.Running], Unknown: n[projection.Unknown],
		Succeeded: n[projection.Succeeded], Failed: n[projection.Failed], Canceled: n[projection.Canceled], Expired: n[projection.Expired],
	}
}

// Queues lists the queues that the actor may see. It reads no event.
func Queues(state *projection.State, actor projection.Actor, limits projection.Limits) *protocol.Queues {
	listed := &protocol.Queues{Queues: []protocol.Queue{}}
	for _, queue := range state.Queues() {
		if shown, visible := Queue(state, actor, limits, &queue); visible {
			listed.Queues = append(listed.Queues, shown)
		}
	}
	return listed
}

// Queue describes the actor's part of a queue.
func Queue(state *projection.State, actor projection.Actor, limits projection.Limits, queue *projection.Queue) (shown protocol.Queue, visible bool) {
	share, visible := state.ShareOf(actor, queue)
	shown = protocol.Queue{
		Name: queue.Name, Paused: state.QueuePaused(queue), Jobs: Counts(share.Tally), Bytes: share.Bytes,
		Concurrency: queue.Concurrency, Rate: queue.Rate, RatePer: protocol.Duration(queue.RatePer), Attempts: int(queue.Attempts),
		RetryDelay: protocol.Duration(queue.RetryDelay), RetryMax: protocol.Duration(queue.RetryMax),
		Timeout: protocol.Duration(queue.Timeout), NoRunner: queue.NoRunner, Grants: queue.Grants,
	}
	shown.Capacity, shown.CapacityBytes = limits.Capacity(queue)
	if share.OldestReady != projection.Never {
		shown.OldestReady = state.Wall(share.OldestReady)
	}
	return shown, visible
}

// MissedNames has the name of each choice for missed ticks.
var MissedNames = []protocol.Missed{projection.MissedOnce: protocol.MissedOnce, projection.MissedAll: protocol.MissedAll, projection.MissedSkip: protocol.MissedSkip}

// Schedules lists the schedules that the actor may see.
func (v *View) Schedules() (*protocol.Schedules, error) {
	listed := &protocol.Schedules{Schedules: []protocol.Schedule{}}
	for schedule := range v.state.Schedules() {
		if !v.actor.Sees(schedule.Class.Owner) {
			continue
		}
		shown, err := v.Schedule(&schedule)
		if err != nil {
			return nil, err
		}
		listed.Schedules = append(listed.Schedules, *shown)
	}
	return listed, nil
}

// Schedule describes a schedule.
func (v *View) Schedule(schedule *projection.Schedule) (*protocol.Schedule, error) {
	const ticksShown = 3
	shown := &protocol.Schedule{
		Name: schedule.Name, Owner: schedule.Class.Owner, Cron: schedule.Cron, Zone: schedule.Zone, Every: protocol.Duration(schedule.Every),
		Missed: MissedNames[schedule.Missed], Overlap: schedule.Overlap, Paused: schedule.Paused, Queue: schedule.Class.Queue,
		Kind: schedule.Class.Kind, Next: []time.Time{}, LastJob: schedule.LastJob, Skipped: schedule.Skipped,
	}
	if schedule.Class.Kind == protocol.KindCommand {
		added, err := Body[*projection.ScheduleAdded](v.admissions, schedule.Seq)
		if err != nil {
			return nil, err
		}
		command, _ := protocol.ParseCommand(added.Payload) // it was checked before it was accepted
		shown.Argv = command.Argv
	}
	after := func(t time.Time) time.Time { return t.Add(schedule.Every) }
	if schedule.Cron != "" {
		cron, err := ticks.Parse(schedule.Cron, schedule.Zone)
		if err != nil {
			return nil, err
		}
		after = cron.Next
	}
	for next := v.state.Wall(v.state.TickTime(schedule)); !schedule.Paused && len(shown.Next) < ticksShown; next = after(next) {
		shown.Next = append(shown.Next, next)
	}
	return shown, nil
}
