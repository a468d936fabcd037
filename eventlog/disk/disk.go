// Package disk holds the file operations that durability rests on.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Modes of everything in a data directory.
const (
	DirMode  = 0o700
	FileMode = 0o600
)

const descriptorPatience = 5 * time.Second

// OutOfDescriptors reports a failure that says nothing about the disk.
func OutOfDescriptors(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
}

// Patiently repeats try for a few seconds while descriptors are short.
func Patiently(try func() error) error {
	err := try()
	for began := time.Now(); OutOfDescriptors(err) && time.Since(began) < descriptorPatience; {
		time.Sleep(time.Millisecond)
		err = try()
	}
	return err
}

// Open is os.OpenFile that outlasts a brief shortage of descriptors, and skips
// the calls that offer a file to the network poller.
func Open(path string, flag int) (*os.File, error) {
	var fd int
	err := Patiently(func() error {
		return uninterrupted(func() (err error) {
			fd, err = unix.Open(path, flag|unix.O_CLOEXEC, FileMode)
			return err
		})
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// SyncData makes a file's bytes and length durable.
func SyncData(f *os.File) error {
	if err := uninterrupted(func() error { return unix.Fdatasync(int(f.Fd())) }); err != nil {
		return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
	}
	return nil
}

// Sync makes a file, or a directory's entries, durable.
func Sync(path string) error {
	f, err := Open(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// MakeDir creates a directory and any missing parents, each durably. It syncs
// the parent of a directory that exists, too: whoever made it may have died first.
func MakeDir(path string) error {
	parent := filepath.Dir(path)
	err := os.Mkdir(path, DirMode)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = MakeDir(parent); err == nil {
			err = os.Mkdir(path, DirMode)
		}
	}
	existed := errors.Is(err, fs.ErrExist)
	if err != nil && !existed {
		return err
	}
	if err = Sync(parent); existed && errors.Is(err, fs.ErrPermission) {
		return nil // an administrator made it, in a place that we may not read
	}
	return err
}

// Names lists a directory in no order. A missing directory is empty.
func Names(dir string) ([]string, error) {
	f, err := Open(dir, os.O_RDONLY|unix.O_DIRECTORY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	names, err := f.Readdirnames(0)
	return names, errors.Join(err, f.Close())
}

// Remove unlinks a file that may already be gone.
func Remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
