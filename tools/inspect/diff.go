package inspect

import (
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/store"
)

// A Side is one of the two moments that Diff compares.
type Side struct {
	State   *projection.State
	Archive *store.Archive
}

// A Change is how one job, queue or schedule differs between two moments.
type Change struct {
	// What is "job", "queue" or "schedule". A job has an ID, and the others a Name.
	What string `json:"what"`
	ID   uint64 `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// How is "added", "removed" or "changed".
	How string `json:"change"`
	// From and To are a job's state on each side.
	From   protocol.State `json:"from,omitempty"`
	To     protocol.State `json:"to,omitempty"`
	Fields []FieldChange  `json:"fields,omitempty"`
	// Job is the job on the second side, or else on the first.
	Job *protocol.Job `json:"job,omitempty"`
}

// The ways to differ.
const (
	Added   = "added"
	Removed = "removed"
	Changed = "changed"
)

// A FieldChange is a field of a JSON object, with its value on each side.
type FieldChange struct {
	Field string          `json:"field"`
	From  json.RawMessage `json:"from"`
	To    json.RawMessage `json:"to"`
}

// Diff shows what differs between two moments: jobs by id, then queues' settings, then schedules.
func Diff(a, b Side, show func(*Change) error) error {
	viewA, viewB := query.New(a.State, a.Archive, reader), query.New(b.State, b.Archive, reader)
	compareJob := func(id uint64) error {
		before, errA := describeIfKept(a.State, viewA, id)
		after, errB := describeIfKept(b.State, viewB, id)
		change := compare(before, after)
		if err := errors.Join(errA, errB); err != nil || change == nil {
			return err
		}
		if change.What, change.ID = "job", id; before != nil {
			change.From, change.Job = before.State, before
		}
		if after != nil {
			change.To, change.Job = after.State, after
		}
		return show(change)
	}
	for id := range differingJobs(a.State, b.State) {
		if err := compareJob(id); err != nil {
			return err
		}
	}
	schedulesA, errA := schedulesByName(viewA)
	schedulesB, errB := schedulesByName(viewB)
	return errors.Join(errA, errB,
		compareNamed("queue", settingsByName(a.State), settingsByName(b.State), show),
		compareNamed("schedule", schedulesA, schedulesB, show))
}

// differingJobs yields, in order, the ids whose rows differ, so that only those are read from the log.
func differingJobs(a, b *projection.State) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		nextB, stop := iter.Pull(b.Jobs())
		defer stop()
		other, more := nextB()
		for job := range a.Jobs() {
			for ; more && other.ID < job.ID; other, more = nextB() {
				if !yield(other.ID) {
					return
				}
			}
			same := false
			if more && other.ID == job.ID {
				same = *job.Class == *other.Class && job.Core == other.Core && job.Trail == other.Trail && job.Links == other.Links
				other, more = nextB()
			}
			if !same && !yield(job.ID) {
				return
			}
		}
		for more && yield(other.ID) {
			other, more = nextB()
		}
	}
}

func describeIfKept(state *projection.State, view *query.View, id uint64) (*protocol.Job, error) {
	job, kept := state.Job(id)
	if !kept {
		return nil, nil
	}
	shown, err := view.Job(&job)
	return &shown, err
}

func settingsByName(state *projection.State) map[string]*protocol.Queue {
	queues := map[string]*protocol.Queue{}
	for _, queue := range query.Queues(state, reader, projection.Limits{}).Queues {
		queue.Jobs, queue.Bytes, queue.OldestReady = protocol.Counts{}, 0, time.Time{} // those follow from the jobs
		queues[queue.Name] = &queue
	}
	return queues
}

func schedulesByName(view *query.View) (map[string]*protocol.Schedule, error) {
	listed, err := view.Schedules()
	if err != nil {
		return nil, err
	}
	schedules := map[string]*protocol.Schedule{}
	for _, schedule := range listed.Schedules {
		schedule.Next = schedule.Next[:min(len(schedule.Next), 1)]
		schedules[schedule.Name+" of "+schedule.Owner] = &schedule
	}
	return schedules, nil
}

func compareNamed[T any](what string, a, b map[string]*T, show func(*Change) error) error {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if change := compare(a[name], b[name]); change != nil {
			change.What, change.Name = what, name
			if err := show(change); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare returns nil if the two are the same. One that is new lists the settings that it has.
func compare[T any](before, after *T) *Change {
	_, isJob := any(before).(*protocol.Job)
	change := &Change{How: Changed}
	switch {
	case after == nil:
		return &Change{How: Removed}
	case before == nil && isJob:
		return &Change{How: Added}
	case before == nil:
		change.How, before = Added, new(T)
	}
	var fields fieldReporter
	if cmp.Equal(*before, *after, cmpopts.EquateEmpty(), cmp.Reporter(&fields)) {
		return nil
	}
	change.Fields = fields.changes
	return change
}

// fieldReporter is a cmp.Reporter that names each top-level field that differs.
type fieldReporter struct {
	path    cmp.Path
	changes []FieldChange
}

func (r *fieldReporter) PushStep(step cmp.PathStep) { r.path = append(r.path, step) }
func (r *fieldReporter) PopStep()                   { r.path = r.path[:len(r.path)-1] }

func (r *fieldReporter) Report(result cmp.Result) {
	field, ok := r.path.Index(1).(cmp.StructField)
	if result.Equal() || !ok {
		return
	}
	name, _, _ := strings.Cut(r.path[0].Type().Field(field.Index()).Tag.Get("json"), ",")
	if n := len(r.changes); n == 0 || r.changes[n-1].Field != name {
		from, to := field.Values()
		r.changes = append(r.changes, FieldChange{name, asJSON(from), asJSON(to)})
	}
}

func asJSON(value reflect.Value) json.RawMessage {
	if value.Kind() == reflect.Struct && value.IsZero() { // a time that is not set
		return json.RawMessage("null")
	}
	text, _ := json.Marshal(value.Interface()) // every field of these objects has a JSON form
	return text
}
