package eventlog

// A repair never edits a log. It writes a new one in repair.tmp, renames that to
// repair.ready, and then swaps the parts one at a time. The two logs have different
// ids, so a directory that is half swapped reads as damaged and is never served.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/stint/stint/eventlog/disk"
)

const (
	replacementDraft = "repair" + disk.DraftSuffix
	replacementDir   = "repair.ready"
	originalsDir     = "originals"
)

// swapOrder has the seal first and the id last: between the two, they disagree.
var swapOrder = []string{sealFile, segmentDir, snapshotDir, packDir, idFile}

// SealDamage is why the seal cannot say how far the log once reached, or nil.
func (r *Reader) SealDamage() error {
	id, _, err := readSeal(r.dir)
	if err == nil && id != r.id {
		return damaged(filepath.Join(r.dir, sealFile), 0, "the seal belongs to another log")
	}
	return err
}

// NewReplacement begins a log that is to take the place of the one in dir, which the
// caller has locked. Its first commit has the event first. The packed events lie
// before that, in order, and come from read.
func NewReplacement(ctx context.Context, dir string, first uint64, packed []uint64, read func(uint64) ([]byte, error)) (*Log, error) {
	if err := refuseOlderFormat(dir); err != nil {
		return nil, err
	}
	draft := filepath.Join(dir, replacementDraft)
	if err := DiscardReplacement(dir); err != nil {
		return nil, err
	}
	if err := disk.MakeDir(draft); err != nil {
		return nil, err
	}
	if err := createIfBlank(draft); err != nil {
		return nil, err
	}
	id, _, err := readSeal(draft)
	if err != nil {
		return nil, err
	}
	start := position{1, first}
	if err := (seal{first: start, next: start}).write(draft, id); err != nil {
		return nil, err
	}
	l, err := Open(draft, Options{}, func(*Reader) error { return nil })
	if err != nil {
		return nil, err
	}
	var packs []*pack
	for err == nil && len(packed) > 0 {
		var p *pack
		p, packed, err = l.writePack(ctx, first, packed, read)
		packs = append(packs, p)
	}
	if err == nil {
		err = l.seal(start, packs)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// DiscardReplacement removes a replacement whose swap never began. A service may have added to the old log since.
func DiscardReplacement(dir string) error {
	draft := filepath.Join(dir, replacementDraft)
	if err := os.RemoveAll(draft); err != nil || HasReplacement(dir) || !exists(dir, replacementDir) {
		return err
	}
	// Half removed under its own name, it would look half swapped.
	if err := cmp.Or(os.Rename(filepath.Join(dir, replacementDir), draft), disk.Sync(dir)); err != nil {
		return err
	}
	return os.RemoveAll(draft)
}

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}

// AcceptReplacement marks the closed replacement as whole, and ready for FinishReplacement.
func AcceptReplacement(dir string) error {
	if err := os.Rename(filepath.Join(dir, replacementDraft), filepath.Join(dir, replacementDir)); err != nil {
		return err
	}
	return disk.Sync(dir)
}

// HasReplacement reports whether a swap has begun, and is not finished.
func HasReplacement(dir string) bool {
	return exists(dir, replacementDir) && (!exists(dir, replacementDir, sealFile) || exists(dir, replacementDir, originalsDir, sealFile))
}

// FinishReplacement puts an accepted replacement in place, and returns the directory
// that now holds the original log. After a crash it can be called again. It calls
// stepped after each rename.
func FinishReplacement(dir string, stepped func()) (originals string, err error) {
	ready := filepath.Join(dir, replacementDir)
	move := func(from, to string) error {
		if err := os.Rename(from, to); errors.Is(err, fs.ErrNotExist) {
			return nil // damage took it, or an earlier try moved it
		} else if err != nil {
			return err
		}
		defer stepped()
		return errors.Join(disk.Sync(filepath.Dir(to)), disk.Sync(filepath.Dir(from)))
	}
	left, err := disk.Names(ready)
	if err != nil {
		return "", err
	}
	if err := errors.Join(disk.MakeDir(filepath.Join(ready, originalsDir)), disk.MakeDir(filepath.Join(dir, originalsDir))); err != nil {
		return "", err
	}
	for _, name := range swapOrder {
		if !slices.Contains(left, name) {
			continue
		}
		if err := move(filepath.Join(dir, name), filepath.Join(ready, originalsDir, name)); err != nil {
			return "", err
		}
		if err := move(filepath.Join(ready, name), filepath.Join(dir, name)); err != nil {
			return "", err
		}
	}
	earlier, err := disk.Names(filepath.Join(dir, originalsDir))
	if err != nil {
		return "", err
	}
	number := len(earlier) + 1
	for slices.Contains(earlier, fmt.Sprint(number)) {
		number++
	}
	originals = filepath.Join(dir, originalsDir, fmt.Sprint(number))
	if len(left) == 0 { // the last try died with only the empty directory left to remove
		originals = filepath.Join(dir, originalsDir)
	} else if err := move(filepath.Join(ready, originalsDir), originals); err != nil {
		return "", err
	}
	return originals, errors.Join(os.RemoveAll(ready), disk.Sync(dir))
}
