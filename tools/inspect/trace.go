package inspect

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/store"
)

// traceEvent is one record of Chrome's Trace Event Format. Times are microseconds since 1970.
type traceEvent struct {
	Name     string    `json:"name"`
	Category string    `json:"cat,omitempty"`
	Phase    string    `json:"ph"` // X is a span, i an instant and M a name
	Time     int64     `json:"ts"`
	Duration int64     `json:"dur,omitempty"`
	Process  int       `json:"pid"`
	Thread   int       `json:"tid"`
	Scope    string    `json:"s,omitempty"`
	Args     traceArgs `json:"args"`
}

type traceArgs struct {
	Name    string `json:"name,omitempty"`
	Job     uint64 `json:"job,omitempty"`
	Attempt uint32 `json:"attempt,omitempty"`
	Queue   string `json:"queue,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Outcome string `json:"outcome,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

// serviceLane holds what happened to the service itself. Workers' lanes follow it.
const serviceLane = 1

// A lane is one worker process. Spans in one row may not overlap, so it has a row for each attempt that it runs at once.
type lane struct {
	name    string
	process int
	free    []int // rows
	rows    int
}

type span struct {
	traceEvent
	lane       *lane
	began, end projection.Time // end is 0 while it runs
}

type tracer struct {
	state *projection.State // before the event in hand
	queue string
	out   *bufio.Writer
	lanes map[uint64]*lane // by instance
	open  map[uint64]*span // by job
	ids   int              // the last process or thread id, which share one range
	spans int
}

// Trace writes a window as a file for Perfetto or chrome://tracing, and returns how many attempts
// it holds. A queue narrows it. On damage the file is whole, and ends where the damage begins.
func Trace(ctx context.Context, archive *store.Archive, window Window, queue string, to io.Writer, progress Progress) (int, error) {
	state, err := window.opening(archive)
	t := &tracer{state: state, queue: queue, out: bufio.NewWriter(to), lanes: map[uint64]*lane{}, open: map[uint64]*span{}, ids: serviceLane}
	_, _ = t.out.WriteString(`{"displayTimeUnit":"ms","traceEvents":[` + "\n") // Flush reports it
	if err == nil {
		cursor := archive.Cursor()
		for job := range state.Select(inPhase(projection.Running)) {
			t.begin(&job, job.Attempt, t.lane(job.Instance, workerOf(cursor, &job)), job.At)
		}
		err = window.sweep(ctx, archive, state, progress, t.hear)
	}
	for _, id := range slices.Sorted(maps.Keys(t.open)) {
		t.finish(id, state.Time)
	}
	t.write(&traceEvent{Name: "process_name", Phase: "M", Process: serviceLane, Thread: serviceLane, Args: traceArgs{Name: "service"}}, "\n]}\n")
	return t.spans, errors.Join(err, t.out.Flush())
}

func (t *tracer) write(event *traceEvent, then string) {
	text, _ := json.Marshal(event) // it holds only numbers and strings
	_, _ = t.out.Write(append(text, then...))
}

func (t *tracer) add(event *traceEvent) { t.write(event, ",\n") }

func (t *tracer) hear(event projection.Event) error {
	id := event.Link().ID
	switch e := event.Body.(type) {
	case *projection.Started:
		t.finish(id, event.Time)
		if job, kept := t.state.Job(id); kept {
			t.begin(&job, e.Attempt, t.lane(e.Instance, e.Worker), event.Time)
		}
	case *projection.Ended:
		if s := t.open[id]; s != nil && !e.Ending.Resolved() {
			s.end, s.Args.Outcome, s.Args.Detail = event.Time, e.Ending.String(), e.Reason
		}
		if mayResume := e.Ending == projection.EndLost && !e.Phase.Final(); !mayResume {
			t.finish(id, event.Time)
		}
		if e.Ending == projection.EndLost || e.Ending.Resolved() {
			t.mark(event, fmt.Sprintf("job %d %s", id, e.Ending))
		}
	case *projection.Resumed:
		if s := t.open[id]; s != nil {
			s.end, s.Args.Outcome, s.Args.Detail = 0, "", ""
		}
		t.mark(event, fmt.Sprintf("job %d resumed", id))
	case *projection.ReportRefused:
		t.mark(event, fmt.Sprintf("job %d late report", id))
	case *projection.Forgotten:
		t.finish(id, event.Time)
	case *projection.Repaired:
		if e.Standing != nil && e.Standing.Phase != projection.Running {
			t.finish(id, event.Time)
		}
	case *projection.ServiceStarted:
		if e.Crashed {
			t.mark(event, "service started after a crash")
		} else {
			t.mark(event, "service started")
		}
	case *projection.ServiceStopped:
		t.mark(event, "service stopped")
	case *projection.QueueSet:
		t.mark(event, "queue "+e.Queue+" set")
	}
	return nil
}

// mark puts an instant in the service's lane. One about the service itself crosses all lanes.
func (t *tracer) mark(event projection.Event, name string) {
	shown, scope := query.Describe(t.state, event), "t"
	if shown.Queue == "" {
		scope = "g"
	} else if t.queue != "" && shown.Queue != t.queue {
		return
	}
	t.add(&traceEvent{
		Name: name, Category: shown.Type, Phase: "i", Scope: scope, Time: shown.Time.UnixMicro(), Process: serviceLane, Thread: serviceLane,
		Args: traceArgs{Job: shown.Job, Attempt: shown.Attempt, Outcome: string(shown.Outcome), Detail: shown.Detail},
	})
}

func (t *tracer) lane(instance uint64, worker string) *lane {
	if t.lanes[instance] == nil {
		t.lanes[instance] = &lane{name: fmt.Sprintf("%s (%s)", worker, query.Instance(instance))}
	}
	return t.lanes[instance]
}

func (t *tracer) begin(job *projection.Job, attempt uint32, l *lane, at projection.Time) {
	if t.queue != "" && job.Queue != t.queue {
		return
	}
	if len(l.free) == 0 {
		t.ids++
		l.rows++
		if l.free = append(l.free, t.ids); l.process == 0 {
			l.process = t.ids
			t.add(&traceEvent{Name: "process_name", Phase: "M", Process: l.process, Thread: t.ids, Args: traceArgs{Name: l.name}})
		}
		t.add(&traceEvent{Name: "thread_name", Phase: "M", Process: l.process, Thread: t.ids, Args: traceArgs{Name: fmt.Sprintf("%s, slot %d", l.name, l.rows)}})
	}
	name := fmt.Sprintf("job %d", job.ID)
	if attempt > 1 {
		name += fmt.Sprintf(", attempt %d", attempt)
	}
	t.open[job.ID] = &span{lane: l, began: at, traceEvent: traceEvent{
		Name: name, Category: "attempt", Phase: "X", Time: t.state.Wall(at).UnixMicro(), Process: l.process, Thread: l.free[0],
		Args: traceArgs{Job: job.ID, Attempt: attempt, Queue: job.Queue, Kind: job.Kind},
	}}
	l.free = l.free[1:]
}

func (t *tracer) finish(id uint64, now projection.Time) {
	s := t.open[id]
	if s == nil {
		return
	}
	delete(t.open, id)
	s.Duration, s.Args.Outcome = max(cmp.Or(s.end, now).Sub(s.began).Microseconds(), 1), cmp.Or(s.Args.Outcome, "running")
	t.add(&s.traceEvent)
	t.spans++
	at, _ := slices.BinarySearch(s.lane.free, s.Thread)
	s.lane.free = slices.Insert(s.lane.free, at, s.Thread)
}
