package opstest

import (
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stint/stint/eventlog"
	p "github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
)

var (
	writeFixture     = flag.Bool("write-fixture", false, "write the fixture of this build's format")
	overwriteFixture = flag.Bool("overwrite-fixture", false, "replace it if it exists, which is right only while that format is unreleased")
)

const (
	fixtureStdout, fixtureStderr = "hello\n\x00\xff", "a warning\n"
	fixtureReason                = "it cannot be done"
	// fixtureOwner is no local user, so that no machine has a name for it, or runs its commands.
	fixtureOwner, fixtureWorker = "fixture", 7
)

// TestWriteTheFixture makes up every event, so that nothing of the machine gets in.
func TestWriteTheFixture(t *testing.T) {
	if !*writeFixture {
		t.Skip("this writes the fixture of a new format, with -write-fixture")
	}
	if _, err := os.Stat(currentFixture); err == nil && !*overwriteFixture {
		t.Fatalf("%s exists, and later builds must go on opening it; only -overwrite-fixture replaces it", currentFixture)
	}
	dir := t.TempDir()
	a := &author{t: t, state: p.New(), now: time.Date(2020, 2, 29, 12, 0, 0, 0, time.UTC)}
	var err error
	a.log, err = eventlog.Open(dir, eventlog.Options{SegmentBytes: 512}, func(*eventlog.Reader) error { return nil })
	check(t, err)
	a.packedPart()
	first := a.snapshot()
	check(t, a.log.Trim(t.Context(), first, a.state.NeededEvents()))
	a.jobs()
	a.snapshot()
	a.service()
	check(t, a.log.Close())

	storage, _, err := store.Open(dir, store.Options{})
	check(t, err)
	check(t, storage.Outputs().Append(1, 1, uint8(protocol.Stdout), 0, []byte(fixtureStdout)))
	check(t, storage.Outputs().Append(1, 1, uint8(protocol.Stderr), 0, []byte(fixtureStderr)))
	check(t, storage.Close())

	check(t, os.RemoveAll(currentFixture))
	check(t, os.CopyFS(filepath.Join(currentFixture, "data"), os.DirFS(dir)))
	s := openFixture(t, currentFixture)
	check(t, os.WriteFile(filepath.Join(currentFixture, "hash"), []byte(a.state.Hash()+"\n"), 0o644))
	check(t, os.WriteFile(filepath.Join(currentFixture, "jobs.jsonl"), []byte(s.OK("list", "--json")+"\n"), 0o644))
}

// author commits events one second apart. Apply holds each to the rules.
type author struct {
	t     *testing.T
	state *p.State
	log   *eventlog.Log
	now   time.Time
}

func (a *author) in(d time.Duration) p.Time { return p.Time(a.now.Add(d).UnixNano()) }

func (a *author) emit(body p.Body) {
	a.t.Helper()
	a.now = a.now.Add(time.Second)
	event := p.Event{Seq: a.state.Seq + 1, Time: a.in(0), Body: body}
	check(a.t, a.state.Apply(event))
	var batch eventlog.Batch
	batch.Append(new(p.Encoder).Encode(event))
	check(a.t, a.log.Commit(&batch))
}

func (a *author) snapshot() uint64 {
	_, err := a.log.WriteSnapshot(a.t.Context(), a.state.Seq, a.now, a.state.WriteSnapshot)
	check(a.t, err)
	return a.state.Seq
}

func (a *author) link(id uint64) p.Link {
	job, _ := a.state.Job(id)
	return job.Link()
}

func class(kind string) p.Class {
	return p.Class{Owner: fixtureOwner, Queue: "default", Kind: kind, Attempts: 1}
}

func (a *author) submit(job p.Submitted) uint64 {
	a.t.Helper()
	job.ID = a.state.LastID + 1
	job.Key, job.Print = fmt.Sprint("key-", job.ID), job.ID
	if job.KeyHash = p.HashKey(fixtureOwner, job.Key); job.Class.Kind == "" {
		job.Class = class("mine")
	}
	a.emit(&job)
	return job.ID
}

func (a *author) start(id uint64) uint64 {
	a.t.Helper()
	job, _ := a.state.Job(id)
	a.emit(&p.Started{Link: job.Link(), Attempt: job.Attempt + 1, Instance: fixtureWorker, Worker: "worker", OnSlot: job.Kind == protocol.KindCommand})
	return id
}

func (a *author) end(id uint64, ending p.Ending, phase p.Phase, event p.Ended) {
	a.t.Helper()
	job, _ := a.state.Job(id)
	event.Link, event.Attempt, event.Ending, event.Phase = job.Link(), job.Attempt, ending, phase
	if ending < p.EndLost {
		event.Reporter, event.Ran = fixtureWorker, time.Second
	}
	a.emit(&event)
}

// packedPart is the history that retention drops, but for the bodies.
func (a *author) packedPart() {
	sum := func(output string) p.OutputSum {
		return p.OutputSum{Size: int64(len(output)), CRC: crc32.Checksum([]byte(output), crc32.MakeTable(crc32.Castagnoli))}
	}
	a.emit(&p.ServiceStarted{Build: "fixture", Pid: 100})
	a.emit(&p.EnvironmentStored{Vars: []string{"GREETING=hello"}, Umask: 0o022})
	command := protocol.Command{Argv: []string{"greet", "wörld"}, Dir: "/", Env: []string{"LOUD=1"}, Stdin: []byte("input")}
	a.start(a.submit(p.Submitted{Class: class(protocol.KindCommand), Payload: command.Payload(), Label: "first", Env: a.state.Seq, EnvSize: 14}))
	a.end(1, p.EndSucceeded, p.Succeeded, p.Ended{ExitCode: new(0), Stdout: sum(fixtureStdout), Stderr: sum(fixtureStderr)})
	a.start(a.submit(p.Submitted{Class: class("double"), Payload: []byte("21")}))
	a.end(2, p.EndSucceeded, p.Succeeded, p.Ended{Result: []byte("42")})
	a.submit(p.Submitted{Payload: make([]byte, 512)}) // it fills the segment
}

// jobs leaves a job in every state.
func (a *author) jobs() {
	a.emit(&p.CancelRequested{Link: a.link(3), By: fixtureOwner, Phase: p.Canceled})
	a.emit(&p.Forgotten{Link: a.link(3)})

	failed := a.start(a.submit(p.Submitted{Payload: []byte("bad"), Class: p.Class{
		Owner: fixtureOwner, Queue: "slow", Kind: "mine", Attempts: 3, Priority: -2, Idempotent: true,
		RetryDelay: time.Second, RetryMax: time.Minute, Timeout: time.Hour, Group: "group", GroupLimit: 2, MaxMemory: 1 << 30,
	}}))
	child := a.submit(p.Submitted{After: []uint64{2, failed}})
	a.end(failed, p.EndTemporary, p.Accepted, p.Ended{Reason: "busy", Ready: a.in(2 * time.Second)})
	a.end(a.start(failed), p.EndPermanent, p.Failed, p.Ended{Reason: fixtureReason})
	a.emit(&p.Orphaned{Link: a.link(child), Parent: failed, ParentPhase: p.Failed})
	original, _ := a.state.Job(failed)
	a.submit(p.Submitted{Class: *original.Class, Origin: p.Origin{Body: original.Seq, Size: original.Size, LabelHash: original.LabelHash, RetryOf: failed}})

	late := a.submit(p.Submitted{Ready: a.in(time.Hour), Deadline: a.in(2 * time.Second)})
	a.emit(&p.DeadlinePassed{Link: a.link(late)})

	lost := a.start(a.submit(p.Submitted{LibraryKey: true}))
	a.end(lost, p.EndLost, p.Unknown, p.Ended{Reason: "its lease ended"})
	a.emit(&p.Resumed{Link: a.link(lost), Attempt: 1})
	a.end(lost, p.EndLost, p.Unknown, p.Ended{Reason: "its lease ended"})
	a.end(lost, p.EndResolvedNotApplied, p.Accepted, p.Ended{Reason: "nothing was sent", By: fixtureOwner, Ready: a.in(time.Second)})
	a.start(lost)
	a.emit(&p.ReportRefused{Link: a.link(lost), Attempt: 1, Ending: p.EndSucceeded, Instance: fixtureWorker, Worker: "worker"})
	a.end(lost, p.EndLost, p.Unknown, p.Ended{Reason: "its lease ended"})

	running := a.start(a.submit(p.Submitted{}))
	a.emit(&p.CancelRequested{Link: a.link(running), By: fixtureOwner, Phase: p.Running})
}

// service has the events that are about no one job, and a repair.
func (a *author) service() {
	a.emit(&p.ServiceStarted{Build: "fixture", Pid: 101, Paused: true, Crashed: true})
	a.emit(&p.EnvironmentStored{Vars: []string{"GREETING=again"}, Umask: 0o077})
	a.emit(&p.QueueSet{Queue: "slow", Release: true, By: fixtureOwner, Settings: p.QueueSettings{
		Paused: true, Capacity: 10, CapacityBytes: 1 << 20, Concurrency: 2, Rate: 5, RatePer: time.Minute, Attempts: 4,
		RetryDelay: time.Second, RetryMax: time.Minute, Timeout: time.Hour, NoRunner: true, Grants: []string{"helper"},
	}})
	a.emit(&p.WorkersChanged{Interest: p.Interest{Kind: "mine", Queue: "slow", Taker: p.Taker{Identity: fixtureOwner}}, Present: true})

	tick := a.in(2 * time.Second)
	a.emit(&p.ScheduleAdded{Plan: p.Plan{Name: "hourly", Every: time.Hour, Missed: p.MissedSkip, Class: class("mine"), Print: 1}, Next: tick, Payload: []byte("tick"), Label: "hourly"})
	job := a.submit(p.Submitted{Origin: p.Origin{Body: a.state.Seq, Size: 4, LabelHash: p.HashLabel("hourly"), Schedule: "hourly"}})
	a.emit(&p.ScheduleTicked{Owner: fixtureOwner, Schedule: "hourly", Tick: tick, Next: tick.Add(time.Hour), Job: job})
	a.emit(&p.ScheduleChanged{Owner: fixtureOwner, Schedule: "hourly", Paused: true, Next: tick.Add(time.Hour), By: fixtureOwner})
	a.emit(&p.ClockStepped{Skew: time.Minute, Step: time.Minute})

	doubtful := a.submit(p.Submitted{})
	a.emit(&p.ServiceStopped{})
	a.emit(&p.Repaired{Link: a.link(doubtful), Why: "its later events may be lost", Standing: &p.Standing{
		Phase: p.Unknown, At: a.in(0), Attempt: 1, Tries: 1, Ending: p.EndLost,
	}})
	a.emit(&p.Repaired{Why: "these ids may have been given out", LastID: a.state.LastID + 100})
}
