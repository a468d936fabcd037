package projection

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// machine drives a State as the service does, and keeps the log.
type machine struct {
	*State
	t   failer
	now Time
	log [][]byte
}

var (
	admin    = Actor{Identity: "root", Admin: true}
	noLimits = Limits{
		QueueJobs: math.MaxInt32, QueueBytes: 1 << 50, UserJobs: math.MaxInt32, UserBytes: 1 << 50,
		KeepFor: 1 << 60, KeepJobs: math.MaxInt32, KeepBytes: 1 << 50,
	}
)

func newMachine(t failer, limits Limits) *machine {
	m := &machine{State: New(), t: t}
	m.Serve(limits)
	return m
}

func (m *machine) emit(body Body) {
	m.t.Helper()
	event := Event{Seq: m.Seq + 1, Time: m.now, Body: body}
	m.ok(m.Apply(event))
	m.log = append(m.log, bytes.Clone(new(Encoder).Encode(event)))
}

func (m *machine) ok(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatalf("unexpected: %v", err)
	}
}

func (m *machine) refused(err error, want Code) {
	m.t.Helper()
	if !errors.Is(err, want) {
		m.t.Fatalf("got %v, want %s", err, want)
	}
}

func equal[T comparable](t failer, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// at moves time and applies what is due.
func (m *machine) at(now Time) {
	m.t.Helper()
	for m.now = now; ; {
		event, err := m.Due(now)
		if m.ok(err); event == nil {
			return
		}
		m.emit(event)
	}
}

// spec is a submit with the defaults left out.
type spec struct {
	Class
	key, payload    string
	libraryKey      bool
	ready, deadline Time
	after           []uint64
}

func (m *machine) trySubmit(s spec) (id uint64, duplicate bool, err error) {
	m.t.Helper()
	for field, value := range map[*string]string{&s.Owner: "ann", &s.Queue: "q", &s.Kind: "k", &s.key: fmt.Sprint("key", m.LastID)} {
		if *field == "" {
			*field = value
		}
	}
	event, id, err := m.DecideSubmit(m.now, &Submission{Submitted: Submitted{
		Class: s.Class, Key: s.key, KeyHash: HashKey(s.Owner, s.key), Print: xxhash.Sum64String(fmt.Sprint(s)), Payload: []byte(s.payload),
		LibraryKey: s.libraryKey, Ready: s.ready, Deadline: s.deadline, After: s.after,
	}})
	if event == nil {
		return id, err == nil, err
	}
	m.emit(event)
	m.at(m.now)
	return event.ID, false, nil
}

func (m *machine) submit(s spec) uint64 {
	m.t.Helper()
	id, _, err := m.trySubmit(s)
	m.ok(err)
	return id
}

func worker(instance uint64) *Worker {
	return &Worker{Taker: Taker{Identity: "ann"}, Instance: instance, Kinds: []string{"k", "double", KindCommand}}
}

// claimAs returns the job that was started, or 0.
func (m *machine) claimAs(w *Worker) uint64 {
	m.t.Helper()
	event, err := m.DecideClaim(m.now, w)
	if m.ok(err); event == nil {
		return 0
	}
	m.emit(event)
	if started, ok := event.(*Started); ok {
		return started.ID
	}
	return m.claimAs(w)
}

func (m *machine) claim() uint64 { return m.claimAs(worker(1)) }

func (m *machine) tryReport(w *Worker, id uint64, attempt uint32, ending Ending) error {
	m.t.Helper()
	event, err := m.DecideReport(m.now, Hold{ID: id, Attempt: attempt, Worker: w}, &Ended{Ending: ending, Result: []byte("r")}, 0)
	if err != nil {
		return err
	}
	if m.emit(event); event.Type() == TypeResumed {
		return m.tryReport(w, id, attempt, ending)
	}
	m.at(m.now)
	return nil
}

func (m *machine) job(id uint64) Job {
	job, _ := m.Job(id)
	return job
}

// end ends the job's running attempt, and returns the job's phase.
func (m *machine) end(id uint64, ending Ending) Phase {
	m.t.Helper()
	job := m.job(id)
	if ending == EndLost {
		event, err := m.DecideLoss(m.now, id, "test", 0)
		m.ok(err)
		m.emit(event)
		m.at(m.now)
	} else {
		m.ok(m.tryReport(worker(job.Instance), id, job.Attempt, ending))
	}
	return m.job(id).Phase
}

func (m *machine) cancel(id uint64) {
	m.t.Helper()
	event, err := m.DecideCancel(m.now, admin, id)
	if m.ok(err); event != nil {
		m.emit(event)
		m.at(m.now)
	}
}

func (m *machine) resolve(id uint64, attempt uint32, as Ending) error {
	event, err := m.DecideResolve(m.now, admin, id, attempt, as, "note")
	if event != nil {
		m.emit(event)
		m.at(m.now)
	}
	return err
}

func (m *machine) retry(id uint64) (successor uint64, made int, err error) {
	events, successor, err := m.DecideRetry(m.now, admin, id)
	for _, event := range events {
		m.emit(event)
	}
	m.at(m.now)
	return successor, len(events), err
}

func (m *machine) setQueue(name string, settings QueueSettings) {
	m.t.Helper()
	event, err := m.DecideSetQueue(m.now, admin, name, settings, !settings.Paused)
	m.ok(err)
	m.emit(event)
}

func (m *machine) is(id uint64, want Phase) {
	m.t.Helper()
	equal(m.t, fmt.Sprint("job ", id), m.job(id).Phase, want)
}

// drain runs every job that the worker can get, and returns their order.
func (m *machine) drain(w *Worker) string {
	var order []uint64
	for id := m.claimAs(w); id != 0; id = m.claimAs(w) {
		order = append(order, id)
		m.ok(m.tryReport(w, id, m.job(id).Attempt, EndSucceeded))
	}
	return fmt.Sprint(order)
}

// restart goes through a snapshot, so that the index is built afresh.
func (m *machine) restart() {
	m.t.Helper()
	var snapshot bytes.Buffer
	m.ok(m.WriteSnapshot(&snapshot))
	restored, err := ReadSnapshot(&snapshot)
	m.ok(err)
	equal(m.t, "hash after a snapshot", restored.Hash(), m.Hash())
	restored.Serve(m.Limits())
	m.State = restored
}

// fold applies the log from its start, or from where state is.
func (m *machine) fold(state *State) *State {
	m.t.Helper()
	var decoder Decoder
	for _, data := range m.log[state.Seq:] {
		event, err := decoder.Decode(state.Seq+1, data)
		m.ok(err)
		m.ok(state.Apply(event))
	}
	return state
}

const second = Time(time.Second)

func TestRowsKeepTheirLayout(t *testing.T) {
	// Snapshots hold these bytes, so a change here is a change of format.
	equal(t, "Core", len(memoryOf(make([]Core, 1))), 56)
	equal(t, "Trail", len(memoryOf(make([]Trail, 1))), 40)
	equal(t, "Links", len(memoryOf(make([]Links, 1))), 48)
}
