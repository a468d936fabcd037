package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Append adds all of r to a file, which it creates if need be. It does not sync.
func Append(path string, r io.Reader) error {
	f, err := Open(path, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	if _, err = f.Seek(0, io.SeekEnd); err == nil { // O_APPEND would rule out a copy inside the kernel
		_, err = io.Copy(f, r)
	}
	return errors.Join(err, f.Close())
}

// SyncAll makes everything on dir's file system durable, which is quicker than syncing many small files.
func SyncAll(dir string) error {
	f, err := Open(dir, os.O_RDONLY)
	if err != nil {
		return err
	}
	if err = unix.Syncfs(int(f.Fd())); err != nil {
		err = &fs.PathError{Op: "syncfs", Path: dir, Err: err}
	}
	return errors.Join(err, f.Close())
}
