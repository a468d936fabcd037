package eventlog

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/stint/stint/eventlog/disk"
)

// A Pin holds the log's files open as they were at one moment, so that a live
// service's retention cannot take them away.
type Pin struct {
	id     logID
	format uint32 // a copy keeps it, so that the build which wrote the log can serve the copy
	view   view
	files  []pinned
}

type pinned struct {
	*os.File
	sub   string
	limit int64
}

// Pin pins the log as it is now. The caller must close the result.
func (r *Reader) Pin() (*Pin, error) {
	for {
		if err := r.Refresh(); err != nil {
			return nil, err
		}
		format, err := Format(r.dir)
		if err != nil {
			return nil, err
		}
		p := &Pin{id: r.id, format: format, view: r.current()}
		whole, err := p.open(r)
		if err == nil && whole {
			return p, nil
		}
		p.Close()
		if err != nil && !r.outdated(p.view, err) {
			return nil, err
		}
	}
}

// open reports whether it got all that a state can be folded from.
func (p *Pin) open(r *Reader) (whole bool, err error) {
	snapshots, err := listNumbered(r.SnapshotDir())
	if err != nil {
		return false, err
	}
	for _, seq := range snapshots {
		if seq+1 < p.view.first.seq || seq >= p.view.next.seq {
			continue
		}
		f, err := disk.Open(r.snapshotPath(seq), os.O_RDONLY)
		if err == nil {
			p.files = append(p.files, pinned{f, snapshotDir, noLimit})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	hold := func(path, sub string, limit int64) {
		if err != nil {
			return
		}
		var f *os.File
		if f, err = openKept(path); err == nil {
			p.files = append(p.files, pinned{f, sub, limit})
		}
	}
	for _, pack := range p.view.packs {
		hold(pack.path, packDir, noLimit)
	}
	for place, s := range p.view.segments {
		hold(s.path, segmentDir, p.view.limit(place))
	}
	if err != nil {
		return false, err
	}
	// The snapshot that history begins with goes only after a seal has moved that beginning.
	_, s, err := readSeal(r.dir)
	return s.first == p.view.first, err
}

// Close lets the files go.
func (p *Pin) Close() {
	for _, f := range p.files {
		closeRead(f.File)
	}
}

// CopyTo writes the pinned log into dir, and tells progress how many of its files are
// done. The seal comes last, so a copy that was cut short reads as damaged.
func (p *Pin) CopyTo(ctx context.Context, dir string, progress func(done, all uint64)) error {
	subs := []string{segmentDir, snapshotDir, packDir}
	for _, sub := range subs {
		if err := disk.MakeDir(filepath.Join(dir, sub)); err != nil {
			return err
		}
	}
	for i, f := range p.files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := disk.Append(filepath.Join(dir, f.sub, filepath.Base(f.Name())), io.LimitReader(f.File, f.limit)); err != nil {
			return err
		}
		progress(uint64(i+1), uint64(len(p.files)))
	}
	if err := disk.Append(filepath.Join(dir, idFile), bytes.NewReader(withFormat(encodeRecord(idMagic, p.id), p.format))); err != nil {
		return err
	}
	if err := disk.SyncAll(dir); err != nil {
		return err
	}
	return p.view.sealOf(p.view.first, p.view.packs).writeAs(p.format, dir, p.id)
}
