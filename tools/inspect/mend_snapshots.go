package inspect

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
)

// lookAhead returns the state in the next sound snapshot, which is then m.coming[0], or nil.
func (m *mender) lookAhead() *projection.State {
	for m.ahead == nil && len(m.coming) > 0 {
		var err error
		if m.ahead, err = m.from.LoadSnapshot(m.coming[0]); err != nil {
			m.coming = m.coming[1:]
		}
		if !errors.Is(err, eventlog.ErrDamaged) && !errors.Is(err, fs.ErrNotExist) {
			m.err = cmp.Or(m.err, err)
		}
	}
	return m.ahead
}

// reach passes the old log's snapshots up to an event, and gives the new log one for each.
func (m *mender) reach(seq uint64) {
	if m.base != nil && seq >= m.state.Seq {
		m.fillCovered(m.state.Seq, m.state.Time)
		m.base = nil
		m.snapshot(m.pace.ctx)
	}
	for len(m.coming) > 0 && m.coming[0].Seq <= seq {
		if !m.exact() {
			if m.lookAhead() == nil || m.ahead.Seq > seq {
				return
			}
			m.reconcile()
		}
		m.coming, m.ahead = m.coming[1:], nil
		m.snapshot(m.pace.ctx)
	}
}

// reconcile brings the state in line with the snapshot ahead, which it has now reached.
func (m *mender) reconcile() {
	ahead := m.ahead
	m.now = ahead.Time
	m.markLosses()
	m.fillIDs(ahead.LastID)
	for job := range m.state.Freeze().Jobs() {
		if _, kept := ahead.Job(job.ID); kept {
			m.standAsAhead(job.ID)
		} else {
			m.forget(job.ID)
		}
	}
	for _, queue := range slices.Concat(m.state.Queues(), ahead.Queues()) {
		ours, _ := m.state.Queue(queue.Name)
		if theirs, _ := ahead.Queue(queue.Name); !gocmp.Equal(ours.QueueSettings, theirs.QueueSettings, cmpopts.EquateEmpty()) {
			m.emit(&projection.QueueSet{Queue: queue.Name, Settings: theirs.QueueSettings, Release: theirs.Released})
		}
	}
	m.reconcileSchedules()
	if ahead.Skew() != m.state.Skew() {
		m.emit(&projection.ClockStepped{Skew: ahead.Skew(), Step: ahead.Skew() - m.state.Skew()})
	}
	m.exactTo, m.hole = ahead.Seq, m.state.Seq
	if clear(m.doubted); m.exact() {
		m.spareIDs = 0
	}
}

// standAsAhead puts a job as the next snapshot has it. A final one keeps the event with its result.
func (m *mender) standAsAhead(id uint64) {
	if m.lookAhead() == nil {
		return
	}
	ours, _ := m.state.Job(id)
	if theirs, kept := m.ahead.Job(id); kept && !ours.Phase.Final() && ours.Standing() != theirs.Standing() {
		m.amend(id, projection.Repaired{Why: "some of its events were lost to damage, and a snapshot shows how it stood", Standing: new(theirs.Standing())})
	}
}

func (m *mender) forget(id uint64) {
	m.end(id, projection.Failed)
	job, _ := m.state.Job(id)
	m.emit(&projection.Forgotten{Link: job.Link()})
}

func (m *mender) reconcileSchedules() {
	for _, ours := range slices.Collect(m.state.Schedules()) {
		theirs, kept := m.ahead.Schedule(ours.Class.Owner, ours.Name)
		change := projection.ScheduleChanged{Owner: ours.Class.Owner, Schedule: ours.Name, Paused: theirs.Paused, Next: theirs.Next}
		if change.Removed = !kept || m.renumber(theirs.Seq) != ours.Seq; change.Removed || ours.Paused != theirs.Paused || ours.Next != theirs.Next {
			m.emit(&change)
		}
	}
	for theirs := range m.ahead.Schedules() {
		_, kept := m.state.Schedule(theirs.Class.Owner, theirs.Name)
		m.lostSchedules[scheduleName(theirs.Class.Owner, theirs.Name)] = !kept
	}
}
