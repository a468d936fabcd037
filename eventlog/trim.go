package eventlog

import (
	"context"
	"errors"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/eventlog/disk"
)

// TrimPoint is where the log would begin after Trim(seq).
func (l *Log) TrimPoint(seq uint64) (uint64, error) {
	first, err := l.trimPoint(l.current(), seq)
	return first.seq, err
}

func (l *Log) trimPoint(v view, seq uint64) (position, error) {
	place, err := locate(v.segments, l.sum, seq+1)
	return position{v.segments[place].index, v.segments[place].seq.Load()}, err
}

// Trim unlinks the segments that hold nothing after seq, of which there must be
// a snapshot. Of their events, and of those already packed, the needed ones stay
// readable. One goroutine at a time may call it.
func (l *Log) Trim(ctx context.Context, seq uint64, needed iter.Seq[uint64]) error {
	v := l.current()
	first, err := l.trimPoint(v, seq)
	if err != nil || first == v.first {
		return err
	}
	var keep []uint64
	for seq := range needed {
		if seq != 0 && seq < first.seq {
			keep = append(keep, seq)
		}
	}
	slices.Sort(keep)
	packs, err := l.repack(ctx, v, first.seq, slices.Compact(keep))
	if err != nil {
		return errors.Join(err, l.removeLeftovers())
	}
	// The new seal is the one step that takes effect. Recovery finishes the rest.
	if err := l.seal(first, packs); err != nil {
		return err
	}
	crashpoint.Hit("unlink.after-seal")
	return l.removeLeftovers()
}

// repack returns packs that hold keep. It reuses the packs that are large and
// mostly alive, and rewrites each run of others as one.
func (l *Log) repack(ctx context.Context, v view, generation uint64, keep []uint64) ([]*pack, error) {
	var packs []*pack
	var run []uint64  // events to write anew
	var healthy *pack // set while the run is just one small pack that needs no rewriting
	flush := func() error {
		if healthy != nil {
			packs, run, healthy = append(packs, healthy), nil, nil
		}
		for len(run) > 0 {
			p, rest, err := l.writePack(ctx, generation, run, l.Cursor().Event)
			if err != nil {
				return err
			}
			packs, run = append(packs, p), rest
		}
		return nil
	}
	for _, p := range v.packs {
		end, _ := slices.BinarySearch(keep, p.last+1)
		live := keep[:end]
		if keep = keep[end:]; len(live) == 0 {
			continue
		}
		alive, err := p.mostlyAlive(l.id, live)
		if err != nil {
			return nil, err
		}
		if alive && p.bytes >= l.packBytes/4 {
			if err := flush(); err != nil {
				return nil, err
			}
			packs = append(packs, p)
			continue
		}
		if healthy = nil; alive && len(run) == 0 {
			healthy = p
		}
		run = append(run, live...)
	}
	if len(keep) > 0 {
		run, healthy = append(run, keep...), nil
	}
	err := flush()
	return packs, err
}

// mostlyAlive estimates from the index whether live is half of the pack's bytes.
func (p *pack) mostlyAlive(id logID, live []uint64) (bool, error) {
	blocks, err := p.index(id)
	var alive, all int64
	for _, b := range slices.Backward(blocks) {
		start, _ := slices.BinarySearch(live, b.first)
		alive += int64(b.bytes) * int64(len(live)-start) / int64(b.count)
		all += int64(b.bytes)
		live = live[:start]
	}
	return 2*alive >= all, err
}

// removeLeftovers unlinks the segments and packs that the seal does not name,
// oldest first.
func (l *Log) removeLeftovers() error {
	v := l.current()
	indexes, err := listNumbered(filepath.Join(l.dir, segmentDir))
	if err != nil {
		return err
	}
	packs, err := listPacks(l.dir)
	if err != nil {
		return err
	}
	var paths []string
	for _, index := range indexes {
		if index < v.first.index {
			paths = append(paths, newSegment(l.dir, index).path)
		}
	}
	for _, name := range packs {
		if !slices.ContainsFunc(v.packs, func(p *pack) bool { return p.packName == name }) {
			paths = append(paths, name.path(l.dir))
		}
	}
	if len(paths) == 0 {
		return nil
	}
	for _, path := range paths {
		if err := disk.Remove(path); err != nil {
			return err
		}
		crashpoint.Hit("unlink.after-file")
	}
	crashpoint.Hit("unlink.before-dir-sync")
	return errors.Join(l.segmentDir.Sync(), disk.Sync(filepath.Join(l.dir, packDir)))
}

// removeDrafts unlinks the snapshots and packs that a crash left unfinished.
func removeDrafts(dir string) error {
	for _, sub := range []string{snapshotDir, packDir} {
		names, err := disk.Names(filepath.Join(dir, sub))
		if err != nil {
			return err
		}
		for _, name := range names {
			if _, ours := parseNumberedName(name[:min(len(name), nameDigits)]); !ours || !strings.HasSuffix(name, disk.DraftSuffix) {
				continue
			}
			if err := disk.Remove(filepath.Join(dir, sub, name)); err != nil {
				return err
			}
		}
	}
	return nil
}
