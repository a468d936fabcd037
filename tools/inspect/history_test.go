package inspect

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/store"
)

const owner = "uid:0"

var epoch = time.Date(2020, 1, 31, 3, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *store.Archive {
	t.Helper()
	archive, err := store.OpenArchive(dir)
	must(t, err)
	return archive
}

func latest(t testing.TB, dir string) (*projection.State, *store.Archive) {
	t.Helper()
	archive := open(t, dir)
	state, err := archive.Latest()
	must(t, err)
	return state, archive
}

// A script writes a real data directory on a simulated clock, with the state machine's own decisions.
type script struct {
	writer
	t      testing.TB
	dir    string
	worker *projection.Worker
}

func newScript(t testing.TB, segmentBytes int, limits projection.Limits) *script {
	s := &script{t: t, dir: filepath.Join(t.TempDir(), "data")}
	log, err := eventlog.Open(s.dir, eventlog.Options{SegmentBytes: segmentBytes}, func(*eventlog.Reader) error { return nil })
	must(t, err)
	s.writer = writer{state: projection.New(), log: log, now: projection.Time(epoch.UnixNano())}
	limits.QueueJobs, limits.QueueBytes, limits.KeepBytes = 1<<30, 1<<40, 1<<40
	s.state.Serve(limits)
	s.worker = &projection.Worker{Taker: projection.Taker{Identity: owner}, Instance: 0xa1 << 56, Name: "alpha", Kinds: []string{"mail"}}
	s.emit(&projection.ServiceStarted{Build: "b1"})
	return s
}

var keepAll = projection.Limits{KeepFor: 1000 * time.Hour, KeepJobs: 1 << 30}

// pass lets time go by, and does what is due then.
func (s *script) pass(d time.Duration) {
	for s.now = s.now.Add(d); ; {
		due, err := s.state.Due(s.now)
		if must(s.t, err); due == nil {
			return
		}
		s.emit(due)
	}
}

func (s *script) submit(change func(*projection.Submission)) uint64 {
	key := fmt.Sprint("key-", s.state.LastID+1)
	request := &projection.Submission{Admin: true, Submitted: projection.Submitted{
		Class: projection.Class{Owner: owner, Queue: "q", Kind: "mail"}, Key: key, Payload: []byte("payload of " + key),
	}}
	if change != nil {
		change(request)
	}
	request.KeyHash = projection.HashKey(owner, request.Key)
	event, _, err := s.state.DecideSubmit(s.now, request)
	if must(s.t, err); event == nil {
		return 0
	}
	s.emit(event)
	return event.ID
}

// claim returns the job that started, or 0.
func (s *script) claim() uint64 {
	body, err := s.state.DecideClaim(s.now, s.worker)
	if must(s.t, err); body == nil {
		return 0
	}
	s.emit(body)
	if started, ok := body.(*projection.Started); ok {
		return started.ID
	}
	return s.claim()
}

func (s *script) report(id uint64, ending projection.Ending, reason, stdout string) {
	job, _ := s.state.Job(id)
	worker := *s.worker
	worker.Instance = job.Instance
	report := &projection.Ended{Ending: ending, Reason: reason, Result: fmt.Append(nil, "result of ", id)}
	if stdout != "" {
		path := filepath.Join(s.dir, "output", fmt.Sprint(id/1000), fmt.Sprintf("%d.%d.stdout", id, job.Attempt))
		must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(s.t, os.WriteFile(path, []byte(stdout), 0o600))
		report.Stdout = projection.OutputSum{Size: int64(len(stdout)), CRC: crc32.Checksum([]byte(stdout), crc32.MakeTable(crc32.Castagnoli))}
	}
	for ended := false; !ended; {
		body, err := s.state.DecideReport(s.now, projection.Hold{ID: id, Attempt: job.Attempt, Worker: &worker}, report, 0)
		must(s.t, err)
		s.emit(body)
		_, ended = body.(*projection.Ended)
	}
}

func (s *script) lose(id uint64) {
	event, err := s.state.DecideLoss(s.now, id, "its worker's lease ended", 0)
	must(s.t, err)
	s.emit(event)
}

func (s *script) resolve(id uint64, as projection.Ending) {
	job, _ := s.state.Job(id)
	event, err := s.state.DecideResolve(s.now, projection.Actor{Identity: owner, Admin: true}, id, job.Attempt, as, "I looked")
	must(s.t, err)
	s.emit(event)
}

func (s *script) cancel(id uint64) {
	event, err := s.state.DecideCancel(s.now, projection.Actor{Identity: owner, Admin: true}, id)
	if must(s.t, err); event != nil {
		s.emit(event)
	}
}

func (s *script) workers(present bool) {
	s.emit(&projection.WorkersChanged{Interest: projection.Interest{Kind: "mail", Taker: s.worker.Taker}, Present: present})
}

func (s *script) set(settings projection.QueueSettings) {
	s.emit(&projection.QueueSet{Queue: "q", Settings: settings, By: owner})
}

func (s *script) addSchedule(name string, every time.Duration) {
	class := projection.Class{Owner: owner, Queue: "q", Kind: "mail", Attempts: 1}
	s.emit(&projection.ScheduleAdded{Plan: projection.Plan{Name: name, Every: every, Overlap: true, Class: class}, Next: s.now.Add(every), Payload: []byte("tick")})
}

func (s *script) tick() {
	for schedule, due := s.state.DueSchedule(s.now); due; schedule, due = s.state.DueSchedule(s.now) {
		job, ticked := s.state.DecideTick(s.now, &schedule, projection.Ticks{Count: 1, Next: schedule.Next.Add(schedule.Every), Admin: true})
		if job != nil {
			s.emit(job)
		}
		s.emit(ticked)
	}
}

func (s *script) trim() {
	s.snapshot(s.t.Context())
	must(s.t, s.log.Trim(s.t.Context(), s.state.Seq, s.state.NeededEvents()))
	must(s.t, s.log.KeepSnapshots(func(seq uint64) bool { return seq == s.state.Seq }))
}

func (s *script) end() string {
	must(s.t, s.close())
	return s.dir
}

// busyDirectory has a seeded history with every kind of event. It has that many snapshots, and if trimmed, packs.
func busyDirectory(t testing.TB, seed uint64, snapshots int, trimmed bool) string {
	const steps = 400
	random := rand.New(rand.NewPCG(seed, 1))
	s := newScript(t, 2048, projection.Limits{KeepFor: 2 * time.Minute, KeepJobs: 1 << 20})
	s.workers(true)
	s.addSchedule("often", 20*time.Second)
	var env uint64
	for step := 1; step <= steps; step++ {
		s.pass(time.Second)
		s.tick()
		s.act(random, &env)
		if s.flush(); trimmed && step == steps/3 {
			s.trim()
			env = 0
		} else if snapshots > 0 && step%(steps/(snapshots+1)+1) == 0 {
			s.snapshot(t.Context())
		}
	}
	if seed%2 == 0 {
		s.emit(&projection.ServiceStopped{})
	}
	return s.end()
}

func (s *script) act(random *rand.Rand, env *uint64) {
	pick := func(phases ...projection.Phase) uint64 {
		jobs := slices.Collect(s.state.Select(projection.Selection{Phases: phases}))
		if len(jobs) == 0 {
			return 0
		}
		return jobs[random.IntN(len(jobs))].ID
	}
	running, unknown, ended := pick(projection.Running), pick(projection.Unknown), pick(projection.Failed, projection.Canceled)
	switch dice := random.IntN(100); {
	case dice < 27:
		if *env == 0 || random.IntN(8) == 0 {
			s.emit(&projection.EnvironmentStored{Vars: []string{"A=b"}})
			*env = s.state.Seq
		}
		s.submit(func(r *projection.Submission) {
			r.Class.Attempts, r.Class.Idempotent = uint16(1+random.IntN(3)), random.IntN(3) == 0
			switch parent := pick(projection.Accepted, projection.Running); random.IntN(8) {
			case 0:
				r.After = slices.DeleteFunc([]uint64{parent}, func(id uint64) bool { return id == 0 })
			case 1:
				r.Within = 3 * time.Second
			case 2:
				r.Delay = time.Hour
			case 3:
				r.Env = *env
			case 4:
				r.Key = fmt.Sprint("reused-", random.IntN(2))
			}
		})
	case dice < 57:
		s.claim()
	case dice < 78 && running != 0:
		endings := []projection.Ending{projection.EndSucceeded, projection.EndSucceeded, projection.EndTemporary, projection.EndPermanent, projection.EndReleased, projection.EndStopped}
		s.report(running, endings[random.IntN(len(endings))], "", []string{"", "some output\n"}[random.IntN(2)])
	case dice < 83 && running != 0:
		s.lose(running)
	case dice < 85 && unknown != 0:
		s.report(unknown, projection.EndSucceeded, "", "")
	case dice < 88 && unknown != 0:
		s.resolve(unknown, projection.EndResolvedNotApplied+projection.Ending(random.IntN(3)))
	case dice < 91 && running != 0:
		s.cancel(pick(projection.Accepted, projection.Running, projection.Unknown))
	case dice < 94 && ended != 0:
		events, _, _ := s.state.DecideRetry(s.now, reader, ended) // some cannot be retried
		for _, event := range events {
			s.emit(event)
		}
	case dice < 96 && running != 0:
		if refused := s.state.DecideRefusedReport(projection.Hold{ID: running, Attempt: 9, Worker: s.worker}, projection.EndSucceeded); refused != nil {
			s.emit(refused)
		}
	case dice < 97:
		s.set(projection.QueueSettings{Concurrency: 5 + random.IntN(5)})
	case dice < 98:
		s.emit(&projection.ServiceStarted{Build: "b2", Crashed: true})
	case dice < 99:
		s.emit(&projection.ClockStepped{Skew: s.state.Skew() + time.Minute, Step: time.Minute})
	}
}
