package opstest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

// nextBuild is another release of the same format and protocol.
func nextBuild(t *testing.T) string { return stintbin.Path(t, "-ldflags=-s -w -X main.release=next") }

var future struct {
	sync.Mutex
	path string
}

// futureBuild has the next format and protocol, and the files in testdata/future.
func futureBuild(t *testing.T) string {
	future.Lock()
	defer future.Unlock()
	if future.path != "" {
		return future.path
	}
	root, err := filepath.Abs("../../..")
	check(t, err)
	scratch := t.TempDir()
	replace := map[string]string{
		filepath.Join(root, "tools/inspect/future.go"): filepath.Join(root, "tools/stint/opstest/testdata/future/step.go"),
		filepath.Join(root, "tools/stint/future.go"):   filepath.Join(root, "tools/stint/opstest/testdata/future/panic.go"),
	}
	raise := func(file, constant string, now int) {
		path, line := filepath.Join(root, file), fmt.Sprintf("\t%s = %d", constant, now)
		source := read(t, path)
		contains(t, source, line)
		replace[path] = filepath.Join(scratch, constant+".go")
		check(t, os.WriteFile(replace[path], []byte(strings.Replace(source, line, line+" + 1", 1)), 0o600))
	}
	raise("eventlog/commit.go", "FormatVersion", eventlog.FormatVersion)
	raise("service/protocol/frame.go", "Version", protocol.Version)
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(scratch, "overlay.json"), overlay, 0o600))
	future.path = stintbin.Path(t, "-ldflags=-s -w", "-overlay="+filepath.Join(scratch, "overlay.json"))
	return future.path
}

// install replaces the service's binary on disk, by a rename, as a package manager does.
func install(t *testing.T, s *stintbin.Service, build string) {
	t.Helper()
	s.Binary = filepath.Join(s.Home, "stint")
	// A link, because a copy that this process has open for writing cannot be run while it forks.
	check(t, os.Link(build, s.Binary+".new"))
	check(t, os.Rename(s.Binary+".new", s.Binary))
}

// using returns the service's user with another binary.
func using(s *stintbin.Service, build string) *stintbin.User {
	user := s.User
	user.Binary = build
	return &user
}
