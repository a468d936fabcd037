package inspect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/projection/codec"
	"github.com/stint/stint/service/store"
)

// A Flaw is one piece of damage.
type Flaw struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Cause  string `json:"cause"`
	// Job is set for damage to one job's output.
	Job uint64 `json:"job,omitempty"`
}

// Err returns the flaw as an error that matches eventlog.ErrDamaged.
func (f Flaw) Err() error {
	return &eventlog.DamageError{File: f.File, Offset: f.Offset, Cause: f.Cause}
}

// A Verdict is what Verify checked, and what it found.
type Verdict struct {
	Sound    bool   `json:"ok"`
	FirstSeq uint64 `json:"first_seq"`
	LastSeq  uint64 `json:"last_seq"`
	// The counts are of what was read and found sound.
	Events       int `json:"events"`
	PackedEvents int `json:"packed_events"`
	Snapshots    int `json:"snapshots"`
	OutputFiles  int `json:"output_files"`
	// Jobs and Hash describe the last state, if the fold reached it.
	Jobs   int    `json:"jobs"`
	Hash   string `json:"hash,omitempty"`
	Damage []Flaw `json:"damage"`

	state *projection.State
}

// Err returns the first flaw, or nil.
func (v *Verdict) Err() error {
	if v.Sound {
		return nil
	}
	return v.Damage[0].Err()
}

// Verify checks every checksum, the sequence, each transition, the bodies and output
// that jobs need, and each snapshot against the fold. Damage is in the verdict, not the error.
func Verify(ctx context.Context, archive *store.Archive, progress Progress) (*Verdict, error) {
	for {
		c := checker{archive: archive, audit: newOutputAudit(archive.Outputs())}
		c.Verdict = Verdict{FirstSeq: archive.FirstSeq(), LastSeq: archive.LastSeq(), Damage: []Flaw{}}
		c.pace = pacer{ctx, progress, "checking events", c.FirstSeq, c.LastSeq}
		if err := c.checkLog(); err != nil {
			return nil, err
		}
		if len(c.Damage) > 0 {
			if _ = archive.Refresh(); archive.FirstSeq() != c.FirstSeq {
				continue // a live service's retention took files from under us
			}
		}
		c.checkOutput()
		if c.Sound = len(c.Damage) == 0; c.state != nil {
			c.Jobs, c.Hash = c.state.Len(), c.state.Hash()
		}
		return &c.Verdict, nil
	}
}

// A checker's state is nil from any damage to the next sound snapshot.
type checker struct {
	Verdict
	archive   *store.Archive
	pace      pacer
	audit     *outputAudit
	decoder   projection.Decoder
	snapshots []eventlog.Snapshot // not yet reached
	folded    bool                // whether there has been a state at all
}

// note records damage, and passes any other error on.
func (c *checker) note(err error) error {
	damage, ok := errors.AsType[*eventlog.DamageError](err)
	if !ok {
		return err
	}
	if !slices.ContainsFunc(c.Damage, func(f Flaw) bool { return f.File == damage.File && f.Offset == damage.Offset }) {
		c.Damage = append(c.Damage, Flaw{File: damage.File, Offset: damage.Offset, Cause: damage.Cause})
	}
	return nil
}

func (c *checker) checkLog() (err error) {
	log := c.archive.Log()
	if c.snapshots, err = c.archive.Snapshots(); err != nil {
		return err
	}
	if c.FirstSeq == 1 {
		c.state, c.folded = projection.New(), true
	}
	err = cmp.Or(c.note(log.Damage()), c.note(log.ScanPacks(func(seq uint64, data []byte) error {
		_, err := c.decode(seq, data)
		c.PackedEvents++
		return err
	})))
	if err == nil {
		err = log.Salvage(c.checkEvent, func(loss eventlog.Loss) error {
			err := cmp.Or(c.reach(loss.First-1), c.note(loss.DamageError))
			if loss.First != loss.Next || loss.AtEnd {
				c.state = nil
			}
			return err
		})
	}
	if err = cmp.Or(err, c.reach(^uint64(0))); err == nil && !c.folded {
		err = c.note(&eventlog.DamageError{
			File: log.SnapshotDir(), Cause: fmt.Sprintf("the log begins at event %d, and no sound snapshot holds what came before", c.FirstSeq),
		})
	}
	return err
}

// decode returns an event without a body if it is damaged.
func (c *checker) decode(seq uint64, data []byte) (projection.Event, error) {
	event, err := decodeEvent(&c.decoder, c.archive, seq, data)
	if err != nil {
		return event, c.note(err)
	}
	return event, c.audit.hear(event)
}

func decodeEvent(decoder *projection.Decoder, archive *store.Archive, seq uint64, data []byte) (projection.Event, error) {
	event, err := decoder.Decode(seq, data)
	switch {
	case errors.Is(err, codec.ErrUnknownField):
		return event, fmt.Errorf("%w: %w; use a newer stint", eventlog.ErrNewerFormat, err)
	case err != nil:
		return event, archive.Log().Blame(seq, err)
	}
	return event, nil
}

func (c *checker) checkEvent(seq uint64, data []byte) error {
	if err := cmp.Or(c.pace.at(seq), c.reach(seq-1)); err != nil {
		return err
	}
	event, err := c.decode(seq, data)
	if event.Body == nil {
		c.state = nil
		return err
	}
	if c.state != nil {
		if illegal := c.state.Apply(event); illegal != nil {
			c.state = nil
			return c.note(c.archive.Log().Blame(seq, illegal))
		}
	}
	c.Events++
	c.LastSeq = max(c.LastSeq, seq)
	return err
}

// reach checks the snapshots up to an event.
func (c *checker) reach(seq uint64) error {
	for ; len(c.snapshots) > 0 && c.snapshots[0].Seq <= seq; c.snapshots = c.snapshots[1:] {
		err := c.checkSnapshot(c.snapshots[0])
		if err == nil {
			c.Snapshots++
		} else if err = c.note(err); err != nil && !errors.Is(err, fs.ErrNotExist) { // a live service thins its snapshots
			return err
		}
	}
	return nil
}

func (c *checker) checkSnapshot(snapshot eventlog.Snapshot) (err error) {
	if c.state == nil || c.state.Seq != snapshot.Seq {
		if c.state, err = c.archive.LoadSnapshot(snapshot); err != nil {
			return err
		}
		c.folded = true
		return c.checkBodies()
	}
	hash := sha256.New()
	err = c.archive.Log().ReadSnapshot(snapshot.Seq, func(r io.Reader) error {
		_, err := io.Copy(hash, r)
		return err
	})
	if err == nil && hex.EncodeToString(hash.Sum(nil)) != c.state.Hash() {
		err = &eventlog.DamageError{File: snapshot.File, Cause: fmt.Sprintf("the snapshot is not the state that the events up to %d add up to", snapshot.Seq)}
	}
	return err
}

// checkBodies looks for what the state needs from before the log's beginning. The scan covers the rest.
func (c *checker) checkBodies() error {
	cursor := c.archive.Log().Cursor()
	for _, seq := range neededEvents(c.state) {
		if seq >= c.FirstSeq {
			break
		}
		_, err := cursor.Event(seq)
		if errors.Is(err, eventlog.ErrGone) {
			err = &eventlog.DamageError{File: c.archive.Log().Dir(), Cause: fmt.Sprintf("no pack has event %d, which a retained job needs", seq)}
		}
		if err = c.note(err); err != nil {
			return err
		}
	}
	return nil
}

func neededEvents(state *projection.State) []uint64 {
	return slices.Compact(slices.Sorted(state.NeededEvents()))
}

func (c *checker) checkOutput() {
	c.OutputFiles = c.audit.sound
	flaws := c.audit.flaws(c.state)
	if len(flaws) > 0 && c.archive.Refresh() == nil { // a live service may have forgotten those jobs since
		if latest, err := c.archive.Latest(); err == nil {
			flaws = c.audit.flaws(latest)
		}
	}
	c.Damage = append(c.Damage, flaws...)
}
