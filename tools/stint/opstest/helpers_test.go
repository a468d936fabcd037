// Package opstest tests what an operator does with the real binary: run it under
// systemd's units, upgrade it, roll it back and diagnose it.
package opstest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Fatalf("no %q in:\n%.3000s", want, text)
		}
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func status(t testing.TB, s *stintbin.Service) protocol.Status {
	t.Helper()
	return stintbin.JSON[protocol.Status](t, s.OK("status", "--json"))[0]
}

// contents returns the regular files beneath dir, by their paths from it.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[name] = read(t, filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

// startHeldJob returns once a job runs that will print "done" only after release.
func startHeldJob(t *testing.T, s *stintbin.Service, name string) (id string, release func()) {
	t.Helper()
	id = s.OK("submit", "--shell", "--", "echo began; until test -e "+name+"; do sleep 0.05; done; echo done")
	stintbin.Eventually(t, "job "+id+" to begin", func() bool { return s.Run("logs", id).Stdout == "began\n" })
	return id, func() { check(t, os.WriteFile(filepath.Join(s.Home, name), nil, 0o600)) }
}

func finishesItsFirstAttempt(t *testing.T, s *stintbin.Service, id string) {
	t.Helper()
	same(t, "job "+id+"'s attempt", s.Await(id, protocol.Succeeded).Attempt, 1)
	same(t, "its output", s.OK("logs", id), "began\ndone")
}
