package eventlog

// A pack holds chosen events from unlinked segments, in order.
//
//	blocks:   for each event: uvarint (its sequence number minus the block's first),
//	          uvarint length, bytes
//	index:    a record with magic "STPK" and, for each block, the u64 fields
//	          first sequence number, length, events, checksum
//	trailer:  u64 offset of the index

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"sync"

	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/eventlog/disk"
)

const (
	packMagic      = "STPK"
	packNameFormat = "%020d-%020d-%020d"
	blockBytes     = 16 << 10
	blockFields    = 4
	trailerBytes   = 8
)

// A packName is the seal's line for a pack.
type packName struct {
	first, last uint64 // sequence numbers
	generation  uint64 // where the segments began once it was written; makes the name unique
	bytes       int64
}

func (n packName) path(dir string) string {
	return filepath.Join(dir, packDir, fmt.Sprintf(packNameFormat, n.first, n.last, n.generation))
}

// listPacks finds the pack files, whether or not the seal names them.
func listPacks(dir string) ([]packName, error) {
	names, err := disk.Names(filepath.Join(dir, packDir))
	slices.Sort(names)
	var packs []packName
	for _, name := range names {
		var n packName
		if _, err := fmt.Sscanf(name, packNameFormat, &n.first, &n.last, &n.generation); err != nil || filepath.Base(n.path(dir)) != name {
			continue
		}
		if info, err := os.Stat(n.path(dir)); err == nil {
			n.bytes = info.Size()
			packs = append(packs, n)
		}
	}
	return packs, err
}

type block struct {
	first             uint64
	offset            int64
	bytes, count, sum uint32
}

type pack struct {
	packName
	path string

	mu     sync.Mutex
	blocks []block // nil until needed
}

func (p *pack) index(id logID) ([]block, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.blocks != nil {
		return p.blocks, nil
	}
	f, err := openKept(p.path)
	if err != nil {
		return nil, err
	}
	defer closeRead(f)
	end := max(p.bytes-trailerBytes, 0)
	var trailer [trailerBytes]byte
	if err := readKept(f, trailer[:], end); err != nil {
		return nil, err
	}
	start := int64(le.Uint64(trailer[:]))
	if start < 0 || start > end {
		return nil, damaged(p.path, end, "the pack's trailer points outside it")
	}
	record := make([]byte, end-start)
	if err := readKept(f, record, start); err != nil {
		return nil, err
	}
	owner, fields, err := parseRecord(p.path, start, packMagic, record)
	if err != nil {
		return nil, err
	}
	if owner != id || len(fields) == 0 || fields[0] != p.first {
		return nil, damaged(p.path, start, "the pack is not the one that its name says")
	}
	for offset := int64(0); len(fields) >= blockFields; fields = fields[blockFields:] {
		p.blocks = append(p.blocks, block{fields[0], offset, uint32(fields[1]), uint32(fields[2]), uint32(fields[3])})
		offset += int64(fields[1])
	}
	return p.blocks, nil
}

func (c *Cursor) fetchPacked(v view, seq uint64) ([]byte, error) {
	for _, p := range v.packs {
		if seq < p.first || seq > p.last {
			continue
		}
		blocks, err := p.index(c.reader.id)
		if err != nil {
			return nil, err
		}
		after := sort.Search(len(blocks), func(i int) bool { return blocks[i].first > seq })
		if err := c.loadBlock(p, blocks[after-1]); err != nil {
			return nil, err
		}
		if event, ok := c.held(seq); ok {
			return event, nil
		}
	}
	return nil, gone(seq, v)
}

func (c *Cursor) loadBlock(p *pack, b block) error {
	if err := c.read(p.path, b.offset, b.bytes); err != nil {
		return err
	}
	if err := c.check(p.path, b.offset, c.buf, b.sum); err != nil {
		return err
	}
	for rest := c.buf; len(rest) > 0; {
		delta, n := binary.Uvarint(rest)
		if n <= 0 {
			return damaged(p.path, b.offset, "the block is malformed")
		}
		rest = c.hold(b.first+delta, rest[n:])
	}
	return nil
}

// ScanPacks visits every packed event in order, and so checks every pack.
func (r *Reader) ScanPacks(visit func(seq uint64, event []byte) error) error {
	c, next := r.Cursor(), uint64(0)
	for {
		v := r.current()
		var visitErr error
		err := c.scanPacks(v.packs, func(seq uint64, event []byte) error {
			if seq >= next {
				next, visitErr = seq+1, visit(seq, event)
			}
			return visitErr
		})
		if visitErr != nil || !r.outdated(v, err) {
			return err
		}
	}
}

func (c *Cursor) scanPacks(packs []*pack, visit func(uint64, []byte) error) error {
	for _, p := range packs {
		blocks, err := p.index(c.reader.id)
		if err != nil {
			return err
		}
		for _, b := range blocks {
			if err := c.loadBlock(p, b); err != nil {
				return err
			}
			for _, e := range c.events {
				if err := visit(e.seq, c.buf[e.start:e.end]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// writePack copies the first of these events into a new pack, until it is full,
// and returns those that are left.
func (l *Log) writePack(ctx context.Context, generation uint64, seqs []uint64, read func(uint64) ([]byte, error)) (*pack, []uint64, error) {
	name := packName{first: seqs[0], generation: generation}
	draft, err := disk.NewDraft(name.path(l.dir))
	if err != nil {
		return nil, nil, err
	}
	defer draft.Discard()
	var fields []uint64
	var buf []byte
	for len(seqs) > 0 && draft.Size() < l.packBytes {
		count := 0
		for buf = buf[:0]; count < len(seqs); count++ {
			event, err := read(seqs[count])
			if err != nil {
				return nil, nil, err
			}
			if count > 0 && len(buf)+len(event) > blockBytes {
				break
			}
			buf = binary.AppendUvarint(buf, seqs[count]-seqs[0])
			buf = append(binary.AppendUvarint(buf, uint64(len(event))), event...)
		}
		if _, err := draft.Write(buf); err != nil {
			return nil, nil, err
		}
		fields = append(fields, seqs[0], uint64(len(buf)), uint64(count), uint64(l.sum.of(buf)))
		name.last, seqs = seqs[count-1], seqs[count:]
		crashpoint.Hit("pack.mid-write")
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
	}
	if _, err := draft.Write(le.AppendUint64(encodeRecord(packMagic, l.id, fields...), uint64(draft.Size()))); err != nil {
		return nil, nil, err
	}
	name.bytes = draft.Size()
	p := &pack{packName: name, path: name.path(l.dir)}
	return p, seqs, draft.Publish(p.path,
		func() { crashpoint.Hit("pack.before-rename") },
		func() { crashpoint.Hit("pack.before-dir-sync") })
}
