package inspect

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

// How much of a job a story holds.
const (
	tailLines     = 5
	tailBytes     = 2048
	tailsShown    = 10
	parentsLooked = 200
)

// reader is the actor of whoever can read the directory.
var reader = projection.Actor{Admin: true}

// A source answers the questions that a story needs.
type source interface {
	Show(*protocol.Show) (*protocol.Job, error)
	Events(*protocol.ReadEvents) (*protocol.Events, error)
	Output(*protocol.ReadOutput) (*protocol.Output, error)
	// lastParent returns the parent that was the last to succeed, or one that has not, with a zero time.
	lastParent(job *protocol.Job) (id uint64, succeeded time.Time)
}

type archiveSource struct {
	*query.View
	state *projection.State
}

func newArchiveSource(state *projection.State, storage query.Storage) archiveSource {
	return archiveSource{query.New(state, storage, reader), state}
}

func (s archiveSource) lastParent(job *protocol.Job) (last uint64, succeeded time.Time) {
	var at projection.Time
	for _, id := range job.After {
		switch parent, kept := s.state.Job(id); {
		case kept && parent.Phase != projection.Succeeded:
			return id, time.Time{}
		case kept && parent.At >= at:
			last, at = id, parent.At
		}
	}
	return last, s.state.Wall(at)
}

type clientSource struct {
	ctx context.Context
	*client.Client
}

func (s clientSource) Show(request *protocol.Show) (*protocol.Job, error) {
	reply := new(protocol.Job)
	return reply, s.Call(s.ctx, request, reply)
}

func (s clientSource) Events(request *protocol.ReadEvents) (*protocol.Events, error) {
	reply := new(protocol.Events)
	return reply, s.Call(s.ctx, request, reply)
}

func (s clientSource) Output(request *protocol.ReadOutput) (*protocol.Output, error) {
	reply := new(protocol.Output)
	return reply, s.Call(s.ctx, request, reply)
}

func (s clientSource) lastParent(job *protocol.Job) (last uint64, succeeded time.Time) {
	if len(job.After) > parentsLooked {
		return 0, time.Time{}
	}
	for _, id := range job.After {
		switch parent, err := s.Show(&protocol.Show{ID: id}); {
		case err != nil: // forgotten
		case parent.State != protocol.Succeeded:
			return id, time.Time{}
		case !parent.Finished.Before(succeeded):
			last, succeeded = id, parent.Finished
		}
	}
	return last, succeeded
}

// facts are all that a story is told from.
type facts struct {
	Present
	job    protocol.Job
	events []protocol.Event
	tails  map[uint32]tail // by attempt
	notes  []string

	lastParent  uint64
	parentsDone time.Time // zero while lastParent has not succeeded

	// The rest is known only to a reader of the directory.
	spells  []spell
	asides  []Entry           // what happened to the service meanwhile
	steps   []clockStep       // of the wall clock
	freedBy map[uint64]string // by Started event: whose end made room
	// knowing means that spells leave nothing out, and libraryKey that no person chose the key.
	knowing, libraryKey bool
}

type tail struct{ stdout, stderr []string }

// gather returns nil if not even the job can be shown.
func gather(from source, id uint64) (*facts, error) {
	job, err := from.Show(&protocol.Show{ID: id})
	if job == nil || job.ID == 0 {
		return nil, err
	}
	f := &facts{job: *job, tails: map[uint32]tail{}}
	f.lastParent, f.parentsDone = from.lastParent(job)
	events, eventsErr := from.Events(&protocol.ReadEvents{Job: id})
	if events != nil {
		f.events = events.Events
	}
	err = cmp.Or(err, eventsErr)
	for attempt := job.Attempt; attempt > 0 && job.Attempt-attempt < tailsShown; attempt-- {
		last, tailErr := readTail(from, id, attempt)
		f.tails[attempt], err = last, cmp.Or(err, tailErr)
	}
	if job.Attempt > 0 && !slices.ContainsFunc(f.events, func(e protocol.Event) bool { return e.Attempt == 1 && e.Type != typeEnded }) {
		f.notes = append(f.notes, "Part of its early life is missing: those events are no longer kept, cannot be read, or are too many to show.")
	}
	return f, err
}

func readTail(from source, id uint64, attempt uint32) (tail, error) {
	request := protocol.ReadOutput{ID: id, Attempt: attempt, StdoutAt: math.MaxInt64, StderrAt: math.MaxInt64}
	output, err := from.Output(&request)
	if err != nil || output.StdoutSum.Size+output.StderrSum.Size == 0 {
		return tail{}, err
	}
	request.Limit = tailBytes
	request.StdoutAt, request.StderrAt = max(output.StdoutSum.Size-tailBytes, 0), max(output.StderrSum.Size-tailBytes, 0)
	if output, err = from.Output(&request); err != nil {
		return tail{}, err
	}
	return tail{lastLines(output.Stdout, request.StdoutAt > 0), lastLines(output.Stderr, request.StderrAt > 0)}, nil
}

func lastLines(data []byte, cut bool) []string {
	text := strings.TrimRight(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n")
	if text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	if cut {
		lines[0] = "…" + lines[0]
	}
	return lines[max(len(lines)-tailLines, 0):]
}

// addCircumstances adds what went on around the job during its life.
func (f *facts) addCircumstances(state *projection.State, storage query.Storage) {
	job, _ := state.Job(f.job.ID)
	f.libraryKey = job.Flags.Has(projection.FlagLibraryKey)
	end := projection.Never
	if job.Phase.Final() {
		end = job.At
	}
	if f.knowing = state.ChronicleFrom() <= job.Created; !f.knowing {
		f.notes = append(f.notes, fmt.Sprintf("Pauses, workers and crashes are remembered from %s on. For earlier ones, see `stint events`.", clock(state.Wall(state.ChronicleFrom()))))
	}
	for condition := range state.Conditions(job.Class) {
		if condition.To <= job.Created {
			break
		}
		f.addCondition(state, condition)
	}
	for _, outage := range state.Outages() {
		if outage.Seq > job.Seq && (end == projection.Never || outage.Seq < job.Outcome) {
			f.addOutage(state, outage)
		}
	}
	var skew time.Duration
	for _, step := range state.ClockSteps() {
		if step.At > job.Created && step.At <= end {
			f.addClockStep(state.Wall(step.At), step.Skew-skew)
		}
		skew = step.Skew
	}
	if f.Down && !job.Phase.Final() {
		f.addPresentOutage(state)
	}
	f.freedBy = map[uint64]string{}
	cursor := storage.Cursor()
	for _, event := range f.events[max(len(f.events)-2*tailsShown, 0):] {
		if event.Type == typeStarted {
			f.freedBy[event.Seq] = whoMadeRoom(state, cursor, &job, event.Seq)
		}
	}
}
