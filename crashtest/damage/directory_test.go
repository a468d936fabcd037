package damage

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/service"
	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/stinttest"
	"github.com/stint/stint/tools/stint/stintbin"
)

const segmentBytes = 400

// A tree is a directory's files, by relative path.
type tree map[string]string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readTree(dir string) tree {
	files, root := tree{}, os.DirFS(dir)
	must(0, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(must(fs.ReadFile(root, path)))
		}
		return err
	}))
	return files
}

// become changes a directory that holds the files of from into one that holds these.
func (files tree) become(dir string, from tree) {
	for path := range from {
		if _, kept := files[path]; !kept {
			must(0, os.Remove(filepath.Join(dir, path)))
		}
	}
	for path, data := range files {
		if old, exists := from[path]; !exists || old != data {
			must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700))
			must(0, os.WriteFile(filepath.Join(dir, path), []byte(data), 0o600))
		}
	}
}

func (files tree) paths() []string { return slices.Sorted(maps.Keys(files)) }

func (files tree) count(prefix string) int {
	return len(slices.DeleteFunc(files.paths(), func(path string) bool { return !strings.HasPrefix(path, prefix) }))
}

// sealedDirectory has a real service make a directory with every kind of file, in which
// jobs have their events in a pack, in segments that a snapshot covers, and after the last snapshot.
func sealedDirectory(t *testing.T) tree {
	s := stinttest.Start(t, func(c *service.Config) {
		c.Slots, c.SegmentBytes, c.SnapshotEvery, c.KeepEventBytes = 0, segmentBytes, 6, 1200
	})
	settings := 0
	churnUntil := func(what string, done func() bool) {
		stintbin.Eventually(t, what, func() bool {
			settings++
			must(s.Client.SetQueue(t.Context(), protocol.SetQueue{Name: "other", Capacity: &settings}))
			return done()
		})
	}
	newest := func(kind string) string {
		names := must(filepath.Glob(filepath.Join(s.Config.Dir, kind, "*[0-9]")))
		return slices.Max(append(names, ""))
	}
	finish(t, s.Client, "packed", protocol.OutcomeSucceeded)
	must(s.Client.Submit(t.Context(), client.Spec{Kind: protocol.KindCommand, Key: "waiting", Payload: (&protocol.Command{Argv: []string{"true"}, Dir: "/"}).Payload()},
		func(submit *protocol.Submit) {
			submit.Environment = &protocol.Environment{Vars: []string{"COLOUR=green"}}
		}))
	packed := must(s.Client.Status(t.Context())).Seq
	churnUntil("a pack", func() bool { return must(s.Client.Status(t.Context())).FirstSeq > packed })

	s.Config.KeepEventBytes = 1 << 20
	must(0, s.Restart())
	finish(t, s.Client, "covered", protocol.OutcomeSucceeded)
	covered := filepath.Join(s.Config.Dir, "snapshots", fmt.Sprintf("%020d", must(s.Client.Status(t.Context())).Seq))
	churnUntil("a snapshot", func() bool { return newest("snapshots") > covered })

	s.Config.SnapshotEvery = 1000
	must(0, s.Restart())
	finish(t, s.Client, "failed", protocol.OutcomePermanent)
	finish(t, s.Client, "last", protocol.OutcomeSucceeded)
	must(0, s.Stop())

	files := readTree(s.Config.Dir)
	for prefix, least := range map[string]int{"id": 1, "seal": 1, "log/": 3, "snapshots/": 2, "packs/": 1, "output/": 8} {
		if files.count(prefix) < least {
			t.Fatalf("the directory lacks %s: %v", prefix, files.paths())
		}
	}
	return files
}

// finish takes a new job through one attempt, with output on both streams.
func finish(t *testing.T, c *client.Client, name string, outcome protocol.Outcome) {
	must(c.Submit(t.Context(), client.Spec{Kind: "task", Key: name, Payload: []byte("payload of " + name)}))
	session := must(c.NewSession(client.SessionOptions{Kinds: []string{"task"}, Name: "w"}))
	attempt := must(session.Claim(t.Context(), 1, time.Minute)).Attempts[0]
	must(io.WriteString(attempt.Stdout(), "stdout of "+name))
	must(io.WriteString(attempt.Stderr(), "stderr of "+name))
	report := attempt.Ended(outcome, "")
	report.Result = []byte("result of " + name)
	must(session.ReportAndClaim(t.Context(), []client.Report{report}, 0))
	must(0, session.Close(t.Context()))
}

// A harm is one file's new content, or its deletion.
type harm struct {
	path, how string
	data      *string
}

func (h harm) String() string { return h.path + ", " + h.how }

func (h harm) of(files tree) tree {
	harmed := maps.Clone(files)
	if delete(harmed, h.path); h.data != nil {
		harmed[h.path] = *h.data
	}
	return harmed
}

// harms lists what can be done to one file. The files are smaller than a disk's
// blocks, so small blocks are zeroed too.
func harms(path, data string) []harm {
	all := []harm{{path: path, how: "deleted"}}
	add := func(changed, format string, args ...any) {
		if changed != data {
			all = append(all, harm{path, fmt.Sprintf(format, args...), &changed})
		}
	}
	for at := range len(data) {
		flipped := []byte(data)
		flipped[at] ^= 1 << (at % 8)
		add(string(flipped), "bit %d of byte %d flipped", at%8, at)
		if at%8 == 0 || !strings.HasPrefix(path, "snapshots/") { // they are half of the bytes, and dear to try
			add(data[:at], "cut to %d bytes", at)
		}
		for _, block := range []int{16, 64, 512, 4096} {
			if end := min(at+block, len(data)); at%block == 0 {
				add(data[:at]+strings.Repeat("\x00", end-at)+data[end:], "bytes %d to %d zeroed", at, end)
			}
		}
	}
	return all
}
