package faultfs

import (
	"bytes"
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// Mount shows the disk at an existing directory, to other processes only. It needs root.
// The kernel's caches last only until unmount, so unmount before a Cut.
func (d *Disk) Mount(dir string) (unmount func() error, err error) {
	long := time.Hour // every change passes through the kernel
	// A child that is forked while go-fuse opens and probes a new mount would inherit its descriptors.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	server, err := fs.Mount(dir, &node{disk: d, inode: d.root}, &fs.Options{
		EntryTimeout: &long, AttrTimeout: &long,
		MountOptions: fuse.MountOptions{DirectMountStrict: true, Name: "faultfs", DisableXAttrs: true, DisableReadDirPlus: true, DisableSplice: true},
	})
	if err != nil {
		return nil, fmt.Errorf("mount a FUSE file system on %s: %w", dir, err)
	}
	return func() error {
		// Forcing ends the connection even if a dying process still holds a file.
		if err := unix.Unmount(dir, unix.MNT_FORCE|unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmount %s: %w", dir, err)
		}
		server.Wait()
		return nil
	}, nil
}

// node is an inode as one mount sees it.
type node struct {
	fs.Inode
	disk  *Disk
	inode *inode
}

var _ interface {
	fs.NodeGetattrer
	fs.NodeSetattrer
	fs.NodeLookuper
	fs.NodeReaddirer
	fs.NodeMkdirer
	fs.NodeCreater
	fs.NodeUnlinker
	fs.NodeRmdirer
	fs.NodeRenamer
	fs.NodeOpener
	fs.NodeReader
	fs.NodeWriter
	fs.NodeFsyncer
	fs.NodeStatfser
} = (*node)(nil)

func (n *node) lock() (unlock func()) {
	n.disk.mu.Lock()
	return n.disk.mu.Unlock
}

func (n *node) meet(op Op) syscall.Errno {
	return n.disk.trap.meet(op, func() string { return n.Path(n.Root()) })
}

func (n *inode) describe(attr *fuse.Attr) {
	attr.Mode, attr.Size, attr.Nlink = n.mode, uint64(len(n.data)), 1
}

func (n *node) child(ctx context.Context, name string, out *fuse.EntryOut) *fs.Inode {
	child := n.inode.names[name]
	child.describe(&out.Attr)
	if known := n.GetChild(name); known != nil {
		return known
	}
	return n.NewInode(ctx, &node{disk: n.disk, inode: child}, fs.StableAttr{Mode: child.mode & syscall.S_IFMT})
}

func (n *node) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	defer n.lock()()
	n.inode.describe(&out.Attr)
	return 0
}

func (n *node) Setattr(_ context.Context, _ fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	defer n.lock()()
	if size, ok := in.GetSize(); ok {
		if errno := n.meet(Write); errno != 0 {
			return errno
		}
		n.inode.write(write{offset: int(size)})
	}
	if mode, ok := in.GetMode(); ok {
		n.inode.mode = n.inode.mode&syscall.S_IFMT | mode
	}
	n.inode.describe(&out.Attr)
	return 0
}

func (n *node) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	defer n.lock()()
	if n.inode.names[name] == nil {
		return nil, syscall.ENOENT
	}
	return n.child(ctx, name, out), 0
}

func (n *node) Readdir(context.Context) (fs.DirStream, syscall.Errno) {
	defer n.lock()()
	var entries []fuse.DirEntry
	for name, child := range n.inode.names {
		entries = append(entries, fuse.DirEntry{Name: name, Mode: child.mode})
	}
	return fs.NewListDirStream(entries), 0
}

func (n *node) make(ctx context.Context, name string, mode uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	defer n.lock()()
	if n.inode.names[name] != nil {
		return nil, syscall.EEXIST
	}
	if errno := n.meet(Name); errno != 0 {
		return nil, errno
	}
	n.inode.name(naming{to: name, node: newInode(mode)})
	return n.child(ctx, name, out), 0
}

func (n *node) Mkdir(ctx context.Context, name string, mode uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return n.make(ctx, name, mode|syscall.S_IFDIR, out)
}

func (n *node) Create(ctx context.Context, name string, _, mode uint32, out *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	child, errno := n.make(ctx, name, mode|syscall.S_IFREG, out)
	return child, nil, openFlags, errno
}

func (n *node) Unlink(_ context.Context, name string) syscall.Errno { return n.move(name, "") }
func (n *node) Rmdir(_ context.Context, name string) syscall.Errno  { return n.move(name, "") }

// Rename stays within a directory, which is all that the service does.
func (n *node) Rename(_ context.Context, name string, parent fs.InodeEmbedder, newName string, flags uint32) syscall.Errno {
	if parent.EmbeddedInode() != n.EmbeddedInode() || flags != 0 {
		return syscall.EXDEV
	}
	return n.move(name, newName)
}

func (n *node) move(from, to string) syscall.Errno {
	defer n.lock()()
	child := n.inode.names[from]
	if child == nil {
		return syscall.ENOENT
	}
	if to == "" && len(child.names) > 0 {
		return syscall.ENOTEMPTY
	}
	errno := n.meet(Name)
	if errno == 0 {
		n.inode.name(naming{from, to, child})
	}
	return errno
}

// openFlags bring each write here whole and at once.
const openFlags = fuse.FOPEN_DIRECT_IO | fuse.FOPEN_NOFLUSH

func (n *node) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, openFlags, 0
}

func (n *node) Read(_ context.Context, _ fs.FileHandle, dest []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	defer n.lock()()
	data := n.inode.data
	return fuse.ReadResultData(dest[:copy(dest, data[min(int(offset), len(data)):])]), 0
}

func (n *node) Write(_ context.Context, _ fs.FileHandle, data []byte, offset int64) (uint32, syscall.Errno) {
	defer n.lock()()
	errno := n.meet(Write)
	if errno != 0 {
		data = data[:len(data)/2]
	}
	if len(data) > 0 {
		n.inode.write(write{int(offset), bytes.Clone(data)})
	}
	return uint32(len(data)), errno
}

func (n *node) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno {
	defer n.lock()()
	errno := n.meet(Sync)
	if errno == 0 {
		n.inode.sync()
	} else if !n.disk.trap.Lasting || n.disk.trap.Op != Any { // a disk with no power forgets nothing until the Cut
		n.inode.writes = nil
	}
	return errno
}

func (n *node) Statfs(_ context.Context, out *fuse.StatfsOut) syscall.Errno {
	const blocks = 1 << 24
	*out = fuse.StatfsOut{Blocks: blocks, Bfree: blocks, Bavail: blocks, Bsize: 4096, Frsize: 4096, NameLen: 255}
	return 0
}
