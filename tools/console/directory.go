package console

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
)

const (
	// statesKept bounds the folded moments in memory.
	statesKept = 2
	// reopenAfter is how long a log that could not be read is left alone. It may be repaired meanwhile.
	reopenAfter = 30 * time.Second
)

// directory is a data directory that can be read.
type directory struct {
	path    string
	opened  time.Time
	archive *store.Archive
	history *history
	stop    context.CancelFunc
	// asks carries requests to record for the latest state.
	asks chan chan<- *projection.State

	folding chan struct{} // a lock on states, which a request that was given up need not wait for
	states  []folded      // the newest last
}

// folded is the answer to one "at".
type folded struct {
	at     string
	time   time.Time
	state  *projection.State
	damage error
	// lastSeq is where the log ended, if the answer may change when it grows.
	lastSeq uint64
}

func openDirectory(path string) (*directory, error) {
	archive, err := store.OpenArchive(path)
	if err != nil {
		return nil, err
	}
	return &directory{
		path: path, opened: time.Now(), archive: archive, history: newHistory(),
		asks: make(chan chan<- *projection.State), folding: make(chan struct{}, 1),
	}, nil
}

func (d *directory) spoiled() bool {
	return d.history.failure() != nil && time.Since(d.opened) > reopenAfter
}

// fill gives the moment its state. From a damaged log, that is what could be read.
func (d *directory) fill(m *moment, at string) error {
	select {
	case d.folding <- struct{}{}:
		defer func() { <-d.folding }()
	case <-m.ctx.Done():
		return m.ctx.Err()
	}
	place := slices.IndexFunc(d.states, func(f folded) bool {
		return f.at == at && (f.lastSeq == 0 || f.lastSeq == d.archive.LastSeq())
	})
	if place < 0 {
		d.states = slices.Delete(d.states, 0, max(0, len(d.states)+1-statesKept))
		found, err := d.fold(at)
		if err != nil {
			return err
		}
		place, d.states = len(d.states), append(d.states, found)
	}
	found := d.states[place]
	m.state, m.time, m.damage = found.state, found.time, cmp.Or(found.damage, m.damage)
	return nil
}

func (d *directory) fold(at string) (found folded, err error) {
	_ = d.archive.Refresh() // what cannot be read shows in the fold
	lastSeq := d.archive.LastSeq()
	var state *projection.State
	if at == "" {
		state, err = d.archive.Latest()
	} else if seq, notSeq := strconv.ParseUint(at, 10, 64); notSeq == nil {
		state, err = d.archive.StateAt(seq)
	} else if found.time, err = time.Parse(time.RFC3339, at); err == nil {
		state, err = d.archive.StateAtTime(found.time)
	} else {
		return found, protocol.Errorf(protocol.Invalid, "%.40q is neither an event's number nor a time such as 2030-01-31T03:00:00Z", at)
	}
	if errors.Is(err, eventlog.ErrDamaged) && state.Seq > 0 {
		found.damage, found.time, err = err, time.Time{}, nil
	}
	if found.at, found.state = at, state.Freeze(); found.time.IsZero() {
		found.time = state.Wall(state.Time)
	}
	if state.Seq >= lastSeq || found.damage != nil {
		found.lastSeq = lastSeq
	}
	return found, err
}
