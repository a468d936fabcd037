package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strconv"

	"github.com/stint/stint/eventlog/disk"
)

// An OutputFile is one stream of one attempt.
type OutputFile struct {
	ID      uint64
	Attempt uint32
	Path    string
}

// Files yields the output files in no order, and passes over what is not one.
func (o *Outputs) Files() iter.Seq2[OutputFile, error] {
	return func(yield func(OutputFile, error) bool) {
		buckets, err := disk.Names(o.dir)
		for _, bucket := range buckets {
			if _, notOurs := strconv.ParseUint(bucket, 10, 64); notOurs != nil {
				continue
			}
			var names []string
			if names, err = disk.Names(filepath.Join(o.dir, bucket)); err != nil {
				break
			}
			for _, name := range names {
				file, stream := OutputFile{Path: filepath.Join(o.dir, bucket, name)}, ""
				_, notOurs := fmt.Sscanf(name, "%d.%d.std%s", &file.ID, &file.Attempt, &stream)
				if notOurs == nil && (stream == "out" || stream == "err") && !yield(file, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(OutputFile{}, err)
		}
	}
}

// CopyTo brings another data directory's copy of a file up to date. Output only ever
// grows, so it copies just what is missing. A file that has gone is no error.
func (o *Outputs) CopyTo(dir string, file OutputFile) error {
	from, err := disk.Open(file.Path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = from.Close() }() // nothing was written
	there := Outputs{dir: outputDirOf(dir)}
	path := filepath.Join(there.bucketPath(file.ID/jobsPerBucket), filepath.Base(file.Path))
	if copied, missing := os.Stat(path); missing == nil {
		_, err = from.Seek(copied.Size(), io.SeekStart)
	} else {
		err = os.MkdirAll(filepath.Dir(path), disk.DirMode)
	}
	if err != nil {
		return err
	}
	return disk.Append(path, from)
}

// WithOutputs returns the same log with another directory's output.
func (a *Archive) WithOutputs(outputs *Outputs) *Archive {
	return &Archive{History{reader: a.reader, outputs: outputs}}
}
