package sequencer

import (
	"cmp"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/ticks"
)

const (
	// shortestEvery keeps a schedule from being a busy loop.
	shortestEvery = 100 * time.Millisecond
	// lateTick is how long after its time a tick counts as missed although the service was up.
	lateTick = time.Minute
	// mostCounted bounds the work of counting a cron schedule's missed ticks.
	mostCounted = 10_000
)

// calendars keeps parsed cron expressions, because parsing one reads a time zone.
type calendars map[[2]string]*ticks.Cron

func (c calendars) of(plan *projection.Plan) (*ticks.Cron, error) {
	const remembered = 4096
	key := [2]string{plan.Cron, plan.Zone}
	if cron := c[key]; cron != nil {
		return cron, nil
	}
	cron, err := ticks.Parse(plan.Cron, plan.Zone)
	if err != nil {
		return nil, protocol.AsError(err, protocol.Invalid)
	}
	if len(c) >= remembered {
		clear(c)
	}
	c[key] = cron
	return cron, nil
}

func cronAfter(cron *ticks.Cron, wall projection.Time) projection.Time {
	return projection.Time(cron.Next(time.Unix(0, int64(wall))).UnixNano())
}

// firstTick returns the first tick from now on, on the plan's own clock.
func (s *Sequencer) firstTick(plan *projection.Plan) (projection.Time, error) {
	if plan.Cron == "" {
		return s.now.Add(plan.Every), nil
	}
	cron, err := s.calendars.of(plan)
	if err != nil {
		return 0, err
	}
	return cronAfter(cron, s.now.Add(s.state.Skew())), nil
}

func checkSchedule(r *protocol.AddSchedule) *protocol.Error {
	switch job := &r.Job; {
	case (r.Cron == "") == (r.Every == 0):
		return invalid("a schedule needs either a cron expression or an interval")
	case r.Zone != "" && r.Cron == "":
		return invalid("a time zone needs a cron expression")
	case r.Every != 0 && (r.Every < shortestEvery || r.Every > protocol.MaxDuration):
		return checkRange("the interval", r.Every, shortestEvery, protocol.MaxDuration)
	case !slices.Contains(query.MissedNames, r.Missed):
		return invalid("%.40q is no choice for missed ticks; the choices are %v", r.Missed, query.MissedNames)
	case job.Key != "" || len(job.After)+len(job.AfterKeys) > 0 || !job.NotBefore.IsZero() || !job.DeadlineAt.IsZero():
		return invalid("a scheduled job cannot have a key, parents, or a delay or deadline that is an instant")
	}
	return cmp.Or(checkName("schedule", r.Name), checkText("cron expression", r.Cron, protocol.MaxKey),
		checkText("time zone", r.Zone, protocol.MaxName), checkEnvironment(r.Environment))
}

// AddSchedule adds a schedule, and returns a durable state that has it.
func (s *Sequencer) AddSchedule(actor projection.Actor, r *protocol.AddSchedule) (state *projection.State, err error) {
	r.Missed = cmp.Or(r.Missed, protocol.MissedOnce)
	var k checker
	if refusal := cmp.Or(checkSchedule(r), s.checkJob(&k, actor.Identity, &r.Job)); refusal != nil {
		return nil, refusal
	}
	written := *r
	written.Environment = nil
	event := &projection.ScheduleAdded{Payload: r.Job.Payload, Label: r.Job.Label, Plan: projection.Plan{
		Name: r.Name, Cron: r.Cron, Zone: r.Zone, Every: r.Every, Missed: projection.Missed(slices.Index(query.MissedNames, r.Missed)),
		Overlap: r.Overlap, Class: k.class, Print: xxhash.Sum64(k.coder.Encode(nil, &written)), Delay: r.Job.Delay, Deadline: r.Job.Deadline,
	}}
	if failure := s.await(func() {
		if err = s.addSchedule(actor, r, event); err == nil {
			state = s.state.FreezeFor(0)
		}
	}); failure != nil {
		return nil, failure
	}
	return state, err
}

func (s *Sequencer) addSchedule(actor projection.Actor, r *protocol.AddSchedule, event *projection.ScheduleAdded) (err error) {
	if event.Next, err = s.firstTick(&event.Plan); err != nil {
		return err
	}
	if event, err = s.state.DecideAddSchedule(s.now, actor.Admin, event); event == nil {
		return err
	}
	if refusal := s.refuseNewJobs(len(event.Payload)); refusal != nil {
		return refusal
	}
	if r.Job.Kind == protocol.KindCommand && r.Environment != nil {
		event.Env, event.EnvSize = s.storeEnvironment(r.Environment, r.Job.CleanEnv)
	}
	s.emit(event)
	return nil
}

func (s *Sequencer) changeSchedule(call Call, r *protocol.ChangeSchedule) {
	owner := cmp.Or(r.Owner, call.Peer.Identity)
	schedule, err := s.state.VisibleSchedule(call.Peer.Actor, owner, r.Name)
	event := &projection.ScheduleChanged{Owner: owner, Schedule: r.Name, Next: schedule.Next, By: call.Peer.Identity}
	switch {
	case err != nil:
	case r.Action == protocol.ScheduleRemove:
		event.Removed = true
	case r.Action == protocol.SchedulePause:
		event.Paused = true
	case r.Action != protocol.ScheduleResume:
		err = invalid("a schedule can be paused, resumed or removed, and %.40q is none of those", r.Action)
	case schedule.Paused && s.state.TickTime(&schedule) <= s.now: // ticks during a pause are not missed ones
		event.Next, err = s.firstTick(&schedule.Plan)
	}
	if err != nil {
		s.refuse(call, err)
		return
	}
	if event.Removed || event.Paused != schedule.Paused {
		s.emit(event)
	}
	s.answer(call, &protocol.Done{})
}

// tickSchedule takes one due schedule past its ticks, and reports whether there was one.
func (s *Sequencer) tickSchedule() bool {
	schedule, due := s.state.DueSchedule(s.now)
	if !due {
		return false
	}
	passed := s.ticksOf(&schedule)
	passed.Admin = s.options.IsAdmin != nil && s.options.IsAdmin(schedule.Class.Owner)
	if refusal := s.refuseNewJobs(0); refusal != nil {
		passed.Refusal = refusal.Message
	}
	job, ticked := s.state.DecideTick(s.now, &schedule, passed)
	if job != nil {
		s.emit(job)
	}
	s.emit(ticked)
	return true
}

// ticksOf counts the ticks that have come.
func (s *Sequencer) ticksOf(schedule *projection.Schedule) projection.Ticks {
	toLog := s.state.TickTime(schedule) - schedule.Next
	now, last, passed := s.now-toLog, schedule.Next, projection.Ticks{Count: 1}
	if schedule.Cron == "" {
		if schedule.Missed != projection.MissedAll {
			passed.Count += uint64(now.Sub(last) / schedule.Every)
			last = last.Add(time.Duration(passed.Count-1) * schedule.Every)
		}
		passed.Next = last.Add(schedule.Every)
	} else if cron, err := s.calendars.of(&schedule.Plan); err != nil { // its zone has left this machine
		return projection.Ticks{Count: 1, Next: now.Add(time.Hour), Refusal: err.Error()}
	} else {
		for passed.Next = cronAfter(cron, last); passed.Next <= now && schedule.Missed != projection.MissedAll; passed.Next = cronAfter(cron, last) {
			if passed.Count, last = passed.Count+1, passed.Next; passed.Count == mostCounted {
				last = now - 1
			}
		}
	}
	passed.Late = last+toLog < s.started || now.Sub(last) > lateTick
	return passed
}

// rewindSchedules follows a step back of the wall clock. A schedule for certain hours does
// not repeat a tick; one for every hour keeps its pace rather than stall.
func (s *Sequencer) rewindSchedules() {
	for _, schedule := range slices.Collect(s.state.Schedules()) {
		if schedule.Cron == "" || schedule.Paused {
			continue
		}
		if cron, err := s.calendars.of(&schedule.Plan); err == nil && !cron.FixedHour() {
			// A step of a few seconds must not bring back the tick that was just made.
			if next := cronAfter(cron, s.now.Add(s.state.Skew())); cronAfter(cron, next) < schedule.Next {
				s.emit(&projection.ScheduleChanged{Owner: schedule.Class.Owner, Schedule: schedule.Name, Next: next})
			}
		}
	}
}
