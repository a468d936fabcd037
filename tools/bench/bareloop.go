package main

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

// bareFile is what the disk alone can do: it appends each payload to a file and syncs it.
type bareFile struct{ file *os.File }

func startBareLoop(dir string) (bareFile, error) {
	file, err := os.OpenFile(filepath.Join(dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	return bareFile{file}, err
}

func (f bareFile) submit(_ context.Context, jobs []job) error {
	for _, j := range jobs {
		if _, err := f.file.Write(j.payload); err != nil {
			return err
		}
	}
	return f.file.Sync()
}

func (f bareFile) tally(context.Context) (tally, error) {
	info, err := f.file.Stat()
	if err != nil {
		return tally{}, err
	}
	return tally{waiting: int(info.Size() / payloadBytes)}, nil
}

func (f bareFile) connect(context.Context) (connection, error)                  { return f, nil }
func (f bareFile) stop()                                                        { _ = f.file.Close() }
func (bareFile) exchange(context.Context, int, func([]byte) error) (int, error) { return 0, nil }
func (bareFile) close()                                                         {}
func (bareFile) cpu() time.Duration                                             { return 0 }
func (bareFile) explain(err error) error                                        { return err }
