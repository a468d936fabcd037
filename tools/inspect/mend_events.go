package inspect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
)

const (
	whyGap        = "some of its events were lost to damage, and the next one shows how it stood"
	lostKeyPrefix = projection.ServiceKeyPrefix + "lost:"
)

// carry adds an event that comes after a loss, with whatever must stand in before it.
// It reports false if the event had to be left out.
func (m *mender) carry(event projection.Event) bool {
	switch e := event.Body.(type) {
	case *projection.Submitted:
		m.fillIDs(e.ID - 1)
		m.spareIDs = 0
		return m.admit(e)
	case *projection.ScheduleAdded:
		if _, exists := m.state.Schedule(e.Class.Owner, e.Name); exists {
			m.emit(&projection.ScheduleChanged{Owner: e.Class.Owner, Schedule: e.Name, Removed: true})
		}
		e.Env = m.environment(e.Env)
		return m.carrySchedule(e.Class.Owner, e.Name, e)
	case *projection.ScheduleTicked:
		if schedule, exists := m.state.Schedule(e.Owner, e.Schedule); exists && (schedule.Paused || schedule.Next != e.Tick) {
			m.emit(&projection.ScheduleChanged{Owner: e.Owner, Schedule: e.Schedule, Next: e.Tick})
		}
		return m.carrySchedule(e.Owner, e.Schedule, e)
	case *projection.ScheduleChanged:
		return m.carrySchedule(e.Owner, e.Schedule, e)
	}
	if event.Link().ID == 0 {
		return m.try(event.Body) == nil
	}
	return m.carryForJob(event)
}

func scheduleName(owner, name string) string { return fmt.Sprintf("schedule %s of %s", name, owner) }

func (m *mender) carrySchedule(owner, name string, body projection.Body) bool {
	carried := m.try(body) == nil
	change, _ := body.(*projection.ScheduleChanged)
	name = scheduleName(owner, name)
	m.heard[name], m.lostSchedules[name] = m.state.Seq, !carried && (change == nil || !change.Removed)
	return carried
}

// environment returns the new number of an environment, or that of an empty stand-in.
func (m *mender) environment(old uint64) uint64 {
	if seq := cmp.Or(m.renumber(old), m.environments[old]); seq != 0 || old == 0 {
		return seq
	}
	m.emit(&projection.EnvironmentStored{})
	m.environments[old], m.hollow[m.state.Seq] = m.state.Seq, true
	return m.state.Seq
}

// admit adds a job, without its ties to whatever is lost.
func (m *mender) admit(e *projection.Submitted) bool {
	e.Env = m.environment(e.Env)
	e.After = slices.DeleteFunc(e.After, func(id uint64) bool {
		_, kept := m.state.Job(id)
		return !kept
	})
	if original, kept := m.state.Job(e.Origin.RetryOf); kept && !original.Phase.Final() {
		m.standAsAhead(original.ID)
	}
	if original, _ := m.state.Job(e.Origin.RetryOf); !original.Phase.Final() || original.RetriedAs != 0 {
		e.Origin.RetryOf = 0
	}
	shared := e.Origin.Body != 0
	e.Origin.Body = m.renumber(e.Origin.Body)
	if m.try(e) != nil {
		return false
	}
	if shared && e.Origin.Body == 0 {
		m.hollow[m.state.Seq] = true
	}
	return true
}

// fillIDs accounts for every id up to through: with a stand-in for each job whose
// submission was lost, or, where those cannot be told from forgotten ones, by withdrawing it.
func (m *mender) fillIDs(through uint64) {
	if through <= m.state.LastID {
		return
	}
	if ahead := m.lookAhead(); ahead != nil {
		for job := range ahead.Select(projection.Selection{From: m.state.LastID + 1}) {
			if job.ID > through {
				break
			}
			m.standIn(&projection.Submitted{
				ID: job.ID, Class: *job.Class, KeyHash: job.KeyHash, Print: job.Print, LibraryKey: job.Flags.Has(projection.FlagLibraryKey),
				Deadline: job.Deadline, Env: job.Env, EnvSize: job.EnvSize, After: slices.Clone(ahead.Parents(job.ID)),
				Origin: projection.Origin{Body: job.Body, Size: job.Size, LabelHash: job.LabelHash, RetryOf: job.RetryOf},
			})
		}
	} else if missing := through - m.state.LastID; missing <= m.spareIDs {
		for id := m.state.LastID + 1; id <= through; id++ {
			m.standIn(m.nameless(id))
		}
		m.spareIDs -= missing
	}
	m.withdraw(through)
}

func (m *mender) withdraw(through uint64) {
	if through > m.state.LastID {
		m.emit(&projection.Repaired{Why: fmt.Sprintf("the ids after %d, up to %d, may have been given out, and are withdrawn", m.state.LastID, through), LastID: through})
	}
}

// nameless is a job of which only the id is known. It goes to the directory's owner.
func (m *mender) nameless(id uint64) *projection.Submitted {
	class := projection.Class{Owner: protocol.UserIdentity(ownerOf(m.from.Log().Dir())), Queue: projection.KindLost, Kind: projection.KindLost, Attempts: 1}
	key := fmt.Sprint(lostKeyPrefix, id)
	return &projection.Submitted{ID: id, Class: class, Key: key, KeyHash: projection.HashKey(class.Owner, key), LibraryKey: true}
}

func (m *mender) standIn(e *projection.Submitted) {
	if m.withdraw(e.ID - 1); m.admit(e) {
		m.hollow[m.state.Seq], m.doubted[e.ID], m.touched[e.ID] = true, true, "the record of its submission was lost to damage"
	}
}

func (m *mender) carryForJob(event projection.Event) bool {
	link := event.Link()
	m.fillIDs(link.ID)
	job, kept := m.state.Job(link.ID)
	if !kept {
		return false
	}
	try := func() bool {
		job, _ = m.state.Job(link.ID)
		event.Body.(interface{ Relink(projection.Link) }).Relink(job.Link())
		return m.try(event.Body) == nil
	}
	gap := link.Prev > m.exactTo && m.renumber(link.Prev) == 0
	switch e := event.Body.(type) {
	case *projection.Forgotten:
		m.end(link.ID, projection.Failed)
		return try()
	case *projection.Orphaned:
		m.end(e.Parent, e.ParentPhase)
	}
	// Nothing is known to be missing, or the job is final and nothing could change that.
	if (!gap || job.Phase.Final()) && try() {
		return true
	}
	if job.Phase.Final() {
		return false
	}
	if before, told := job.StandingBefore(event); told {
		if m.amend(job.ID, projection.Repaired{Why: whyGap, Standing: &before}); try() {
			delete(m.doubted, job.ID)
			return true
		}
	}
	m.doubted[job.ID] = true
	shown := query.Describe(m.state, event)
	if !shown.State.Final() {
		return try()
	}
	for phase := projection.Succeeded; phase <= projection.Expired; phase++ {
		if query.State(phase) == shown.State {
			m.end(job.ID, phase)
		}
	}
	return false
}

// end makes a job final that a later event shows to have ended.
func (m *mender) end(id uint64, phase projection.Phase) {
	if job, kept := m.state.Job(id); kept && !job.Phase.Final() {
		standing := job.Standing()
		standing.Phase, standing.At, standing.Flags = phase, max(m.now, m.state.Time), standing.Flags&^projection.FlagResumable
		m.amend(id, projection.Repaired{Why: "the record of how it ended was lost to damage, but a later event shows that it did", Standing: &standing})
	}
}
