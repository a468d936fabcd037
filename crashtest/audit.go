package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-cmp/cmp"

	"github.com/stint/stint/crashtest/faultfs"
	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/crashtest/record"
	"github.com/stint/stint/crashtest/workload"
	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
)

func lost(format string, args ...any) error {
	return &oracle.Violation{Rule: oracle.Lost, Detail: fmt.Sprintf(format, args...)}
}

// audit recovers the data directory as it stands, or as a power cut leaves it. It has the
// oracle judge the runs since the last audit, and compares the recovered state with the oracle's.
func (c *chain) audit(cut bool) error {
	dir, err := c.afterCrash(cut)
	if err != nil {
		return err
	}
	archive, err := store.OpenArchive(dir)
	if errors.Is(err, eventlog.ErrNoLog) {
		return c.judge(0, nil)
	} else if err != nil {
		return lost("%v", err)
	}
	state, err := archive.Latest()
	if err != nil {
		return lost("%v", err)
	}
	if err := c.judge(state.Seq, archive.Log()); err != nil {
		return err
	}
	got, err := c.recovered(archive, state)
	if err != nil {
		return lost("%v", err)
	}
	want := holdings{c.oracle.Jobs(), c.oracle.Queues(), c.oracle.Schedules()}
	if diff := cmp.Diff(want, got, cmp.Comparer(slices.Equal[[]uint64]), cmp.Comparer(bytes.Equal)); diff != "" {
		return lost("the state after event %d differs (-expected +recovered):\n%s", state.Seq, diff)
	}
	return nil
}

// afterCrash returns a directory to read. Reading a log syncs it, so a faultfs disk is copied out first.
func (c *chain) afterCrash(cut bool) (string, error) {
	if c.disk == nil {
		return c.service.Dir, nil
	}
	if cut {
		c.killRunners()
		met := c.disk.Cut(faultfs.Losses[c.random.IntN(len(faultfs.Losses))], c.random)
		c.tally.add(func(t *tally) { t.cuts, t.lossyCuts = t.cuts+1, t.lossyCuts+min(met, 1) })
	}
	copied := filepath.Join(c.dir, "after-cut")
	if err := os.RemoveAll(copied); err != nil {
		return "", err
	}
	return filepath.Join(copied, filepath.Base(c.service.Dir)), c.disk.Export(copied)
}

// judge takes a log that ends at event last. Each run's answers must be borne out by those
// of its own commits that survived, so that a later resend cannot cover up a loss.
func (c *chain) judge(last uint64, log *eventlog.Reader) error {
	ends := make([]uint64, len(c.unjudged))
	for i, l := range slices.Backward(c.unjudged) {
		if ends[i] = last; len(l.commits) > 0 {
			last = min(last, l.commits[0].First-1)
		}
	}
	from := c.oracle.Seq() + 1
	var survivors [][]byte
	for i, l := range c.unjudged {
		began, history, outcome := c.oracle.Seq(), l.heard, nothingWritten
		for _, commit := range l.commits {
			if outcome = lastCommitAbsent; commit.Last() > ends[i] {
				break
			}
			outcome, survivors = lastCommitWhole, append(survivors, commit.Events...)
			for n, data := range commit.Events {
				event, err := new(projection.Decoder).Decode(commit.First+uint64(n), data)
				if err != nil {
					return err
				}
				history.Events = append(history.Events, record.Event(event))
			}
		}
		if whole := began + uint64(len(history.Events)); whole != ends[i] {
			return lost("recovery ends the log at event %d, and the whole commits end at event %d", ends[i], whole)
		}
		for n := range history.Calls {
			history.Calls[n].After = began
		}
		if err := c.oracle.Extend(history); err != nil {
			return err
		}
		c.tally.judged(l.row, outcome, history)
	}
	if c.unjudged = nil; log == nil {
		return nil
	}
	return log.Scan(max(from, log.FirstSeq()), func(seq uint64, event []byte) error {
		if !bytes.Equal(event, survivors[seq-from]) {
			return lost("event %d is not the one that was committed", seq)
		}
		return nil
	})
}

// holdings are what a service must have after recovery.
type holdings struct {
	Jobs      []oracle.Job
	Queues    map[string]oracle.QueueLimits
	Schedules map[[2]string]oracle.Schedule
}

func (c *chain) recovered(archive *store.Archive, state *projection.State) (holdings, error) {
	got := holdings{Jobs: []oracle.Job{}, Queues: map[string]oracle.QueueLimits{}, Schedules: map[[2]string]oracle.Schedule{}}
	bodies, outcomes := archive.Cursor(), archive.Cursor()
	for job := range state.Jobs() {
		held := oracle.Job{
			ID: job.ID, Terms: *record.Terms(job.Class), RetriedAs: job.RetriedAs,
			Standing: oracle.Standing{State: protocol.State(job.Phase.String()), Attempt: job.Attempt, CancelRequested: job.Flags.Has(projection.FlagCancel)},
		}
		held.Deadline, held.After, held.RetryOf = oracle.Instant(job.Deadline), state.Parents(job.ID), job.RetryOf
		held.LibraryKey = job.Flags.Has(projection.FlagLibraryKey)
		if err := errors.Join(readBodies(bodies, &job, &held), readOutcome(outcomes, archive.Outputs(), &job, &held)); err != nil {
			return got, fmt.Errorf("job %d: %w", job.ID, err)
		}
		got.Jobs = append(got.Jobs, held)
	}
	for _, queue := range state.Queues() {
		if limits := record.Limits(queue.QueueSettings); limits != (oracle.QueueLimits{}) {
			got.Queues[queue.Name] = limits
		}
	}
	for schedule := range state.Schedules() {
		got.Schedules[[2]string{schedule.Class.Owner, schedule.Name}] = record.Schedule(schedule)
	}
	return got, nil
}

// readBodies reads a job's key, payload and environment, from a segment or a pack.
func readBodies(cursor *store.Cursor, job *projection.Job, held *oracle.Job) error {
	for _, seq := range []uint64{job.Seq, job.Body, job.Env} {
		if seq == 0 {
			continue
		}
		event, err := cursor.Event(seq)
		if err != nil {
			return err
		}
		if terms := record.Event(event).Terms; terms != nil {
			if held.Payload = terms.Payload; seq == job.Seq {
				held.Key, held.Schedule = terms.Key, terms.Schedule
			}
		}
	}
	return nil
}

func readOutcome(cursor *store.Cursor, outputs *store.Outputs, job *projection.Job, held *oracle.Job) error {
	if job.Ending != projection.EndSucceeded {
		return nil
	}
	event, err := cursor.Event(job.Outcome)
	if err != nil {
		return err
	}
	if held.Result = record.Event(event).Result; !workload.Prints(job.Kind, held.Payload) {
		return nil
	}
	path, _ := outputs.Path(job.ID, job.Attempt, store.Stdout) // the stream is a known one
	if printed, err := os.ReadFile(path); string(printed) != workload.Output(job.ID, job.Attempt) {
		return errors.Join(fmt.Errorf("it succeeded, and its output is %q", printed), err)
	}
	return nil
}
