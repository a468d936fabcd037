package inspect

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
)

// A Mending is what a repair did, or would do.
type Mending struct {
	// Sound means that there was nothing to repair.
	Sound   bool   `json:"ok"`
	Applied bool   `json:"applied"`
	Damage  []Flaw `json:"damage"`
	// SavedEvents were carried over, and LostEvents are known to be gone.
	SavedEvents uint64 `json:"saved_events"`
	LostEvents  uint64 `json:"lost_events"`
	// EndLost means that nothing says how many more events there were.
	EndLost bool      `json:"end_lost"`
	Jobs    []Touched `json:"jobs"`
	// NextID is the id of the next new job.
	NextID uint64 `json:"next_id,omitempty"`
	// Notes are what else to check: withdrawn ids, schedules and settings.
	Notes []string `json:"notes"`
	// Originals is the directory that holds the log as it was.
	Originals string `json:"originals,omitempty"`
}

// Touched is a job that lost something, with its state after the repair.
type Touched struct {
	ID    uint64         `json:"id"`
	State protocol.State `json:"state"`
	Why   string         `json:"reason"`
}

// PlanRepair says what is damaged, and what Repair would do about it. It writes nothing.
func PlanRepair(ctx context.Context, dir string, progress Progress) (*Mending, error) {
	if eventlog.HasReplacement(dir) {
		return nil, &eventlog.DamageError{File: dir, Cause: "a repair was interrupted, and `stint repair --apply` finishes it"}
	}
	return mend(ctx, dir, false, progress)
}

// Repair replaces a damaged log with one that holds all that can be saved, and keeps
// the original. No service may be running. If it is interrupted, it can be run again.
func Repair(ctx context.Context, dir string, progress Progress) (_ *Mending, err error) {
	if _, err := store.OpenArchive(dir); errors.Is(err, eventlog.ErrNoLog) {
		return nil, err
	}
	if uid := ownerOf(dir); uid != os.Geteuid() {
		return nil, fmt.Errorf("%s belongs to %s, whose service could not read files of yours: run the repair as that user", dir, human.User(protocol.UserIdentity(uid)))
	}
	lock, err := lockStopped(dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, eventlog.DiscardReplacement(dir), lock.Release()) }()

	mending := &Mending{Damage: []Flaw{}, Jobs: []Touched{}}
	if eventlog.HasReplacement(dir) {
		mending.Notes = []string{"This finished a repair that was interrupted. `stint events --type repaired` shows what it did."}
	} else if mending, err = mend(ctx, dir, true, progress); err != nil || mending.Sound {
		return mending, err
	} else if err := eventlog.AcceptReplacement(dir); err != nil {
		return nil, err
	}
	var steps uint64
	mending.Originals, err = eventlog.FinishReplacement(dir, func() {
		steps++
		progress("putting the new log in place", steps, 0)
	})
	mending.Applied = err == nil
	return mending, err
}

func ownerOf(dir string) (uid int) {
	info, err := os.Stat(dir)
	if err != nil {
		return os.Geteuid() // whatever opens it next says what is wrong
	}
	return int(info.Sys().(*syscall.Stat_t).Uid)
}

// mend salvages the log. If write is set, it leaves a verified replacement beside it.
func mend(ctx context.Context, dir string, write bool, progress Progress) (*Mending, error) {
	archive, err := store.OpenArchive(dir)
	if err != nil {
		return nil, err
	}
	verdict, err := Verify(ctx, archive, progress)
	if err != nil {
		return nil, err
	}
	mending := &Mending{Sound: verdict.Sound, Damage: verdict.Damage, Jobs: []Touched{}, Notes: []string{}}
	if verdict.Sound {
		return mending, nil
	}
	m := newMender(ctx, archive, mending, progress)
	if err := errors.Join(m.run(write), m.close()); err != nil || !write {
		return mending, err
	}
	replacement, err := store.OpenArchive(m.log.Dir())
	if err != nil {
		return nil, err
	}
	if verdict, err = Verify(ctx, replacement.WithOutputs(archive.Outputs()), progress); err != nil {
		return nil, err
	} else if !verdict.Sound {
		return nil, fmt.Errorf("the repaired log does not pass verify, so nothing was changed: %s", verdict.Damage[0].Cause)
	}
	return mending, nil
}
