package eventlog

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/eventlog/disk"
)

// Torn describes the unfinished write that recovery cut off. It was never acknowledged.
type Torn struct {
	File    string
	Offset  int64
	Bytes   int64
	SavedAs string
}

// Open locks dir, creates a log there if there never was one, and recovers it.
// It calls replay to read what the caller needs. Until that has returned nil,
// nothing in an existing log is changed.
func Open(dir string, options Options, replay func(*Reader) error) (_ *Log, err error) {
	if options.SegmentBytes < 0 || options.SegmentBytes > maxSegmentBytes {
		return nil, fmt.Errorf("the segment size is %d bytes, and must be at most %d", options.SegmentBytes, maxSegmentBytes)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := disk.MakeDir(dir); err != nil {
		return nil, err
	}
	lock, err := LockDir(dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, lock.Release())
		}
	}()
	if err := createIfBlank(dir); err != nil {
		return nil, err
	}
	r, err := newReader(dir)
	if err != nil {
		return nil, err
	}
	found, err := r.survey(view{})
	if err = cmp.Or(err, refuseOlderFormat(dir), found.damage, refuseWalLeftovers(dir)); err != nil {
		return nil, err
	}
	r.view, r.owned = found.view, true
	if err := replay(r); err != nil {
		return nil, err
	}
	l := newLog(r, lock, options)
	if err := l.recover(found); err != nil {
		return nil, errors.Join(err, l.closeFiles())
	}
	go l.sealInBackground()
	return l, nil
}

// isBlank reports that dir holds no seal and no trace of any commit. The seal is
// the last step of creating a log, so this covers a creation that was cut short.
func isBlank(dir string) (bool, error) {
	if _, err := os.Lstat(filepath.Join(dir, sealFile)); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	segments, segmentErr := listNumbered(filepath.Join(dir, segmentDir))
	snapshots, snapshotErr := listNumbered(filepath.Join(dir, snapshotDir))
	packs, packErr := listPacks(dir)
	if err := cmp.Or(segmentErr, snapshotErr, packErr); err != nil || len(snapshots)+len(packs) > 0 {
		return false, err
	}
	for _, index := range segments {
		if info, err := os.Stat(newSegment(dir, index).path); err != nil || index != 1 || info.Size() > 0 {
			return false, err
		}
	}
	return true, nil
}

func createIfBlank(dir string) error {
	if blank, err := isBlank(dir); err != nil || !blank {
		return err
	}
	if err := makePrivate(dir); err != nil {
		return err
	}
	var id logID
	_, _ = rand.Read(id[:]) // it never fails
	err := disk.WriteFile(filepath.Join(dir, idFile), encodeRecord(idMagic, id),
		func() { crashpoint.Hit("create.before-id") },
		func() { crashpoint.Hit("create.after-id") })
	if err != nil {
		return err
	}
	if err := disk.MakeDir(filepath.Join(dir, segmentDir)); err != nil {
		return err
	}
	if err := createSegment(newSegment(dir, 1)); err != nil {
		return err
	}
	crashpoint.Hit("create.before-seal")
	return seal{first: position{1, 1}, next: position{1, 1}}.write(dir, id)
}

func makePrivate(dir string) error {
	info, err := os.Stat(dir)
	switch {
	case err != nil || info.Mode().Perm() == disk.DirMode:
		return err
	case info.Mode()&fs.ModeSticky != 0:
		return fmt.Errorf("%s is shared between users, and a data directory is private: name a directory inside it", dir)
	}
	return os.Chmod(dir, disk.DirMode)
}

func createSegment(s *segment) error {
	f, err := disk.Open(s.path, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(s.path))
}

// refuseWalLeftovers guards against files at whose sight wal would delete segments.
// Only its truncations make them, and those are never called.
func refuseWalLeftovers(dir string) error {
	names, err := disk.Names(filepath.Join(dir, segmentDir))
	for _, name := range names {
		if strings.HasSuffix(name, ".START") || strings.HasSuffix(name, ".END") {
			return damaged(filepath.Join(dir, segmentDir, name), 0, "another program has truncated the log")
		}
	}
	return err
}

// recover makes what the survey found durable, and gets ready to commit.
func (l *Log) recover(found findings) (err error) {
	crashpoint.Hit("recover.before-mend")
	if err := makePrivate(l.dir); err != nil {
		return err
	}
	if l.segmentDir, err = disk.Open(filepath.Join(l.dir, segmentDir), os.O_RDONLY); err != nil {
		return err
	}
	if err := l.mendTail(found); err != nil {
		return err
	}
	crashpoint.Hit("recover.before-dir-sync")
	if err := l.segmentDir.Sync(); err != nil {
		return err
	}
	// The last process may have renamed a seal, snapshot or pack and died. Each must
	// be durable before anything is unlinked on the strength of it.
	for _, sub := range []string{snapshotDir, packDir} {
		if err := disk.MakeDir(filepath.Join(l.dir, sub)); err != nil {
			return err
		}
		if err := disk.Sync(filepath.Join(l.dir, sub)); err != nil {
			return err
		}
	}
	if err := errors.Join(removeDrafts(l.dir), l.removeLeftovers()); err != nil {
		return err
	}
	crashpoint.Hit("recover.before-open")
	if err := l.openTail(); err != nil {
		return err
	}
	if l.sealed = found.sealed; l.sealed != found.next {
		l.wakeSealer(l.unsealed)
	}
	return nil
}

// mendTail cuts a torn write off, and writes the last commit again: the last
// process may have died before its sync, or after one that failed and left the
// pages marked clean.
func (l *Log) mendTail(found findings) (err error) {
	f, err := disk.Open(found.segments[len(found.segments)-1].path, os.O_RDWR)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	end, err := io.ReadAll(io.NewSectionReader(f, min(found.lastCommit, found.tailBytes), noLimit))
	if err != nil {
		return err
	}
	last := end[:max(found.tailBytes-found.lastCommit, 0)]
	if rest := end[len(last):]; len(rest) > 0 {
		// Zeros are space that was made ready and never used.
		if err := l.saveTorn(f.Name(), found.tailBytes, bytes.TrimRight(rest, "\x00")); err != nil {
			return err
		}
		crashpoint.Hit("recover.before-cut")
		if err := f.Truncate(found.tailBytes); err != nil {
			return err
		}
	}
	crashpoint.Hit("recover.before-rewrite")
	if _, err := f.WriteAt(last, found.lastCommit); err != nil {
		return err
	}
	crashpoint.Hit("recover.before-sync")
	return f.Sync()
}

func (l *Log) saveTorn(path string, offset int64, torn []byte) error {
	if len(torn) == 0 {
		return nil
	}
	if err := disk.MakeDir(filepath.Join(l.dir, tornDir)); err != nil {
		return err
	}
	name := fmt.Sprintf("%s-%d-%08x", filepath.Base(path), offset, l.sum.of(torn))
	l.torn = &Torn{File: path, Offset: offset, Bytes: int64(len(torn)), SavedAs: filepath.Join(l.dir, tornDir, name)}
	return disk.WriteFile(l.torn.SavedAs, torn,
		func() { crashpoint.Hit("recover.before-save") },
		func() { crashpoint.Hit("recover.after-save") })
}
