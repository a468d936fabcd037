package console

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// readEvery is the pause between looks at the log, once all of it has been read.
const readEvery = 500 * time.Millisecond

// pause ends early if someone asks for the latest state, and returns where to send it.
func pause(ctx context.Context, asks <-chan chan<- *projection.State) (asker chan<- *projection.State) {
	select {
	case asker = <-asks:
	case <-ctx.Done():
	case <-time.After(readEvery):
	}
	return asker
}

// record folds the directory's log into its history, from the earliest state that is kept, until ctx ends.
func (d *directory) record(ctx context.Context) {
	state := projection.New()
	var asker chan<- *projection.State
	for ctx.Err() == nil {
		unread := d.archive.Refresh()
		err := d.archive.Fold(state, func(event projection.Event) bool {
			d.recordEvent(state, event)
			return ctx.Err() == nil
		})
		if !errors.Is(err, eventlog.ErrGone) {
			d.history.caughtUp(cmp.Or(err, unread))
		}
		if err == nil {
			if asker != nil {
				asker <- state.Freeze()
			}
			asker = pause(ctx, d.asks)
		} else if state = d.snapshotAfter(state.Seq); state == nil {
			d.history.caughtUp(err)
			return
		}
	}
}

// snapshotAfter lets the history go on beyond a part of the log that is gone or damaged, if anything does.
func (d *directory) snapshotAfter(seq uint64) *projection.State {
	snapshots, _ := d.archive.Snapshots() // without them, the caller's error stands
	for _, snapshot := range snapshots {
		if snapshot.Seq <= seq {
			continue
		}
		if state, err := d.archive.LoadSnapshot(snapshot); err == nil {
			depths := map[string]int{}
			for _, queue := range state.Queues() {
				depths[queue.Name] = queue.Tally.Unfinished()
			}
			d.history.resume(state.Seq, state.Wall(state.Time), depths)
			return state
		}
	}
	return nil
}

// recordEvent takes the event that follows state.
func (d *directory) recordEvent(state *projection.State, event projection.Event) {
	shown, ready := query.Describe(state, event), time.Time{}
	switch body := event.Body.(type) {
	case *projection.Started:
		job, _ := state.Job(body.ID)
		ready = state.Wall(job.At)
	case *projection.ServiceStarted:
		if body.Crashed {
			d.history.mark(&shown, "crash")
		}
	}
	d.history.add(&shown, ready)
}

// follow fills a history from the events that the service shows its caller, until ctx ends.
func follow(ctx context.Context, service *client.Client, h *history) {
	ready := map[uint64]time.Time{} // of the waiting jobs
	for next := uint64(1); ctx.Err() == nil; pause(ctx, nil) {
		status, err := service.Status(ctx)
		for next = max(next, status.FirstSeq); err == nil && next <= status.Seq; {
			var stretch protocol.Events
			if err = service.Call(ctx, &protocol.ReadEvents{From: next}, &stretch); err != nil {
				break
			}
			for i := range stretch.Events {
				event := &stretch.Events[i]
				h.add(event, ready[event.Job])
				if event.State == protocol.Accepted {
					ready[event.Job] = cmp.Or(event.Ready, event.Time)
				} else if event.State != "" {
					delete(ready, event.Job)
				}
			}
			next = stretch.Next
		}
		if err != nil {
			continue // the page hears of it from its own requests
		}
		// Jobs may be older than the events that are kept, so the depths come from the queues.
		if queues, err := service.Queues(ctx); err == nil && status.FirstSeq > 1 {
			h.anchor(queues)
		}
		h.caughtUp(nil)
	}
}
