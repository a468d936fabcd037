package inspect

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
)

// base is the part of a trimmed log that its first sound snapshot covers. Those events
// are never folded, and the snapshot names them, so each keeps its number: a lost one
// leaves a stand-in in its place.
type base struct {
	next     uint64 // the next event to write
	standIns map[uint64]projection.Event
}

// begin finds the state that the fold starts from, and opens the replacement.
func (m *mender) begin(write bool) (err error) {
	first, packed := m.from.FirstSeq(), []uint64(nil)
	if first > 1 && m.lookAhead() != nil {
		m.state, m.ahead, m.coming = m.ahead, nil, m.coming[1:]
		m.exactTo, m.base = m.state.Seq, &base{next: first}
		m.place(1, 1, m.state.Seq)
		if packed, err = m.findBodies(first); err != nil {
			return err
		}
	} else {
		first = 1
	}
	if write {
		cursor := m.from.Log().Cursor()
		m.log, err = eventlog.NewReplacement(m.pace.ctx, m.from.Log().Dir(), first, packed, func(seq uint64) ([]byte, error) {
			if standIn, lost := m.base.standIns[seq]; lost {
				return m.encoder.Encode(standIn), nil
			}
			return cursor.Event(seq)
		})
	}
	if err == nil && first != m.from.FirstSeq() {
		err = m.beginFromPacks()
	}
	return err
}

// findBodies tries each event that the base state needs, and returns those that belong in packs.
func (m *mender) findBodies(first uint64) ([]uint64, error) {
	needed, cursor, lost := neededEvents(m.state), m.from.Cursor(), map[uint64]bool{}
	for _, seq := range needed {
		event, err := cursor.Event(seq)
		if err == nil && seq < first {
			err = m.audit.hear(event)
		}
		if errors.Is(err, eventlog.ErrDamaged) || errors.Is(err, eventlog.ErrGone) {
			lost[seq] = true
		} else if err != nil {
			return nil, err
		}
	}
	m.base.standIns = map[uint64]projection.Event{}
	standIn := func(seq uint64, at projection.Time, body projection.Body) bool {
		if _, has := m.base.standIns[seq]; lost[seq] && !has {
			m.base.standIns[seq], m.hollow[seq] = projection.Event{Seq: seq, Time: at, Body: body}, true
			if seq < first {
				m.report.LostEvents++
			}
		}
		return lost[seq]
	}
	for schedule := range m.state.Schedules() {
		standIn(schedule.Seq, m.state.Time, &projection.ScheduleAdded{Plan: schedule.Plan})
		standIn(schedule.Env, m.state.Time, &projection.EnvironmentStored{})
	}
	for job := range m.state.Jobs() {
		if standIn(job.Seq, job.Created, &projection.Submitted{ID: job.ID, Class: *job.Class}) {
			m.touched[job.ID] = "the record of its submission was lost to damage"
		}
		const why = "the record of how its last attempt ended was lost to damage"
		if standIn(job.Outcome, job.At, &projection.Repaired{Link: projection.Link{ID: job.ID, Prev: job.Seq}, Why: why}) {
			m.touched[job.ID] = why
		}
		standIn(job.Body, job.Created, &projection.Submitted{Class: *job.Class})
		standIn(job.Env, job.Created, &projection.EnvironmentStored{})
	}
	inPacks, _ := slices.BinarySearch(needed, first)
	return needed[:inPacks], nil
}

// copyCovered carries over an event that the base snapshot covers.
func (m *mender) copyCovered(event projection.Event) {
	m.fillCovered(event.Seq-1, event.Time)
	m.write(event)
	m.base.next++
	m.report.SavedEvents++
}

func (m *mender) fillCovered(through uint64, at projection.Time) {
	for ; m.base.next <= through; m.base.next++ {
		standIn, needed := m.base.standIns[m.base.next]
		if !needed {
			standIn = projection.Event{Time: at, Body: &projection.Repaired{Why: "this event was lost; a snapshot holds what came of it"}}
		}
		m.write(standIn)
	}
}

// beginFromPacks is for a trimmed log with no sound snapshot. All that is left of the
// time before its first segment is the packs, with gaps between their events.
func (m *mender) beginFromPacks() error {
	m.lostTo = m.from.FirstSeq() - 1
	err := m.from.Log().ScanPacks(m.visit)
	m.unmarked = append(m.unmarked, fmt.Sprintf("no sound snapshot held the state before event %d", m.from.FirstSeq()))
	m.spareIDs = 0 // most ids that the packs leave out were forgotten, not lost
	if errors.Is(err, eventlog.ErrDamaged) {
		return nil // the verdict names it
	}
	return err
}
