package inspect

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/store"
)

var repairSeeds = flag.Int("repair.seeds", 1, "seeded histories of each shape to damage and repair")

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	copied := filepath.Join(t.TempDir(), "data")
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// contents returns a hash of each file, by its path in dir.
func contents(t *testing.T, dir string) map[string][32]byte {
	t.Helper()
	files := map[string][32]byte{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = sha256.Sum256(data)
		return err
	}))
	return files
}

var harms = map[string]func(data []byte, at int) []byte{
	"flip":   func(data []byte, at int) []byte { data[at] ^= 0x10; return data },
	"zero":   func(data []byte, at int) []byte { clear(data[at:min(at+700, len(data))]); return data },
	"cut":    func(data []byte, at int) []byte { return data[:at] },
	"delete": nil,
}

// harm damages one of the files that match a pattern, or with "last:" the last that is not empty.
func harm(t *testing.T, random *rand.Rand, dir, pattern, how string) {
	t.Helper()
	pattern, last := strings.CutPrefix(pattern, "last:")
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	must(t, err)
	paths = slices.DeleteFunc(paths, func(path string) bool { info, _ := os.Stat(path); return info.Size() == 0 })
	if len(paths) == 0 {
		return
	}
	path := paths[random.IntN(len(paths))]
	if last {
		path = paths[len(paths)-1]
	}
	if harms[how] == nil {
		must(t, os.Remove(path))
		return
	}
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, harms[how](data, random.IntN(len(data))), 0o600))
}

func TestRepairOfSeededDamage(t *testing.T) {
	shapes := []struct {
		snapshots int
		trimmed   bool
		targets   []string
	}{
		{0, false, []string{"log/*", "last:log/*", "log/* log/* log/*", "seal", "id", "output/*/*", "seal last:log/*"}},
		{2, false, []string{"log/*", "log/* log/* last:log/*", "snapshots/* log/*"}},
		{0, true, []string{"log/*", "packs/*", "snapshots/*", "packs/* log/*"}},
		{3, true, []string{"log/* log/*", "snapshots/* packs/* log/*"}},
	}
	for round := range *repairSeeds {
		for i, shape := range shapes {
			seed := uint64(round + i) // odd seeds end in a crash
			t.Run(fmt.Sprintf("seed=%d,snapshots=%d,trimmed=%v", seed, shape.snapshots, shape.trimmed), func(t *testing.T) {
				t.Parallel()
				sound := busyDirectory(t, seed, shape.snapshots, shape.trimmed)
				for i, targets := range shape.targets {
					for j, how := range slices.Sorted(maps.Keys(harms)) {
						t.Run(how+" "+strings.ReplaceAll(targets, "/*", ""), func(t *testing.T) {
							dir, random := copyOf(t, sound), rand.New(rand.NewPCG(seed, uint64(i*10+j)))
							for target := range strings.FieldsSeq(targets) {
								harm(t, random, dir, target, how)
							}
							checkRepair(t, sound, dir)
						})
					}
				}
			})
		}
	}
}

func checkRepair(t *testing.T, sound, dir string) {
	before := contents(t, dir)
	plan, err := PlanRepair(t.Context(), dir, Quiet)
	must(t, err)
	if !maps.Equal(before, contents(t, dir)) {
		t.Fatal("a plan changed the directory")
	}
	done, err := Repair(t.Context(), dir, Quiet)
	must(t, err)
	if plan.Sound != done.Sound || !slices.Equal(plan.Jobs, done.Jobs) || done.Applied == done.Sound {
		t.Fatalf("planned %+v\nand did %+v", plan, done)
	}
	if done.Applied {
		maps.DeleteFunc(before, func(path string, _ [32]byte) bool {
			return strings.HasPrefix(path, "output/") || strings.HasPrefix(path, "originals/")
		})
		if !maps.Equal(before, contents(t, done.Originals)) {
			t.Error("the originals were not kept as they were")
		}
	}
	verdict, err := Verify(t.Context(), open(t, dir), Quiet)
	must(t, err)
	must(t, verdict.Err())
	compareWithTruth(t, sound, dir, done)
	serveAndDrain(t, dir)
}

// compareWithTruth holds a repaired directory against what really happened.
func compareWithTruth(t *testing.T, sound, dir string, done *Mending) {
	truth, trueLog := latest(t, sound)
	state, log := latest(t, dir)
	if state.LastID < truth.LastID {
		t.Errorf("ids from %d on would be used again, and %d were given out", state.LastID+1, truth.LastID)
	}
	touched := map[uint64]bool{}
	for _, job := range done.Jobs {
		touched[job.ID] = true
	}
	trueView, view := query.New(truth, trueLog, reader), query.New(state, log, reader)
	for job := range state.Jobs() {
		real, kept := truth.Job(job.ID)
		_, err := Explain(state, log, job.ID, Present{})
		switch must(t, err); {
		case job.Phase == projection.Unknown && (touched[job.ID] || real.Phase == projection.Unknown):
		case !kept && job.Phase.Final(): // its forgetting was lost
		case job.Phase != real.Phase || job.Attempt != real.Attempt && !job.Phase.Final():
			t.Errorf("job %d is %s at attempt %d, and was really %s at attempt %d", job.ID, job.Phase, job.Attempt, real.Phase, real.Attempt)
		case !job.Phase.Final() || !touched[job.ID]:
			if got, want := substance(t, state, log, view, job.ID), substance(t, truth, trueLog, trueView, job.ID); got != want {
				t.Errorf("job %d has %q, and really had %q", job.ID, got, want)
			}
		}
	}
	// A job may vanish only if nothing at all is left of it.
	survivors := map[uint64]bool{}
	if done.Applied {
		must(t, open(t, done.Originals).Log().Salvage(func(seq uint64, data []byte) error {
			event, err := new(projection.Decoder).Decode(seq, data)
			survivors[event.Link().ID] = survivors[event.Link().ID] || event.Body.Type() == projection.TypeSubmitted
			return err
		}, func(eventlog.Loss) error { return nil }))
	}
	for real := range truth.Jobs() {
		if _, kept := state.Job(real.ID); !kept && (survivors[real.ID] || len(done.Notes) == 0) {
			t.Errorf("job %d is gone", real.ID)
		}
	}
	for schedule := range state.Schedules() {
		if real, _ := truth.Schedule(owner, schedule.Name); schedule.Next < real.Next {
			t.Errorf("the schedule would repeat its ticks from %d to %d", schedule.Next, real.Next)
		}
	}
}

// substance is what a worker would be given, and what a client would get back.
func substance(t *testing.T, state *projection.State, log *store.Archive, view *query.View, id uint64) string {
	job, _ := state.Job(id)
	content, err := query.ReadContent(log.Cursor(), &job)
	must(t, err)
	text := fmt.Sprintf("%s %s cancel=%v", job.Kind, content.Payload, job.Flags.Has(projection.FlagCancel))
	if job.Env != 0 {
		env, err := query.Body[*projection.EnvironmentStored](log.Cursor(), job.Env)
		must(t, err)
		text += fmt.Sprint(env.Vars)
	}
	if job.Phase == projection.Succeeded {
		result, err := view.Result(&protocol.GetResult{ID: id})
		must(t, err)
		text += string(result.Data)
	}
	return text
}

// serveAndDrain recovers the directory as a service does, and takes every job that is not delayed to its end.
func serveAndDrain(t *testing.T, dir string) {
	recovered, state, err := store.Open(dir, store.Options{})
	must(t, err)
	must(t, recovered.Close())
	state.Serve(projection.Limits{KeepFor: keepAll.KeepFor, KeepJobs: 1 << 20, KeepBytes: 1 << 30, QueueJobs: 1 << 20, QueueBytes: 1 << 30})
	s := &script{t: t, writer: writer{state: state, now: state.Time}}
	s.worker = &projection.Worker{Taker: projection.Taker{Identity: owner}, Instance: 2, Name: "beta", Kinds: []string{"mail"}}
	for _, job := range slices.Collect(state.Jobs()) {
		if job.Phase == projection.Running {
			s.lose(job.ID)
		}
		if job, _ := state.Job(job.ID); job.Phase == projection.Unknown {
			s.resolve(job.ID, projection.EndResolvedNotApplied)
		}
	}
	s.pass(0)
	for id := s.claim(); id != 0; id = s.claim() {
		s.report(id, projection.EndSucceeded, "", "")
	}
	must(t, s.err)
	if left := state.Total().Phases; left[projection.Running]+left[projection.Unknown] > 0 {
		t.Errorf("jobs are left over: %v", left)
	}
}

// spoil flips a bit in the commit that holds some text.
func spoil(t *testing.T, dir, text string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "log", "*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(t, err)
		if at := bytes.Index(data, []byte(text)); at >= 0 {
			data[at] ^= 1
			must(t, os.WriteFile(path, data, 0o600))
			return
		}
	}
	t.Fatalf("the log has no %q", text)
}

// holedDirectory loses job 2's start. Job 1 ended before that, job 3 waits, job 4 runs across it, and job 5 comes after.
func holedDirectory(t *testing.T, snapshot bool) string {
	s := newScript(t, 0, keepAll)
	step := func(act func()) { act(); s.flush() }
	step(func() { s.submit(nil); s.report(s.claim(), projection.EndSucceeded, "", "") })
	step(func() {
		s.submit(nil)
		s.submit(func(r *projection.Submission) { r.Delay = keepAll.KeepFor })
		s.submit(func(r *projection.Submission) { r.Class.Priority = 1 })
		s.claim()
	})
	step(func() { s.worker.Name = "doomed"; s.claim(); s.worker.Name = "alpha" })
	step(func() {
		s.report(2, projection.EndSucceeded, "", "")
		s.report(4, projection.EndPermanent, "no", "")
		s.submit(nil)
	})
	if snapshot {
		s.snapshot(t.Context())
	}
	dir := s.end()
	spoil(t, dir, "doomed")
	return dir
}

func phasesOf(state *projection.State) (phases []string) {
	for job := range state.Jobs() {
		phases = append(phases, job.Phase.String())
	}
	return phases
}

func TestRepairDoubtsOnlyWhatNothingVouchesFor(t *testing.T) {
	t.Parallel()
	for snapshot, want := range map[bool]string{false: "[succeeded succeeded unknown failed accepted]", true: "[succeeded succeeded accepted failed accepted]"} {
		dir := holedDirectory(t, snapshot)
		done, err := Repair(t.Context(), dir, Quiet)
		must(t, err)
		state, log := latest(t, dir)
		result, err := query.New(state, log, reader).Result(&protocol.GetResult{ID: 2})
		must(t, err)
		if got := fmt.Sprint(phasesOf(state)); got != want || string(result.Data) != "result of 2" || done.NextID != 6 || done.LostEvents != 1 {
			t.Errorf("with snapshot %v: %s and %q, want %s; %+v", snapshot, got, result.Data, want, done)
		}
	}
}

func TestRepairCanBeInterruptedAtEveryStep(t *testing.T) {
	t.Parallel()
	damaged := holedDirectory(t, false)
	originals, interruptions := contents(t, damaged), 0
	for ; ; interruptions++ {
		dir, steps := copyOf(t, damaged), 0
		frozen := ""
		_, err := Repair(t.Context(), dir, func(string, uint64, uint64) {
			if steps++; steps == interruptions+1 {
				frozen = copyOf(t, dir) // as a kill at this moment would leave it
			}
		})
		if must(t, err); frozen == "" {
			break
		}
		if recovered, state, err := store.Open(frozen, store.Options{}); err == nil {
			if must(t, recovered.Close()); state.Total().Phases[projection.Unknown] != 1 {
				t.Fatalf("after step %d a service would start on %v", interruptions, phasesOf(state))
			}
		} else if !errors.Is(err, eventlog.ErrDamaged) {
			t.Fatalf("after step %d: %v", interruptions, err)
		}
		_, err = Repair(t.Context(), frozen, Quiet)
		must(t, err)
		state, _ := latest(t, frozen)
		if state.Len() != 5 || !maps.Equal(originals, contents(t, filepath.Join(frozen, "originals", "1"))) || eventlog.HasReplacement(frozen) {
			t.Fatalf("after step %d: %v, and the files %v", interruptions, phasesOf(state), slices.Sorted(maps.Keys(contents(t, frozen))))
		}
	}
	if interruptions < 10 {
		t.Fatalf("only %d steps were tried", interruptions)
	}
}

// Damage to output does not keep a service from starting, so one may run between the two repairs.
func TestAReplacementThatWasNeverSwappedInIsNotUsedLater(t *testing.T) {
	t.Parallel()
	s := newScript(t, 0, keepAll)
	s.submit(nil)
	s.report(s.claim(), projection.EndSucceeded, "", "output")
	s.flush()
	must(t, os.Remove(filepath.Join(s.dir, "output/0/1.1.stdout")))
	_, err := mend(t.Context(), s.dir, true, Quiet)
	must(t, errors.Join(err, eventlog.AcceptReplacement(s.dir)))
	s.submit(nil)
	_, err = Repair(t.Context(), s.end(), Quiet)
	must(t, err)
	if v := verified(t, s.dir); !v.Sound || v.Jobs != 2 {
		t.Fatalf("%+v", v)
	}
}

func TestRepairTakesTheLock(t *testing.T) {
	t.Parallel()
	dir := holedDirectory(t, false)
	lock, err := eventlog.LockDir(dir)
	must(t, err)
	defer func() { must(t, lock.Release()) }()
	if _, err := Repair(t.Context(), dir, Quiet); !errors.Is(err, eventlog.ErrLocked) {
		t.Fatalf("got %v", err)
	}
}

func TestARepairedLogCanBeRepairedAgain(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3 * *repairSeeds) {
		dir, random := busyDirectory(t, seed, 0, false), rand.New(rand.NewPCG(seed, 2))
		harm(t, random, dir, "log/*", "zero")
		_, err := Repair(t.Context(), dir, Quiet)
		must(t, err)
		again := copyOf(t, dir)
		harm(t, random, again, "log/*", "flip")
		checkRepair(t, dir, again)
	}
}
