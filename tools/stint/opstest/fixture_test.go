package opstest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/store"
	"github.com/stint/stint/tools/stint/stintbin"
)

// A fixture holds data/, a data directory, and what the build that wrote it read from it.
var currentFixture = fmt.Sprint("testdata/format-", eventlog.FormatVersion)

func openFixture(t *testing.T, fixture string) *stintbin.Service {
	s := stintbin.New(t)
	s.Env = append(s.Env, "TZ=UTC")
	check(t, os.CopyFS(s.Dir, os.DirFS(filepath.Join(fixture, "data"))))
	return s
}

// sameJobs lets later builds add fields, and reword a reason around what the worker said.
func sameJobs(t *testing.T, listing, fixture string) {
	t.Helper()
	got, want := stintbin.JSON[map[string]any](t, listing), stintbin.JSON[map[string]any](t, read(t, filepath.Join(fixture, "jobs.jsonl")))
	for i := range min(len(got), len(want)) {
		delete(want[i], "reason")
		maps.DeleteFunc(got[i], func(field string, _ any) bool { return want[i][field] == nil })
	}
	same(t, "jobs", got, want)
	contains(t, listing, fixtureReason)
}

// If this fails, the build has changed what stored bytes mean. Mend the build, not the fixture.
func TestEveryFormatsFixtureOpensToTheSameState(t *testing.T) {
	t.Parallel()
	for format := 1; format <= eventlog.FormatVersion; format++ {
		fixture := fmt.Sprint("testdata/format-", format)
		s := openFixture(t, fixture)
		s.OK("verify")
		same(t, "the state's hash", s.OK("replay", "--hash")+"\n", read(t, filepath.Join(fixture, "hash")))
		sameJobs(t, s.OK("list", "--json"), fixture)

		s.OK("upgrade-format")
		s.Start("--paused", "--keep-for", "2500w", "--keep-events", "2500w", "--lease", "1h")
		sameJobs(t, s.OK("list", "--json"), fixture)
		logs := s.Exits(0, "logs", "1")
		same(t, "output", []string{logs.Stdout, logs.Stderr}, []string{fixtureStdout, fixtureStderr})
		contains(t, s.OK("show", "--env", "--json", "1"), "GREETING=hello")
		same(t, "a result from a pack", s.OK("result", "2"), "42")
		s.Stop()
		s.OK("verify")
	}
}

func TestTheCurrentFixtureHasEveryKindOfEventAndFile(t *testing.T) {
	dir := filepath.Join(currentFixture, "data")
	archive, err := store.OpenArchive(dir)
	check(t, err)
	missing := projection.Types()
	check(t, archive.Events(archive.FirstSeq(), func(event projection.Event) error {
		missing = slices.DeleteFunc(missing, func(kind projection.Type) bool { return kind == event.Body.Type() })
		return nil
	}))
	if len(missing) > 0 {
		t.Errorf("the fixture has no event of the types %v; see TestWriteTheFixture", missing)
	}
	for _, part := range []string{"snapshots", "packs", "output"} {
		if len(contents(t, filepath.Join(dir, part))) == 0 {
			t.Errorf("the fixture has no %s", part)
		}
	}
}
