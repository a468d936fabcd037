package faultfs

import (
	"bytes"
	"math/rand/v2"
	"syscall"
	"testing"
)

// halfSynced has a file with a synced name, two synced sectors and eight more, and a synced file with an unsynced name.
func halfSynced() (d *Disk, synced, all []byte) {
	d, all = New(), bytes.Repeat([]byte{'x'}, 10*sectorBytes)
	synced = all[:2*sectorBytes]
	file, nameless := newInode(syscall.S_IFREG), newInode(syscall.S_IFREG)
	d.root.name(naming{to: "file", node: file})
	d.root.sync()
	file.write(write{0, synced})
	file.sync()
	file.write(write{len(synced), all[len(synced):]})
	d.root.name(naming{to: "nameless", node: nameless})
	nameless.sync()
	return d, synced, all
}

func TestCut(t *testing.T) {
	for _, loss := range Losses {
		d, synced, all := halfSynced()
		met := d.Cut(loss, rand.New(rand.NewPCG(1, 2)))
		got := d.root.names["file"].data
		kept := bytes.Count(got, []byte{'x'})
		asExpected := map[Loss]bool{
			Drop: len(got) == len(synced) && d.root.names["nameless"] == nil,
			Tear: len(synced) < kept && kept < len(all) && kept%sectorBytes == 0,
			Zero: len(got) == len(all) && kept == len(synced),
		}[loss]
		if met != 2 || !bytes.HasPrefix(got, synced) || !asExpected {
			t.Errorf("%s: met %d changes, and left %d bytes of which %d were written", loss, met, len(got), kept)
		}
	}
}

func TestAFailedSyncIsNotMadeUpForByTheNext(t *testing.T) {
	d, synced, all := halfSynced()
	file := &node{disk: d, inode: d.root.names["file"]}
	d.trap = trap{Fault: Fault{Op: Sync, Errno: syscall.EIO, Lasting: true}}
	failed := file.Fsync(t.Context(), nil, 0)
	d.Arm(Fault{})
	if next := file.Fsync(t.Context(), nil, 0); failed != syscall.EIO || next != 0 || !bytes.Equal(file.inode.data, all) {
		t.Fatalf("the syncs gave %v and %v, and %d bytes can be read", failed, next, len(file.inode.data))
	}
	d.Cut(Drop, nil)
	if kept := bytes.Count(file.inode.data, []byte{'x'}); kept != len(synced) {
		t.Errorf("%d bytes survived, and %d were synced", kept, len(synced))
	}
}
