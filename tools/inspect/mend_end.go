package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/ticks"
)

// unsealedIDs is more jobs than a service accepts between two seals. When the end of
// the log is lost, so many ids are withdrawn on top of those that the seal accounts for.
const unsealedIDs = 1_000_000

// finish makes safe whatever is still in doubt, and fills in the report.
func (m *mender) finish() error {
	lostUntil := m.state.Time
	if m.now = max(m.state.Time, m.state.LogTime(time.Now())); m.report.EndLost {
		lostUntil = m.now
	}
	m.markLosses()
	printed, err := m.accountForIDs()
	if err != nil {
		return err
	}
	m.forgetReusedKeys()
	for job := range m.state.Freeze().Jobs() {
		m.secure(&job, printed[job.ID])
	}
	for _, flaw := range m.audit.flaws(m.state) {
		earlier := m.touched[flaw.Job]
		m.amend(flaw.Job, projection.Repaired{Why: flaw.Cause, OutputLost: true})
		m.touched[flaw.Job] = strings.TrimPrefix(earlier+"; "+flaw.Cause, "; ")
	}
	for _, schedule := range slices.Collect(m.state.Schedules()) {
		m.secureSchedule(&schedule, lostUntil)
	}
	m.writeReport()
	m.emit(&projection.Repaired{Why: fmt.Sprintf("the log was repaired, with %s saved and %s touched",
		human.Count(int(m.report.SavedEvents), "event"), human.Count(len(m.report.Jobs), "job"))})
	m.snapshot(m.pace.ctx)
	return m.err
}

// accountForIDs makes sure that no id is given out again. Output files show jobs and
// attempts that the log no longer has: it returns the latest attempt of each such job.
func (m *mender) accountForIDs() (printed map[uint64]uint32, err error) {
	if m.exact() {
		return nil, nil
	}
	printed = map[uint64]uint32{}
	for file, err := range m.from.Outputs().Files() {
		if err != nil {
			return nil, err
		}
		if job, kept := m.state.Job(file.ID); kept && file.Attempt > job.Attempt || file.ID > m.state.LastID {
			printed[file.ID] = max(printed[file.ID], file.Attempt)
		}
	}
	known := m.state.LastID
	through := known + m.spareIDs
	for _, id := range slices.Sorted(maps.Keys(printed)) {
		if id > m.state.LastID {
			if m.fillIDs(id - 1); m.report.EndLost {
				through = max(through, id)
			}
			m.standIn(m.nameless(id))
		}
	}
	if m.report.EndLost {
		through += unsealedIDs
	}
	if m.state.LastID < through {
		m.note("Jobs after %d may have been accepted in the lost events, and nothing is left of them. Their keys are free again, and no id up to %d will be used.", m.state.LastID, through)
	}
	m.withdraw(through)
	return printed, nil
}

// forgetReusedKeys drops each job whose key a later one has, which shows that it had been forgotten.
func (m *mender) forgetReusedKeys() {
	if m.exact() {
		return
	}
	holders := make(map[projection.KeyHash]uint64, m.state.Len())
	for job := range m.state.Freeze().Jobs() {
		if earlier, taken := holders[job.KeyHash]; taken {
			m.forget(earlier)
		}
		holders[job.KeyHash] = job.ID
	}
}

// secure keeps a job from running unasked if its history, payload or environment may be incomplete.
func (m *mender) secure(job *projection.Job, printed uint32) {
	var whys []string
	mark := projection.Repaired{PayloadLost: m.hollow[job.BodySeq()]}
	unsure := !job.Phase.Final() && !m.exact() && (job.LastSeq() <= m.hole || m.doubted[job.ID])
	if unsure {
		whys = append(whys, fmt.Sprintf("it was last known to be %s, and what happened next may have been lost to damage", job.Phase))
	}
	if mark.PayloadLost {
		whys = append(whys, "its payload was lost, so it cannot run again")
	} else if m.hollow[job.Env] {
		whys = append(whys, "its stored environment was lost, so it would run again with none")
	}
	if len(whys) == 0 {
		return
	}
	if mark.Why = strings.Join(whys, "; "); !job.Phase.Final() {
		standing := job.Standing()
		if job.Phase == projection.Accepted { // the attempt that may have started is the one to resolve
			standing.Attempt, standing.Tries = standing.Attempt+1, standing.Tries+1
		}
		// No worker's word counts: it may be for an attempt that was settled in the lost events.
		standing.Phase, standing.Ending, standing.At, standing.Instance = projection.Unknown, projection.EndLost, m.now, 0
		standing.Attempt, standing.Tries = max(standing.Attempt, printed), max(standing.Tries, 1)
		standing.Flags &^= projection.FlagResumable
		mark.Standing = &standing
	}
	m.amend(job.ID, mark)
}

// secureSchedule moves a schedule past the ticks that may have made jobs in the lost events.
func (m *mender) secureSchedule(schedule *projection.Schedule, lostUntil projection.Time) {
	name := scheduleName(schedule.Class.Owner, schedule.Name)
	change := projection.ScheduleChanged{Owner: schedule.Class.Owner, Schedule: schedule.Name, Paused: schedule.Paused, Next: schedule.Next, By: "repair"}
	switch {
	case m.hollow[schedule.Seq] || m.hollow[schedule.Env]:
		change.Removed, m.lostSchedules[name] = true, true
	case m.exact() || m.heard[name] > m.hole || m.state.TickTime(schedule) > lostUntil:
		return
	case schedule.Every > 0:
		change.Next = lostUntil.Add(schedule.Every - lostUntil.Sub(schedule.Next)%schedule.Every)
	default:
		cron, err := ticks.Parse(schedule.Cron, schedule.Zone)
		if err != nil {
			m.err = cmp.Or(m.err, fmt.Errorf("%s: %w", name, err))
			return
		}
		change.Next = projection.Time(cron.Next(m.state.Wall(lostUntil)).UnixNano())
	}
	if m.emit(&change); !change.Removed {
		m.note("The %s skips its ticks up to %s, which may have made jobs already.", name, clock(m.state.Wall(lostUntil)))
	}
}

func (m *mender) note(format string, args ...any) {
	m.report.Notes = append(m.report.Notes, fmt.Sprintf(format, args...))
}

func (m *mender) writeReport() {
	for _, id := range slices.Sorted(maps.Keys(m.touched)) {
		if job, kept := m.state.Job(id); kept {
			m.report.Jobs = append(m.report.Jobs, Touched{id, query.State(job.Phase), m.touched[id]})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.lostSchedules)) {
		if m.lostSchedules[name] {
			m.note("The %s is lost, and must be added again.", name)
		}
	}
	if !m.exact() {
		m.note("Changes to queues and schedules may be among the lost events: check `stint queue list` and `stint schedule list`.")
	}
	m.report.NextID = m.state.LastID + 1
}
