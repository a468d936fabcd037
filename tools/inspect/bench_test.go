package inspect

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/store"
)

var (
	benchEvents = flag.Uint64("bench.events", 1_000_000, "events in the benchmark's log")
	benchJobs   = flag.Uint64("bench.jobs", 10_000_000, "finished jobs that it retains")
	benchDir    = flag.String("bench.dir", "", "keep its log here, and use it again")
)

// writeLongLog uses the real store, with its default snapshots. Job 1 waits from the first
// event to the last, through a crash every 100,000 jobs. Each other job starts and succeeds.
func writeLongLog(b *testing.B, dir string) {
	log, state, err := store.Open(dir, store.Options{})
	must(b, err)
	var durable atomic.Pointer[projection.State]
	durable.Store(state.Freeze())
	ctx, stop := context.WithCancel(b.Context())
	var maintenance sync.WaitGroup
	maintenance.Go(func() { log.Maintain(ctx, func() (*projection.State, error) { return durable.Load(), nil }) })

	var batch eventlog.Batch
	var encoder projection.Encoder
	began := projection.Time(time.Now().UnixNano())
	emit := func(body projection.Body) {
		event := projection.Event{Seq: state.Seq + 1, Time: began + projection.Time(state.Seq), Body: body}
		must(b, state.Apply(event))
		if batch.Append(encoder.Encode(event)); batch.Len() == 5000 || state.Seq >= *benchEvents {
			must(b, log.Commit(&batch))
			batch.Reset()
			durable.Store(state.Freeze())
		}
	}
	link := func(id uint64) projection.Link { job, _ := state.Job(id); return job.Link() }
	class, payload := projection.Class{Owner: owner, Queue: "q", Kind: "mail", Attempts: 1}, make([]byte, 64)
	for id := uint64(1); state.Seq < *benchEvents; id++ {
		if id%100_000 == 1 {
			emit(&projection.ServiceStarted{Build: "b1", Crashed: id > 1})
		}
		key := fmt.Sprint("key-", id)
		if emit(&projection.Submitted{ID: id, Class: class, Key: key, KeyHash: projection.HashKey(owner, key), Payload: payload}); id == 1 {
			continue
		}
		emit(&projection.Started{Link: link(id), Attempt: 1, Instance: 1, Worker: "alpha"})
		emit(&projection.Ended{Link: link(id), Attempt: 1, Ending: projection.EndSucceeded, Phase: projection.Succeeded, Reporter: 1})
		if id > *benchJobs+1 {
			emit(&projection.Forgotten{Link: link(id - *benchJobs)})
		}
	}
	stop()
	maintenance.Wait()
	must(b, log.Close())
}

// BenchmarkLongLog opens the directory afresh for each answer, as a command does.
func BenchmarkLongLog(b *testing.B) {
	dir := *benchDir
	if dir == "" {
		dir = filepath.Join(b.TempDir(), "data")
	}
	if _, err := os.Stat(dir); err != nil {
		writeLongLog(b, dir)
	}
	run := func(name string, answer func(*store.Archive) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, answer(open(b, dir)))
			}
		})
	}
	run("full-fold", func(archive *store.Archive) error { return archive.Fold(projection.New(), nil) })
	run("explain", func(archive *store.Archive) error {
		state, err := archive.Latest()
		if err == nil {
			_, err = Explain(state, archive, 1, Present{})
		}
		return err
	})
	if state, _ := latest(b, dir); state.LastID > *benchJobs+1 {
		run("explain-forgotten", func(archive *store.Archive) error {
			_, err := ExplainForgotten(archive, (state.LastID-*benchJobs)/2+1)
			return err
		})
	}
	// The moment before a snapshot is the farthest from one.
	snapshots, err := open(b, dir).Snapshots()
	must(b, err)
	var worst, gap, previous uint64
	for _, snapshot := range snapshots {
		if snapshot.Seq-previous >= gap {
			worst, gap = snapshot.Seq-1, snapshot.Seq-previous
		}
		previous = snapshot.Seq
	}
	for _, moment := range []struct {
		name string
		seq  uint64
	}{{"replay-middle", *benchEvents / 2}, {"replay-worst", worst}} {
		run(moment.name, func(archive *store.Archive) error {
			state, err := Moment{Seq: moment.seq}.State(archive)
			if err == nil && state.Hash() != "" {
				_, err = query.New(state, archive, reader).List(&protocol.List{Newest: true, Limit: 40})
			}
			return err
		})
	}
	run("verify", func(archive *store.Archive) error {
		verdict, err := Verify(b.Context(), archive, Quiet)
		must(b, err)
		return verdict.Err()
	})
}
