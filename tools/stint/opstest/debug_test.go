package opstest

import (
	"archive/zip"
	"compress/gzip"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/tools/stint/stintbin"
)

// unpack returns a bundle's files, with the profiles decompressed too.
func unpack(t *testing.T, path string) map[string]string {
	t.Helper()
	bundle, err := zip.OpenReader(path)
	check(t, err)
	defer bundle.Close()
	files := map[string]string{}
	for _, file := range bundle.File {
		reader, err := file.Open()
		if check(t, err); strings.HasSuffix(file.Name, ".pprof") {
			reader, err = gzip.NewReader(reader)
			check(t, err)
		}
		data, err := io.ReadAll(reader)
		check(t, err)
		files[file.Name] = string(data)
	}
	return files
}

func TestABundleHasEveryPartAndNoSecret(t *testing.T) {
	t.Parallel()
	for _, always := range []bool{false, true} {
		t.Run(fmt.Sprint("flight-recorder=", always), func(t *testing.T) {
			t.Parallel()
			s, secret := stintbin.New(t), rand.Text()
			s.Env = append(s.Env, "INHERITED="+secret) // the service's too
			s.Start("--lease", "47s", fmt.Sprint("--flight-recorder=", always))
			s.RunInput(secret, "run", "--stdin", "--env", "GIVEN="+secret, "--key", secret, "--label", secret, "--", "sh", "-c", "cat; env >&2", secret)
			s.Exits(127, "run", "--", "/"+secret)
			s.OK("submit", "--kind", "mine", "--payload", secret)
			s.Exits(2, "submit", "--kind", "double", "--payload", secret)
			startHeldJob(t, s, secret)
			same(t, "the first job's output", s.OK("logs", "1"), secret)

			path := filepath.Join(s.Home, s.OK("debug", "--profile", "50ms"))
			info, err := os.Stat(path)
			check(t, err)
			same(t, "mode", info.Mode(), fs.FileMode(0o600))
			files := unpack(t, path)
			wanted := map[string]string{
				"build.json": status(t, s).Build, "settings.json": "47s", "status.json": `"running": 1`, "goroutines.txt": "ServeUnix",
				"heap.pprof": "inuse_space", "cpu.pprof": "nanoseconds", "trace.out": "ServeUnix", "service.log": `"serving"`,
			}
			same(t, "files", slices.Sorted(maps.Keys(files)), slices.Sorted(maps.Keys(wanted)))
			for name, data := range files {
				contains(t, data, wanted[name])
				if strings.Contains(data, secret[:8]) || strings.Contains(data, hex.EncodeToString([]byte(secret[:8]))) {
					t.Errorf("%s holds the secret", name)
				}
			}
			same(t, "the trace shows the commits from before", strings.Contains(files["trace.out"], "eventlog.(*Log).Commit"), always)
			s.OK("debug", "--profile", "0", "again.zip")
		})
	}
}

func TestARefusedDebugLeavesNoFileAndReplacesNone(t *testing.T) {
	t.Parallel()
	s := stintbin.StartShared(t)
	s.OK("debug", "--profile", "0", "first.zip")
	before := contents(t, s.Home)
	contains(t, s.Exits(2, "debug", "first.zip").Stderr, "exists")
	contains(t, s.Exits(2, "debug", "--profile", "2m", "long.zip").Stderr, "1m")
	same(t, "the first bundle", read(t, filepath.Join(s.Home, "first.zip")), before["first.zip"])
	same(t, "files", len(contents(t, s.Home)), len(before))

	other := s.As(60001)
	contains(t, other.Exits(1, "debug").Stderr, "forbidden")
	same(t, "the other user's files", len(contents(t, other.Home)), 0)
}

func TestAPanicLeavesACrashFileWithTheBuildID(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	s.Binary = futureBuild(t)
	s.OK("serve", "--detach")
	before := status(t, s)
	check(t, syscall.Kill(before.Pid, syscall.SIGUSR1))
	stintbin.Eventually(t, "the service to die", func() bool { return len(s.Processes()) == 0 })
	files, _ := filepath.Glob(filepath.Join(s.Dir, "crash-*"))
	same(t, "crash files", len(files), 1)
	contains(t, read(t, files[0]), before.Build, "panic: assignment to entry in nil map", "[running]:\nmain.init")
}

// BenchmarkFlightRecorder reports the service's CPU time for a submit, over 16 connections.
func BenchmarkFlightRecorder(b *testing.B) {
	const connections, ticksPerSecond = 16, 100
	for _, always := range []string{"false", "true"} {
		b.Run(always, func(b *testing.B) {
			s := stintbin.Start(b, "--flight-recorder="+always)
			var senders sync.WaitGroup
			for range connections {
				c := s.Client()
				senders.Go(func() {
					for range b.N / connections {
						if _, err := c.Submit(b.Context(), client.Spec{Kind: "task", Payload: make([]byte, 256)}); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			senders.Wait()
			var user, system float64
			stat := strings.Fields(read(b, fmt.Sprintf("/proc/%d/stat", s.Pid())))
			_, err := fmt.Sscan(stat[13]+" "+stat[14], &user, &system)
			check(b, err)
			b.ReportMetric((user+system)/ticksPerSecond*float64(time.Second)/float64(b.N), "service-cpu-ns/op")
		})
	}
}
