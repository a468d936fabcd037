package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// bench is one run of the tool.
type bench struct {
	options
	root     string   // holds the built programs and every scratch directory
	notes    []string // printed under the results
	failures int
}

func newBench(ctx context.Context, o options) (*bench, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(o.dir, &fs); err != nil {
		return nil, fmt.Errorf("-dir %s: %w", o.dir, err)
	}
	if fs.Type == unix.TMPFS_MAGIC || fs.Type == unix.RAMFS_MAGIC {
		return nil, fmt.Errorf("%s is in memory, where a sync costs nothing; name a directory on a disk with -dir", o.dir)
	}
	b := &bench{options: o}
	parent, err := filepath.Abs(o.dir)
	if err == nil {
		b.root, err = os.MkdirTemp(parent, "stint-bench-")
	}
	if err != nil {
		return nil, err
	}
	err = os.Chmod(b.root, 0o711) // PostgreSQL may run as another user
	switch {
	case err != nil || !chosen(o.systems, stint):
	case o.stint == "":
		b.stint = filepath.Join(b.root, "stint")
		err = goBuild(ctx, "../..", "./tools/stint", b.stint)
	default:
		if b.stint, err = exec.LookPath(o.stint); err == nil {
			b.stint, err = filepath.Abs(b.stint)
		}
	}
	if err != nil {
		_ = os.RemoveAll(b.root)
		return nil, err
	}
	return b, nil
}

func goBuild(ctx context.Context, module, pkg, output string) error {
	fmt.Fprintln(os.Stderr, "building", pkg)
	build := exec.CommandContext(ctx, "go", "build", "-C", module, "-o", output, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // static, as a release is
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s (run this tool from tools/bench): %w\n%s", pkg, err, out)
	}
	return nil
}

// count and duration apply -scale.
func (b *bench) count(n int) int { return max(int(float64(n)*b.scale), 1) }

func (b *bench) duration(d time.Duration) time.Duration {
	return time.Duration(float64(d) * b.scale)
}

// trial takes one measurement in a scratch directory of its own. A failure is noted, and the run goes on.
func (b *bench) trial(ctx context.Context, what string, measure func(ctx context.Context, dir string) ([]reading, error)) []reading {
	if ctx.Err() != nil {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, max(b.duration(20*time.Minute), time.Minute))
	defer cancel()
	var readings []reading
	dir, err := os.MkdirTemp(b.root, "")
	if err == nil {
		defer os.RemoveAll(dir)
		readings, err = measure(limited, dir)
	}
	if err != nil && ctx.Err() == nil {
		b.failures++
		b.notes = append(b.notes, fmt.Sprintf("FAILED %s: %v", what, err))
		fmt.Fprintf(os.Stderr, "%s: FAILED: %v\n", what, err)
	}
	if err != nil {
		return nil
	}
	shown := make([]string, len(readings))
	for i, r := range readings {
		shown[i] = r.unit.format(r.value)
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", what, strings.Join(shown, ", "))
	return readings
}

// settle writes out what earlier work left in the page cache, so that no measurement pays for another's.
func (b *bench) settle() error {
	root, err := os.Open(b.root)
	if err != nil {
		return err
	}
	defer root.Close()
	return unix.Syncfs(int(root.Fd()))
}

// describeRun says how and on what the figures were taken.
func (b *bench) describeRun(took time.Duration) string {
	var system unix.Utsname
	var info unix.Sysinfo_t
	_, _ = unix.Uname(&system), unix.Sysinfo(&info) // neither fails on valid memory
	cpu := runtime.GOARCH
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // not every architecture names its model
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpuinfo); model != nil {
		cpu = string(model[1])
	}
	text := fmt.Sprintf("Rounds: %d. Scale: %g. Run time: %s. Machine: %d cores (%s), %s of memory, Linux %s, %s.",
		b.rounds, b.scale, took.Round(time.Second), runtime.NumCPU(), cpu,
		humanize.IBytes(info.Totalram*uint64(info.Unit)), unix.ByteSliceToString(system.Release[:]), runtime.Version())
	if b.serveArgs != "" {
		text += " Stint also had `" + b.serveArgs + "`."
	}
	return text
}
