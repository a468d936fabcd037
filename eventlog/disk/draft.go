package disk

import (
	"errors"
	"os"
	"path/filepath"
)

// DraftSuffix ends the name of a file that was never finished.
const DraftSuffix = ".tmp"

// paceBytes bounds a draft's unsynced bytes, so that a commit's sync never
// queues behind much of them.
const paceBytes = 1 << 20

// A Draft is a file that gets its name only once it is whole and durable.
type Draft struct {
	file     *os.File
	unsynced int
	size     int64
}

// NewDraft starts a file beside path.
func NewDraft(path string) (*Draft, error) {
	f, err := Open(path+DraftSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return nil, err
	}
	return &Draft{file: f}, nil
}

func (d *Draft) Write(p []byte) (int, error) {
	n, err := d.file.Write(p)
	d.size += int64(n)
	if d.unsynced += n; err == nil && d.unsynced >= paceBytes {
		d.unsynced = 0
		err = SyncData(d.file)
	}
	return n, err
}

// Size is the number of bytes written.
func (d *Draft) Size() int64 { return d.size }

// Publish syncs the draft and renames it to path, in the same directory. It
// calls synced and renamed after those steps, for crash points.
func (d *Draft) Publish(path string, synced, renamed func()) error {
	if err := errors.Join(d.file.Sync(), d.file.Close()); err != nil {
		return err
	}
	synced()
	if err := os.Rename(d.file.Name(), path); err != nil {
		return err
	}
	renamed()
	return Sync(filepath.Dir(path))
}

// Discard removes a draft that was not published. Recovery removes what it misses.
func (d *Draft) Discard() {
	_ = d.file.Close()
	_ = os.Remove(d.file.Name())
}

// WriteFile replaces path with data, atomically and durably.
func WriteFile(path string, data []byte, synced, renamed func()) error {
	d, err := NewDraft(path)
	if err != nil {
		return err
	}
	if _, err = d.Write(data); err == nil {
		err = d.Publish(path, synced, renamed)
	}
	if err != nil {
		d.Discard()
	}
	return err
}
