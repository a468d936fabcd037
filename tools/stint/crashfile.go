package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/stint/stint/service"
)

const (
	crashFilePrefix = "crash-"
	crashFilesKept  = 5
)

// prepareCrashFile has a panic written to the data directory, after a line with the build id.
// The runtime needs the file open beforehand, so forget removes it after a run without one.
func prepareCrashFile(dir string) (forget func(), err error) {
	pruneCrashFiles(dir)
	_ = debug.SetCrashOutput(nil, debug.CrashOptions{}) // lets go of a starter's pipe, whatever follows
	name := fmt.Sprintf("%s%s-%d.log", crashFilePrefix, time.Now().UTC().Format("20060102T150405Z"), os.Getpid())
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return func() {}, err
	}
	defer file.Close()
	if _, err = fmt.Fprintf(file, "stint build %s: nothing follows this line unless the service panics\n", service.Build()); err == nil {
		err = debug.SetCrashOutput(file, debug.CrashOptions{})
	}
	return func() { _ = os.Remove(file.Name()) }, err
}

// pruneCrashFiles removes the empty ones that kills leave, and all but the latest of the rest.
func pruneCrashFiles(dir string) {
	const longestHeading = 160
	entries, _ := os.ReadDir(dir)
	var crashes []string
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !strings.HasPrefix(entry.Name(), crashFilePrefix) || !strings.HasSuffix(entry.Name(), ".log") {
			continue
		}
		if path := filepath.Join(dir, entry.Name()); info.Size() > longestHeading {
			crashes = append(crashes, path)
		} else {
			_ = os.Remove(path)
		}
	}
	for _, path := range crashes[:max(len(crashes)-crashFilesKept, 0)] {
		_ = os.Remove(path)
	}
}
