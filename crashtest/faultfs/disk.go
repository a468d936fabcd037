// Package faultfs is a file system in memory that knows which of its bytes and names
// were synced. It can lose the rest, as a power cut does, and it can fail a chosen call.
//
// It promises no more than POSIX does: syncing a file does not sync its name, and
// changes that were not synced may survive in any combination. It never harms a byte
// that was synced and not written since.
package faultfs

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
)

const sectorBytes = 512

// Disk holds the files. It outlasts its mounts.
type Disk struct {
	mu   sync.Mutex
	root *inode
	trap trap
}

// New returns an empty disk.
func New() *Disk { return &Disk{root: newInode(syscall.S_IFDIR | 0o700)} }

// An inode has what programs see, what the medium holds, and the changes between the two.
type inode struct {
	mode          uint32
	data, durable []byte
	writes        []write

	names, durableNames map[string]*inode
	namings             []naming
}

// A write with no data sets the length to offset.
type write struct {
	offset int
	data   []byte
}

// A naming removes one name, gives one, or both at once, as a rename does.
type naming struct {
	from, to string
	node     *inode
}

func newInode(mode uint32) *inode {
	return &inode{mode: mode, names: map[string]*inode{}, durableNames: map[string]*inode{}}
}

func (n *inode) isDir() bool { return n.mode&syscall.S_IFMT == syscall.S_IFDIR }

func resize(data []byte, size int) []byte {
	return append(data[:min(size, len(data))], make([]byte, max(size-len(data), 0))...)
}

func (w write) apply(data []byte) []byte {
	if w.data == nil {
		return resize(data, w.offset)
	}
	data = resize(data, max(len(data), w.offset+len(w.data)))
	copy(data[w.offset:], w.data)
	return data
}

func (c naming) apply(names map[string]*inode) {
	if names[c.from] == c.node {
		delete(names, c.from)
	}
	if c.to != "" {
		names[c.to] = c.node
	}
}

func (n *inode) write(w write) { n.data, n.writes = w.apply(n.data), append(n.writes, w) }

func (n *inode) name(c naming) {
	c.apply(n.names)
	n.namings = append(n.namings, c)
}

func (n *inode) sync() {
	for _, w := range n.writes {
		n.durable = w.apply(n.durable)
	}
	n.durable = resize(n.durable, len(n.data))
	n.durableNames, n.writes, n.namings = maps.Clone(n.names), nil, nil
}

// Loss is what a power cut does to the changes that were not synced.
type Loss string

// The losses.
const (
	// Drop loses them all.
	Drop Loss = "drop"
	// Tear keeps each sector, length and name or not, by chance.
	Tear Loss = "tear"
	// Zero keeps lengths and names, and no data: what a file grew by reads as zeros.
	Zero Loss = "zero"
)

// Losses lists them.
var Losses = []Loss{Drop, Tear, Zero}

// Cut cuts the power of a disk that is not mounted, and returns how many unsynced changes it met.
func (d *Disk) Cut(loss Loss, random *rand.Rand) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.root.cut(loss, random)
}

func (n *inode) cut(loss Loss, random *rand.Rand) int {
	survives := func() bool { return loss == Zero || loss == Tear && random.IntN(2) == 0 }
	met := len(n.writes) + len(n.namings)
	for _, w := range n.writes {
		if w.data == nil && survives() {
			n.durable = w.apply(n.durable)
		}
		for len(w.data) > 0 {
			sector := write{w.offset, w.data[:min(len(w.data), sectorBytes-w.offset%sectorBytes)]}
			w = write{w.offset + len(sector.data), w.data[len(sector.data):]}
			if loss == Zero {
				n.durable = resize(n.durable, max(len(n.durable), w.offset))
			} else if survives() {
				n.durable = sector.apply(n.durable)
			}
		}
	}
	for _, c := range n.namings {
		if survives() {
			c.apply(n.durableNames)
		}
	}
	n.data, n.names, n.writes, n.namings = slices.Clone(n.durable), maps.Clone(n.durableNames), nil, nil
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		met += n.names[name].cut(loss, random)
	}
	return met
}

// Export copies what programs see into a new directory. Reading the copy syncs nothing here.
func (d *Disk) Export(dir string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.root.export(dir)
}

func (n *inode) export(path string) error {
	if !n.isDir() {
		return os.WriteFile(path, n.data, 0o600)
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	for name, child := range n.names {
		if err := child.export(filepath.Join(path, name)); err != nil {
			return err
		}
	}
	return nil
}
