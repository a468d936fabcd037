package sequencer_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/sequencer"
	"github.com/stint/stint/service/store"
)

// rig is a sequencer on a real store, and the clock that it runs on.
type rig struct {
	*sequencer.Sequencer
	t       *testing.T
	dir     string
	storage *store.Store
	log     slowLog

	elapsed, alarm time.Duration
	wall           time.Time
	ring           func()
}

func (r *rig) Now() (time.Duration, time.Time)    { return r.elapsed, r.wall }
func (r *rig) Alarm(d time.Duration, ring func()) { r.alarm, r.ring = r.elapsed+d, ring }

type storeLog struct{ *store.Store }

func (l storeLog) Bodies() query.Bodies { return l.Cursor() }

var owner = projection.Actor{Identity: "uid:1", Admin: true}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, wall string) *rig {
	t.Parallel()
	r := &rig{t: t, dir: t.TempDir(), wall: must(time.Parse(time.RFC3339, wall))}
	r.boot()
	t.Cleanup(func() { _ = r.storage.Close() })
	return r
}

func (r *rig) boot() {
	storage, state, err := store.Open(r.dir, store.Options{})
	if r.storage = storage; err == nil {
		r.log.storeLog = storeLog{storage}
		r.Sequencer = sequencer.New(state, &r.log, sequencer.Options{
			Limits: service.Defaults().Limits, Lease: 30 * time.Second, Clock: r, Go: func(work func()) { work() },
		})
		err = r.Start("test", 1, false)
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

// crash ends the sequencer with no stop, and starts another after so long.
func (r *rig) crash(down time.Duration) {
	must(0, r.storage.Close())
	r.elapsed, r.wall, r.ring = 0, r.wall.Add(down), nil
	r.boot()
}

func (r *rig) pass(d time.Duration) {
	for end := r.elapsed + d; ; {
		next, ring := r.alarm, r.ring
		if ring == nil || next > end {
			next, ring = end, nil
		}
		if r.wall, r.elapsed = r.wall.Add(next-r.elapsed), next; ring == nil {
			return
		}
		r.ring = nil
		ring()
	}
}

func (r *rig) do(request protocol.Request) protocol.Message {
	answered := make(sequencer.Waiter, 1)
	r.Handle(sequencer.Call{Peer: &sequencer.Peer{Actor: owner, Sink: answered}, Op: request.Op()}, request)
	r.Flush()
	return <-answered
}

func (r *rig) submit(spec protocol.Spec) {
	spec.Kind, spec.Key = "task", fmt.Sprint(must(r.Freeze()).LastID)
	r.do(&protocol.Submit{Jobs: []protocol.Spec{spec}})
}

func (r *rig) claims() int {
	assigned, _ := r.do(&protocol.Work{Instance: "w", Max: 10, Kinds: []string{"task"}}).(*protocol.Assigned)
	return len(assigned.Jobs)
}

func (r *rig) phase(id uint64) projection.Phase {
	job, _ := must(r.Freeze()).Job(id)
	return job.Phase
}

func (r *rig) schedule(s protocol.AddSchedule) {
	s.Name, s.Job.Kind = "s", "task"
	must(r.AddSchedule(owner, &s))
}

// made returns the wall times at which jobs were made, in a layout.
func (r *rig) made(layout string) string {
	var times []string
	state := must(r.Freeze())
	for job := range state.Jobs() {
		times = append(times, state.Wall(job.Created).Format(layout))
	}
	return fmt.Sprint(times)
}

func (r *rig) skipped() uint64 {
	schedule, _ := must(r.Freeze()).Schedule(owner.Identity, "s")
	return schedule.Skipped
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestAWallClockStepCutsNothingShortAndStallsNothing(t *testing.T) {
	for _, step := range []time.Duration{2 * time.Hour, -2 * time.Hour} {
		t.Run(step.String(), func(t *testing.T) {
			r := start(t, "2030-01-01T12:00:00Z")
			r.submit(protocol.Spec{})
			r.submit(protocol.Spec{Delay: 20 * time.Second, Deadline: time.Minute})
			equal(t, "claims", r.claims(), 1)
			r.wall = r.wall.Add(step)
			r.pass(19 * time.Second)
			equal(t, "claims before the delay ends", r.claims(), 0)
			equal(t, "within its lease", r.phase(1), projection.Running)
			r.pass(time.Second)
			equal(t, "claims when it ends", r.claims(), 1)
			r.pass(11 * time.Second)
			equal(t, "after its lease", r.phase(1), projection.Unknown)
			r.submit(protocol.Spec{})
			equal(t, "the times that people see", r.made(time.TimeOnly), fmt.Sprintf("[12:00:00 12:00:00 %s]", r.wall.Format(time.TimeOnly)))
		})
	}
}

func TestDowntimeCountsForDelaysAndDeadlinesButNotForLeases(t *testing.T) {
	r := start(t, "2030-01-01T12:00:00Z")
	r.submit(protocol.Spec{})
	equal(t, "claims", r.claims(), 1)
	r.submit(protocol.Spec{Deadline: time.Minute})
	r.submit(protocol.Spec{Delay: time.Hour})
	r.crash(time.Hour - 10*time.Second)
	equal(t, "expired while down", r.phase(2), projection.Expired)
	r.pass(10*time.Second - 1)
	equal(t, "claims just before the original instant", r.claims(), 0)
	r.pass(1)
	equal(t, "claims at it", r.claims(), 1)
	equal(t, "on a fresh lease", r.phase(1), projection.Running)
}

func TestAStalledServiceBlamesNoWorker(t *testing.T) {
	r := start(t, "2030-01-01T12:00:00Z")
	r.submit(protocol.Spec{})
	r.claims()
	r.elapsed, r.wall = r.elapsed+time.Hour, r.wall.Add(time.Hour)
	r.ring()
	equal(t, "phase", r.phase(1), projection.Running)
}

func TestATenSecondScheduleWithARestartEveryThree(t *testing.T) {
	r := start(t, "2030-01-01T12:00:00Z")
	r.schedule(protocol.AddSchedule{Every: 10 * time.Second, Overlap: true})
	for range 14 {
		r.pass(3 * time.Second)
		r.crash(0)
	}
	equal(t, "ticks", r.made("05"), "[10 20 30 40]")
}

func TestTicksMissedInDowntime(t *testing.T) {
	for missed, want := range map[protocol.Missed][2]uint64{"": {1, 4}, protocol.MissedAll: {5, 0}, protocol.MissedSkip: {0, 5}} {
		for _, when := range []protocol.AddSchedule{{Every: time.Minute}, {Cron: "* * * * *"}} {
			t.Run(string(missed)+when.Cron, func(t *testing.T) {
				r := start(t, "2030-01-01T12:00:00Z")
				when.Missed = missed
				r.schedule(when)
				r.crash(5*time.Minute + time.Second)
				equal(t, "jobs and skips", [2]uint64{must(r.Freeze()).LastID, r.skipped()}, want)
			})
		}
	}
}

func TestATickIsSkippedWhileTheLastJobIsUnfinishedAndNoneComesDuringAPause(t *testing.T) {
	r := start(t, "2030-01-01T12:00:00Z")
	r.schedule(protocol.AddSchedule{Cron: "* * * * *"})
	r.pass(3 * time.Minute)
	equal(t, "skipped", r.skipped(), 2)
	r.do(&protocol.Cancel{IDs: []uint64{1}})
	r.do(&protocol.ChangeSchedule{Name: "s", Action: protocol.SchedulePause})
	r.pass(5*time.Minute + time.Second)
	r.do(&protocol.ChangeSchedule{Name: "s", Action: protocol.ScheduleResume})
	r.pass(time.Minute)
	equal(t, "jobs", r.made(time.TimeOnly), "[12:01:00 12:09:00]")
}

func TestDailyInNewYorkAcrossBothClockChanges(t *testing.T) {
	for _, row := range [][3]string{
		{"30 2 * * *", "2030-03-09T00:00:00Z", "[09 10 11]"},
		{"30 1 * * *", "2030-03-09T00:00:00Z", "[09 10 11]"},
		{"30 2 * * *", "2030-11-02T00:00:00Z", "[02 03 04]"},
		{"30 1 * * *", "2030-11-02T00:00:00Z", "[02 03 04]"},
	} {
		t.Run(row[0]+row[1], func(t *testing.T) {
			r := start(t, row[1])
			r.schedule(protocol.AddSchedule{Cron: row[0], Zone: "America/New_York", Overlap: true})
			r.pass(72 * time.Hour)
			equal(t, "days", r.made("02"), row[2])
		})
	}
}

func TestSchedulesNeitherFloodNorStallNorRepeatWhenTheClockSteps(t *testing.T) {
	for _, row := range []struct {
		cron       string
		step, then time.Duration
		want       string
	}{
		{"* * * * *", 2 * time.Hour, 2 * time.Minute, "[12:01 14:01 14:02 14:03]"},
		{"* * * * *", -2 * time.Hour, 2 * time.Minute, "[12:01 10:02 10:03]"},
		{"* * * * *", -40 * time.Second, 2 * time.Minute, "[12:01 12:02]"},
		{"1 12 * * *", -2 * time.Hour, 3 * time.Hour, "[12:01]"},
	} {
		t.Run(row.cron+row.step.String(), func(t *testing.T) {
			r := start(t, "2030-01-01T12:00:00Z")
			r.schedule(protocol.AddSchedule{Cron: row.cron, Overlap: true})
			r.pass(90 * time.Second)
			r.wall = r.wall.Add(row.step)
			r.pass(row.then)
			equal(t, "ticks", r.made("15:04"), row.want)
		})
	}
}
