package projection

import (
	"fmt"
	"strings"
)

// Bounds on schedules.
const (
	maxSchedules       = 100_000
	maxSchedulesOfUser = 1_000
)

// DecideAddSchedule completes and returns the event, or nil if the same schedule exists.
func (s *State) DecideAddSchedule(now Time, admin bool, event *ScheduleAdded) (*ScheduleAdded, error) {
	if err := s.reach(now); err != nil {
		return nil, err
	}
	owner := event.Class.Owner
	switch existing, exists := s.Schedule(owner, event.Name); {
	case exists && existing.Print == event.Print:
		return nil, nil
	case exists:
		return nil, refuse(Conflict, "schedule %q exists, with other times or another job; remove it first", event.Name)
	case s.schedules.Len() >= maxSchedules:
		return nil, refuse(Full, "there are %d schedules, which is the most there can be", maxSchedules)
	case !admin && s.countSchedules(owner) >= maxSchedulesOfUser:
		return nil, refuse(Full, "a user may have %d schedules", maxSchedulesOfUser)
	}
	s.fillDefaults(&event.Class)
	return event, nil
}

func (s *State) countSchedules(owner string) (n int) {
	prefix := scheduleKey(owner, "")
	s.schedules.Ascend(prefix, func(key string, _ *Schedule) bool {
		own := strings.HasPrefix(key, prefix)
		if own {
			n++
		}
		return own
	})
	return n
}

// VisibleSchedule returns a schedule that the actor may see.
func (s *State) VisibleSchedule(actor Actor, owner, name string) (Schedule, error) {
	schedule, ok := s.Schedule(owner, name)
	if !ok || !actor.Sees(owner) {
		return Schedule{}, refuse(NotFound, "no schedule %q", name)
	}
	return schedule, nil
}

// DueSchedule returns a schedule whose next tick has come.
func (s *State) DueSchedule(now Time) (Schedule, bool) {
	if !s.index.ticks.due(now) {
		return Schedule{}, false
	}
	top, _ := s.index.ticks.top()
	return *s.index.timed[top.id()], true
}

// Ticks is what the calendar, which the state machine does not have, says of a due schedule.
type Ticks struct {
	// Count is how many ticks have come, from the schedule's Next on. For MissedAll it is always 1.
	Count uint64
	// Next is the first tick after those.
	Next Time
	// Late means that even the last of them passed while the service could not act on it.
	Late bool
	// Admin says whether the schedule's owner is an administrator.
	Admin bool
	// Refusal, if set, is why the service takes no new jobs now.
	Refusal string
}

// DecideTick returns the events that take a due schedule past its ticks: a job, unless
// all are skipped, and then ScheduleTicked. They belong in one commit.
func (s *State) DecideTick(now Time, schedule *Schedule, ticks Ticks) (*Submitted, *ScheduleTicked) {
	ticked := &ScheduleTicked{Owner: schedule.Class.Owner, Schedule: schedule.Name, Tick: schedule.Next, Next: ticks.Next, Skipped: ticks.Count}
	if ticked.Why = s.whySkip(now, schedule, ticks); ticked.Why != "" {
		return nil, ticked
	}
	job := madeJob(s.LastID+1, &schedule.Class, fmt.Sprintf("schedule:%s:%d", schedule.Name, s.LastID+1))
	job.Env, job.EnvSize = schedule.Env, schedule.EnvSize
	job.Origin = Origin{Body: schedule.Seq, Size: schedule.Size, LabelHash: schedule.LabelHash, Schedule: schedule.Name}
	if schedule.Delay > 0 {
		job.Ready = now.Add(schedule.Delay)
	}
	if schedule.Deadline > 0 {
		job.Deadline = now.Add(schedule.Deadline)
	}
	if ticked.Job, ticked.Skipped = job.ID, ticks.Count-1; ticked.Skipped > 0 {
		ticked.Why = "missed ticks make one job"
	}
	return job, ticked
}

func (s *State) whySkip(now Time, schedule *Schedule, ticks Ticks) string {
	last, kept := s.Job(schedule.LastJob)
	for kept && last.RetriedAs != 0 {
		last, kept = s.Job(last.RetriedAs)
	}
	catchingUp := ticks.Late && schedule.Missed == MissedAll
	switch {
	case ticks.Refusal != "":
		return ticks.Refusal
	case ticks.Late && schedule.Missed == MissedSkip:
		return "missed ticks are skipped"
	case kept && !last.Phase.Final() && !schedule.Overlap && !catchingUp:
		return fmt.Sprintf("job %d is still %s", last.ID, last.Phase)
	}
	if err := s.checkRoom(now, &schedule.Class, ticks.Admin, demand{1, int64(schedule.Size)}); err != nil {
		return err.Error()
	}
	return ""
}
