package projection

import (
	"fmt"
	"iter"
	"time"

	"github.com/stint/stint/projection/codec"
)

// Missed says what becomes of ticks that passed while the service was down.
type Missed uint8

// The choices.
const (
	MissedOnce Missed = iota
	MissedAll
	MissedSkip
)

// Plan is the part of a schedule that never changes.
type Plan struct {
	Name       string
	Cron, Zone string
	Every      time.Duration
	Missed     Missed
	Overlap    bool
	// Class has the schedule's owner.
	Class Class
	// Print is the fingerprint of the request as written.
	Print uint64
	// Delay and Deadline count from each job's acceptance.
	Delay, Deadline time.Duration
	Env, EnvSize    uint64
}

// Fields implements codec.Record.
func (e *Plan) Fields(c *codec.Coder) {
	codec.String(c, &e.Name)
	codec.String(c, &e.Cron)
	codec.String(c, &e.Zone)
	codec.Int(c, &e.Every)
	codec.Uint(c, &e.Missed)
	codec.Bool(c, &e.Overlap)
	c.Record(&e.Class)
	codec.Uint(c, &e.Print)
	codec.Int(c, &e.Delay)
	codec.Int(c, &e.Deadline)
	codec.Uint(c, &e.Env)
	codec.Uint(c, &e.EnvSize)
}

// Schedule makes a job at each tick.
type Schedule struct {
	Plan
	// Seq is the ScheduleAdded event, which has the jobs' payload and label.
	Seq       uint64
	Size      uint32
	LabelHash uint32
	Paused    bool
	// Next is the next tick: in log time for Every, and in wall time for Cron.
	Next    Time
	LastJob uint64
	Skipped uint64
}

// Fields implements codec.Record.
func (s *Schedule) Fields(c *codec.Coder) {
	c.Record(&s.Plan)
	codec.Uint(c, &s.Seq)
	codec.Uint(c, &s.Size)
	codec.Uint(c, &s.LabelHash)
	codec.Bool(c, &s.Paused)
	codec.Int(c, &s.Next)
	codec.Uint(c, &s.LastJob)
	codec.Uint(c, &s.Skipped)
}

func scheduleKey(owner, name string) string { return owner + "\x00" + name }

// Schedule returns an owner's schedule.
func (s *State) Schedule(owner, name string) (Schedule, bool) {
	if schedule, ok := s.schedules.Get(scheduleKey(owner, name)); ok {
		return *schedule, true
	}
	return Schedule{}, false
}

// Schedules yields every schedule, by owner and name. The state must not change meanwhile.
func (s *State) Schedules() iter.Seq[Schedule] {
	return func(yield func(Schedule) bool) {
		s.schedules.Scan(func(_ string, schedule *Schedule) bool { return yield(*schedule) })
	}
}

// TickTime returns the log time of the schedule's next tick.
func (s *State) TickTime(schedule *Schedule) Time {
	if schedule.Cron != "" {
		return schedule.Next.Add(-s.Skew())
	}
	return schedule.Next
}

func (s *State) storeSchedule(schedule Schedule) {
	s.schedules.Set(scheduleKey(schedule.Class.Owner, schedule.Name), &schedule)
	if s.index != nil {
		s.index.timeSchedule(&schedule)
	}
}

// ScheduleAdded makes a schedule.
type ScheduleAdded struct {
	Plan
	Next    Time
	Payload []byte
	Label   string
}

// Fields implements codec.Record.
func (e *ScheduleAdded) Fields(c *codec.Coder) {
	c.Record(&e.Plan)
	codec.Int(c, &e.Next)
	codec.Bytes(c, &e.Payload)
	codec.Name(c, &e.Label)
}

// Type implements Body.
func (*ScheduleAdded) Type() Type { return TypeScheduleAdded }

func (e *ScheduleAdded) apply(s *State, seq uint64, _ Time) error {
	if _, exists := s.Schedule(e.Class.Owner, e.Name); exists {
		return fmt.Errorf("schedule %q exists", e.Name)
	}
	s.storeSchedule(Schedule{Plan: e.Plan, Seq: seq, Size: uint32(len(e.Payload)), LabelHash: HashLabel(e.Label), Next: e.Next})
	return nil
}

// ScheduleChanged pauses, resumes or removes a schedule, or moves its next tick after a clock step.
type ScheduleChanged struct {
	Owner, Schedule string
	Paused, Removed bool
	Next            Time
	// By is empty for a clock step.
	By string
}

// Fields implements codec.Record.
func (e *ScheduleChanged) Fields(c *codec.Coder) {
	codec.Name(c, &e.Owner)
	codec.Name(c, &e.Schedule)
	codec.Bool(c, &e.Paused)
	codec.Bool(c, &e.Removed)
	codec.Int(c, &e.Next)
	codec.Name(c, &e.By)
}

// Type implements Body.
func (*ScheduleChanged) Type() Type { return TypeScheduleChanged }

func (e *ScheduleChanged) apply(s *State, _ uint64, _ Time) error {
	schedule, exists := s.Schedule(e.Owner, e.Schedule)
	switch {
	case !exists:
		return fmt.Errorf("there is no schedule %q", e.Schedule)
	case e.Removed:
		s.schedules.Delete(scheduleKey(e.Owner, e.Schedule))
		if s.index != nil {
			delete(s.index.timed, schedule.Seq)
		}
	default:
		schedule.Paused, schedule.Next = e.Paused, e.Next
		s.storeSchedule(schedule)
	}
	return nil
}

// ScheduleTicked moves a schedule past one or more ticks. A job that it made is in the same commit.
type ScheduleTicked struct {
	Owner, Schedule string
	// Tick is the first tick that this covers, and Next the first that it does not.
	Tick, Next Time
	// Job is 0 if every tick was skipped.
	Job uint64
	// Skipped counts the ticks that made no job, and Why says why.
	Skipped uint64
	Why     string
}

// Fields implements codec.Record.
func (e *ScheduleTicked) Fields(c *codec.Coder) {
	codec.Name(c, &e.Owner)
	codec.Name(c, &e.Schedule)
	codec.Int(c, &e.Tick)
	codec.Int(c, &e.Next)
	codec.Uint(c, &e.Job)
	codec.Uint(c, &e.Skipped)
	codec.String(c, &e.Why)
}

// Type implements Body.
func (*ScheduleTicked) Type() Type { return TypeScheduleTicked }

func (e *ScheduleTicked) apply(s *State, _ uint64, _ Time) error {
	schedule, exists := s.Schedule(e.Owner, e.Schedule)
	if !exists || schedule.Paused || e.Tick != schedule.Next || e.Next <= e.Tick {
		return fmt.Errorf("schedule %q has no tick at %d", e.Schedule, e.Tick)
	}
	schedule.Next, schedule.LastJob = e.Next, max(schedule.LastJob, e.Job)
	schedule.Skipped += e.Skipped
	s.storeSchedule(schedule)
	return nil
}
