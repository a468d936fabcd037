package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/eventlog/disk"
)

// The streams of an attempt.
const (
	Stdout uint8 = 1
	Stderr uint8 = 2
)

const jobsPerBucket = 1000

// ErrOutputGap means that an append begins past the end of the stream.
var ErrOutputGap = errors.New("output would have a gap")

// Outputs holds what attempts printed, at output/<id/1000>/<id>.<attempt>.stdout|stderr.
// It is safe for many goroutines.
type Outputs struct {
	dir  string
	fail func(error) error // nil for an Archive, which writes nothing

	// layout is held to make or remove a bucket, and shared to create a file in one.
	layout sync.RWMutex

	mu      sync.Mutex
	buckets map[uint64]bool     // those that exist, durably
	doomed  map[uint64][]uint64 // forgotten jobs, by bucket
	wake    chan struct{}
}

func outputDirOf(dir string) string { return filepath.Join(dir, "output") }

func (o *Outputs) bucketPath(bucket uint64) string {
	return filepath.Join(o.dir, strconv.FormatUint(bucket, 10))
}

// Path is the file of a stream, which need not exist.
func (o *Outputs) Path(id uint64, attempt uint32, stream uint8) (string, error) {
	if stream != Stdout && stream != Stderr {
		return "", fmt.Errorf("there is no output stream %d", stream)
	}
	name := fmt.Sprintf("%d.%d.%s", id, attempt, [...]string{Stdout: "stdout", Stderr: "stderr"}[stream])
	return filepath.Join(o.bucketPath(id/jobsPerBucket), name), nil
}

// Append writes data at offset and returns once it is durable. It may overlap
// what is there, so a resend is safe, but it may not leave a gap.
func (o *Outputs) Append(id uint64, attempt uint32, stream uint8, offset int64, data []byte) error {
	if o.fail == nil {
		return fmt.Errorf("%s is open only for reading", o.dir)
	}
	size, err := o.Size(id, attempt, stream)
	switch {
	case err != nil:
		return o.fail(err)
	case offset < 0 || offset > size:
		return fmt.Errorf("%w: job %d has %d bytes, and these begin at %d", ErrOutputGap, id, size, offset)
	case size == 0 && len(data) == 0:
		return nil
	}
	path, _ := o.Path(id, attempt, stream) // Size has checked the stream
	f, err := o.create(id/jobsPerBucket, path)
	if err != nil {
		return o.fail(err)
	}
	return o.fail(errors.Join(writeDurably(f, size == 0, offset, data), f.Close()))
}

// writeDurably syncs an empty file's name before its first byte is written, so that
// any file with bytes has a durable name, whoever wrote them and whenever they died.
func writeDurably(f *os.File, empty bool, offset int64, data []byte) error {
	if empty {
		crashpoint.Hit("output.before-dir-sync")
		if err := disk.Sync(filepath.Dir(f.Name())); err != nil {
			return err
		}
	}
	if _, err := f.WriteAt(data, offset); err != nil {
		return err
	}
	crashpoint.Hit("output.before-sync")
	return disk.SyncData(f)
}

func (o *Outputs) create(bucket uint64, path string) (*os.File, error) {
	o.layout.RLock()
	if o.hasBucket(bucket) {
		if f, err := disk.Open(path, os.O_WRONLY|os.O_CREATE); !errors.Is(err, fs.ErrNotExist) {
			o.layout.RUnlock()
			return f, err
		}
	}
	o.layout.RUnlock()

	o.layout.Lock()
	defer o.layout.Unlock()
	if err := disk.MakeDir(o.bucketPath(bucket)); err != nil {
		return nil, err
	}
	o.mu.Lock()
	o.buckets[bucket] = true
	o.mu.Unlock()
	return disk.Open(path, os.O_WRONLY|os.O_CREATE)
}

func (o *Outputs) hasBucket(bucket uint64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buckets[bucket]
}

// Size is the length of a stream. A missing file is empty.
func (o *Outputs) Size(id uint64, attempt uint32, stream uint8) (int64, error) {
	path, err := o.Path(id, attempt, stream)
	if err != nil {
		return 0, err
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// ReadAt reads a stream as io.ReaderAt does: fewer bytes than len(p) come with
// io.EOF. A missing file is empty.
func (o *Outputs) ReadAt(id uint64, attempt uint32, stream uint8, p []byte, offset int64) (int, error) {
	path, err := o.Path(id, attempt, stream)
	if err != nil || len(p) == 0 {
		return 0, err
	}
	f, err := disk.Open(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, io.EOF
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }() // nothing was written
	return f.ReadAt(p, offset)
}
