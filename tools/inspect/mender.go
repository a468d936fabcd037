package inspect

// A repair reads every event that passes its checksum, and writes a new log:
//
//   - Up to the first loss, events keep their numbers. After it they are renumbered.
//   - An event whose predecessor is lost is preceded by a `repaired` event, which puts
//     its job where the event shows that it must have been (mend_events.go).
//   - A sound snapshot after a loss says exactly how things stood, and ends all doubt
//     (mend_snapshots.go).
//   - At the end, whatever is still in doubt is made safe (mend_end.go).

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sort"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/store"
)

// A mender's "old" sequence numbers are the damaged log's, and its "new" ones the replacement's.
type mender struct {
	writer
	report  *Mending
	from    *store.Archive
	pace    pacer
	decoder projection.Decoder
	audit   *outputAudit

	base    *base               // nil once the fold has begun
	coming  []eventlog.Snapshot // those of the old log that are not yet reached
	ahead   *projection.State   // the first sound one of them, once a loss has called for it
	carried []run

	// The state is exact unless old events up to lostTo are lost, and exactTo is before that.
	lostTo, exactTo uint64
	unmarked        []string // losses that the new log has yet to mention
	// hole is the new event that follows the latest loss. A job not heard of since may have lost events.
	hole uint64
	// spareIDs bounds the ids that were given out in lost events since the last job that is known.
	spareIDs uint64

	doubted       map[uint64]bool   // jobs heard of since the hole, but not how they stand
	heard         map[string]uint64 // the latest new event of each schedule
	hollow        map[uint64]bool   // new events that stand in for a payload or an environment
	environments  map[uint64]uint64 // the hollow event for each lost one
	touched       map[uint64]string // by job
	lostSchedules map[string]bool
}

// A run is old events that were carried over one after another.
type run struct{ old, renumbered, count uint64 }

func newMender(ctx context.Context, from *store.Archive, report *Mending, progress Progress) *mender {
	return &mender{
		writer: writer{state: projection.New()}, report: report, from: from, audit: newOutputAudit(from.Outputs()),
		pace:    pacer{ctx, progress, "salvaging events", from.FirstSeq(), from.LastSeq()},
		doubted: map[uint64]bool{}, heard: map[string]uint64{}, hollow: map[uint64]bool{},
		environments: map[uint64]uint64{}, touched: map[uint64]string{}, lostSchedules: map[string]bool{},
	}
}

func (m *mender) run(write bool) (err error) {
	if m.coming, err = m.from.Snapshots(); err != nil {
		return err
	}
	if err := m.begin(write); err != nil {
		return err
	}
	log := m.from.Log()
	if err := log.Salvage(m.visit, m.lose); err != nil {
		return err
	}
	m.reach(math.MaxUint64)
	if damage, ok := errors.AsType[*eventlog.DamageError](log.SealDamage()); ok && !m.report.EndLost && m.state.Up {
		// Neither a seal nor a clean stop says that this is where the log ended.
		_ = m.lose(eventlog.Loss{DamageError: damage, First: log.LastSeq() + 1, Next: log.LastSeq() + 1, AtEnd: true})
	}
	return m.finish()
}

func (m *mender) visit(seq uint64, data []byte) error {
	if err := m.pace.at(seq); err != nil {
		return err
	}
	event, err := decodeEvent(&m.decoder, m.from, seq, data)
	if err == nil {
		err = m.take(event)
	}
	if damage, ok := errors.AsType[*eventlog.DamageError](err); ok {
		return m.lose(eventlog.Loss{DamageError: damage, First: seq, Next: seq + 1})
	}
	return cmp.Or(err, m.err)
}

func (m *mender) take(event projection.Event) error {
	if m.reach(event.Seq - 1); m.base != nil {
		m.copyCovered(event)
		return m.audit.hear(event)
	}
	m.now = event.Time
	m.markLosses()
	if m.lostTo == 0 {
		if illegal := m.try(event.Body); illegal != nil {
			return m.from.Log().Blame(event.Seq, illegal)
		}
	} else if !m.carry(event) {
		return nil
	}
	m.report.SavedEvents++
	m.place(event.Seq, m.state.Seq, 1)
	return m.audit.hear(event)
}

func (m *mender) lose(loss eventlog.Loss) error {
	m.reach(loss.First - 1)
	count := loss.Next - loss.First
	m.report.LostEvents += count
	m.report.EndLost = m.report.EndLost || loss.AtEnd
	if !loss.AtEnd && (count == 0 || loss.Next-1 <= m.exactTo) {
		return m.err // only framing was hurt, or the snapshot that history begins with covers it
	}
	what := fmt.Sprintf("events %d to %d were lost", loss.First, loss.Next-1)
	if m.lostTo = loss.Next - 1; loss.AtEnd {
		what, m.lostTo = fmt.Sprintf("any events from %d on were lost", loss.First), math.MaxUint64
	} else if count == 1 {
		what = fmt.Sprintf("event %d was lost", loss.First)
	}
	m.spareIDs += count
	m.unmarked = append(m.unmarked, fmt.Sprintf("%s: %s at offset %d: %s", what, filepath.Base(loss.File), loss.Offset, loss.Cause))
	return m.err
}

// markLosses writes the losses down, now that there is a time to give them.
func (m *mender) markLosses() {
	for _, loss := range m.unmarked {
		m.emit(&projection.Repaired{Why: loss})
		m.hole = m.state.Seq
	}
	m.unmarked = nil
}

func (m *mender) exact() bool { return m.lostTo <= m.exactTo }

func (m *mender) place(old, renumbered, count uint64) {
	if n := len(m.carried); n > 0 {
		if last := &m.carried[n-1]; last.old+last.count == old && last.renumbered+last.count == renumbered {
			last.count += count
			return
		}
	}
	m.carried = append(m.carried, run{old, renumbered, count})
}

// renumber returns an old event's new number, or 0 if it was not carried over.
func (m *mender) renumber(old uint64) uint64 {
	at := sort.Search(len(m.carried), func(i int) bool { return m.carried[i].old+m.carried[i].count > old })
	if at == len(m.carried) || m.carried[at].old > old {
		return 0
	}
	return m.carried[at].renumbered + old - m.carried[at].old
}

// amend adds a repaired event to a job's story.
func (m *mender) amend(id uint64, event projection.Repaired) {
	job, _ := m.state.Job(id)
	event.Link, m.touched[id] = job.Link(), event.Why
	m.emit(&event)
}
