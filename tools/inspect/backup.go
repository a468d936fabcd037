package inspect

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/eventlog/disk"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
)

// Backup copies a data directory, live or not, to dest, which must be new or empty,
// and verifies the copy. If it fails, it leaves nothing behind.
func Backup(ctx context.Context, archive *store.Archive, dest string, progress Progress) (_ *Verdict, err error) {
	undo, err := claimDestination(archive.Log().Dir(), dest)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, undo())
		}
	}()
	if err := copyAll(ctx, archive, dest, progress); err != nil {
		return nil, err
	}
	verdict, err := verifyDir(ctx, dest, progress)
	if err == nil && !verdict.Sound && forgetLikewise(archive, dest, verdict) == nil {
		verdict, err = verifyDir(ctx, dest, progress)
	}
	if err != nil {
		return nil, err
	}
	if !verdict.Sound {
		flaw := verdict.Damage[0] // the copy is about to go, and the original has the same bytes
		flaw.File = archive.Log().Dir() + strings.TrimPrefix(flaw.File, dest)
		return nil, flaw.Err()
	}
	return verdict, pruneOutput(dest, verdict.state)
}

// claimDestination makes dest a private, empty directory, and returns how to put it back as it was.
func claimDestination(source, dest string) (undo func() error, err error) {
	info, statErr := os.Stat(dest)
	if statErr == nil && !info.IsDir() {
		return nil, protocol.Errorf(protocol.Invalid, "%s is a file; a backup needs a new or empty directory", dest)
	}
	names, err := disk.Names(dest)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(names, func(name string) bool { return name != "lost+found" }) {
		return nil, protocol.Errorf(protocol.Invalid, "%s is not empty; a backup needs a new or empty directory", dest)
	}
	home, err := os.Stat(source)
	for above := dest; err == nil && above != filepath.Dir(above); above = filepath.Dir(above) {
		if info, missing := os.Stat(above); missing == nil && os.SameFile(info, home) {
			return nil, protocol.Errorf(protocol.Invalid, "%s is inside the data directory, and would be lost with it", dest)
		}
	}
	if err = errors.Join(err, disk.MakeDir(dest)); err != nil {
		return nil, err
	}
	return func() error {
		if statErr != nil {
			return os.RemoveAll(dest)
		}
		made, err := disk.Names(dest)
		for _, name := range made {
			if !slices.Contains(names, name) {
				err = errors.Join(err, os.RemoveAll(filepath.Join(dest, name)))
			}
		}
		return err
	}, os.Chmod(dest, disk.DirMode)
}

// copyAll copies output twice: the bulk first, and the rest once the log is pinned.
// So it has all that the pinned log reports, and retention has little time to take any.
func copyAll(ctx context.Context, archive *store.Archive, dest string, progress Progress) error {
	copyOutput := func() error {
		var done uint64
		for file, err := range archive.Outputs().Files() {
			if err = errors.Join(err, ctx.Err()); err == nil {
				err = archive.Outputs().CopyTo(dest, file)
			}
			if err != nil {
				return err
			}
			done++
			progress("copying output files", done, 0)
		}
		return nil
	}
	if err := copyOutput(); err != nil {
		return err
	}
	pin, err := archive.Log().Pin()
	if err != nil {
		return err
	}
	defer pin.Close()
	if err := copyOutput(); err != nil {
		return err
	}
	return pin.CopyTo(ctx, dest, func(done, all uint64) { progress("copying the log", done, all) })
}

func verifyDir(ctx context.Context, dir string, progress Progress) (*Verdict, error) {
	archive, err := store.OpenArchive(dir)
	if err != nil {
		return nil, err
	}
	return Verify(ctx, archive, progress)
}

// forgetLikewise forgets, in the copy, the jobs whose output the live service forgot
// before it could be copied. It fails if that does not explain all the damage.
func forgetLikewise(source *store.Archive, dest string, verdict *Verdict) (err error) {
	if err := source.Refresh(); err != nil {
		return err
	}
	latest, err := source.Latest()
	if err != nil {
		return err
	}
	for _, flaw := range verdict.Damage {
		if _, kept := latest.Job(flaw.Job); kept || flaw.Job == 0 {
			return flaw.Err()
		}
	}
	log, err := eventlog.Open(dest, eventlog.Options{}, func(*eventlog.Reader) error { return nil })
	if err != nil {
		return err
	}
	w := &writer{state: verdict.state, log: log, now: verdict.state.Time}
	for _, flaw := range verdict.Damage {
		switch job, kept := w.state.Job(flaw.Job); {
		case kept && job.Phase.Final():
			w.emit(&projection.Forgotten{Link: job.Link()})
		case kept:
			w.emit(&projection.Repaired{Link: job.Link(), Why: "retention deleted an earlier attempt's output while this copy was made", OutputLost: true})
		}
	}
	return w.close()
}

// pruneOutput removes what was printed after the copy's moment, which a later attempt would take for its own.
func pruneOutput(dest string, state *projection.State) error {
	archive, err := store.OpenArchive(dest)
	if err != nil {
		return err
	}
	for file, err := range archive.Outputs().Files() {
		if job, _ := state.Job(file.ID); err == nil && file.Attempt > job.Attempt {
			err = os.Remove(file.Path)
		}
		if err != nil {
			return err
		}
	}
	return disk.SyncAll(dest)
}
