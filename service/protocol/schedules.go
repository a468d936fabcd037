package protocol

import (
	"time"

	"github.com/stint/stint/projection/codec"
)

// Missed says what becomes of ticks that passed while the service was down.
type Missed string

// The choices. The empty one is MissedOnce.
const (
	MissedOnce Missed = "once"
	MissedAll  Missed = "all"
	MissedSkip Missed = "skip"
)

// AddSchedule makes a job at each tick. Adding the same schedule again changes nothing;
// another under the same name is a conflict. The reply is the Schedule.
type AddSchedule struct {
	// Name belongs to the caller, as a key does.
	Name string
	// Cron, read in Zone (by default UTC), or else Every gives the ticks.
	Cron, Zone string
	Every      time.Duration
	Missed     Missed
	// Overlap makes a job even while the last one is unfinished.
	Overlap bool
	// Job has no key, no parents and no instants.
	Job         Spec
	Environment *Environment
}

// Op implements Request.
func (*AddSchedule) Op() Op { return OpAddSchedule }

// Fields implements Message.
func (m *AddSchedule) Fields(c *codec.Coder) {
	codec.String(c, &m.Name)
	codec.String(c, &m.Cron)
	codec.String(c, &m.Zone)
	codec.Int(c, &m.Every)
	codec.Name(c, &m.Missed)
	codec.Bool(c, &m.Overlap)
	c.Record(&m.Job)
	codec.Optional(c, &m.Environment, codec.Struct)
}

// ScheduleAction is a change to a schedule.
type ScheduleAction string

// The actions.
const (
	SchedulePause  ScheduleAction = "pause"
	ScheduleResume ScheduleAction = "resume"
	ScheduleRemove ScheduleAction = "remove"
)

// ChangeSchedule pauses, resumes or removes a schedule. The reply is Done.
type ChangeSchedule struct {
	Name   string
	Action ScheduleAction
	// Owner lets an administrator name another's schedule.
	Owner string
}

// Op implements Request.
func (*ChangeSchedule) Op() Op { return OpChangeSchedule }

// Fields implements Message.
func (m *ChangeSchedule) Fields(c *codec.Coder) {
	codec.String(c, &m.Name)
	codec.Name(c, &m.Action)
	codec.Name(c, &m.Owner)
}

// ListSchedules asks for the schedules that the caller may see. The reply is Schedules.
type ListSchedules struct{}

// Op implements Request.
func (*ListSchedules) Op() Op { return OpListSchedules }

// Fields implements Message.
func (*ListSchedules) Fields(*codec.Coder) {}

// Schedules lists schedules by owner and name.
type Schedules struct {
	Schedules []Schedule `json:"schedules"`
}

// Fields implements Message.
func (m *Schedules) Fields(c *codec.Coder) {
	codec.List(c, &m.Schedules, codec.MaxElements, codec.Struct)
}

// Schedule is what a query shows of a schedule.
type Schedule struct {
	Name    string   `json:"name"`
	Owner   string   `json:"owner"`
	Cron    string   `json:"cron,omitempty"`
	Zone    string   `json:"tz,omitempty"`
	Every   Duration `json:"every,omitempty"`
	Missed  Missed   `json:"missed"`
	Overlap bool     `json:"overlap"`
	Paused  bool     `json:"paused"`
	Queue   string   `json:"queue"`
	Kind    string   `json:"kind"`
	Argv    []string `json:"argv,omitempty"`
	// Next has the next three ticks, or none while the schedule is paused.
	Next    []time.Time `json:"next"`
	LastJob uint64      `json:"last_job,omitempty"`
	// Skipped counts the ticks that made no job.
	Skipped uint64 `json:"skipped"`
}

// Fields implements Message.
func (m *Schedule) Fields(c *codec.Coder) {
	codec.String(c, &m.Name)
	codec.Name(c, &m.Owner)
	codec.String(c, &m.Cron)
	codec.String(c, &m.Zone)
	codec.Int(c, &m.Every)
	codec.Name(c, &m.Missed)
	codec.Bool(c, &m.Overlap)
	codec.Bool(c, &m.Paused)
	codec.Name(c, &m.Queue)
	codec.Name(c, &m.Kind)
	codec.List(c, &m.Argv, codec.MaxElements, codec.String)
	codec.List(c, &m.Next, codec.MaxElements, codec.Time)
	codec.Uint(c, &m.LastJob)
	codec.Uint(c, &m.Skipped)
}
