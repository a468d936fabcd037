package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// cgroup is a directory in the hierarchy that has the memory controller.
type cgroup struct {
	Path string
	// Unified is true for cgroup v2.
	Unified bool
}

func (g cgroup) child(name string) cgroup { return cgroup{filepath.Join(g.Path, name), g.Unified} }
func (g cgroup) parent() cgroup           { return g.child("..") }

func (g cgroup) set(file, value string) error {
	f, err := os.OpenFile(filepath.Join(g.Path, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

// words returns nothing for a file that is not there.
func (g cgroup) words(file string) []string {
	text, _ := os.ReadFile(filepath.Join(g.Path, file))
	return strings.Fields(string(text))
}

// bound sets the memory limit. Swap counts too, where the kernel accounts for it.
func (g cgroup) bound(bytes int64) error {
	size := strconv.FormatInt(bytes, 10)
	limit, extras := "memory.limit_in_bytes", map[string]string{"memory.memsw.limit_in_bytes": size}
	if g.Unified {
		limit, extras = "memory.max", map[string]string{"memory.swap.max": "0", "memory.oom.group": "1"}
	}
	if err := g.set(limit, size); err != nil {
		return err
	}
	for file, value := range extras {
		if err := g.set(file, value); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// ranOut reports whether the kernel killed a process of the group for want of memory.
func (g cgroup) ranOut() bool {
	file := "memory.oom_control"
	if g.Unified {
		file = "memory.events"
	}
	counters := g.words(file)
	i := slices.Index(counters, "oom_kill")
	return i >= 0 && i+1 < len(counters) && counters[i+1] != "0"
}

// spawn calls fork so that the child is in the group from its first instruction.
// The zero cgroup leaves the child in its parent's.
func (g cgroup) spawn(attributes *syscall.SysProcAttr, fork func() error) error {
	switch {
	case g.Path == "":
		return fork()
	case g.Unified:
		dir, err := os.Open(g.Path)
		if err != nil {
			return err
		}
		defer dir.Close()
		attributes.UseCgroupFD, attributes.CgroupFD = true, int(dir.Fd())
		return fork()
	}
	// In v1 a child is born in the group of the thread that forks. That must not be the
	// main thread, whose group pays for this process's memory.
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if unix.Gettid() == unix.Getpid() {
			done <- g.spawn(attributes, fork)
			return
		}
		err := errors.Join(unblockSignals(), g.set("tasks", "0"))
		if err == nil {
			err = fork()
			_ = g.parent().set("tasks", "0") // it came from there; the child has started either way
		}
		done <- err
	}()
	return <-done
}

// subtree lists the group and those beneath it, the deepest first.
func (g cgroup) subtree() (groups []cgroup) {
	_ = filepath.WalkDir(g.Path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() { // a group that has vanished needs nothing more
			groups = append(groups, cgroup{path, g.Unified})
		}
		return nil
	})
	slices.Reverse(groups)
	return groups
}

// remove deletes the group and those beneath it as far as they are empty, and reports whether all were.
func (g cgroup) remove() bool {
	removed := true
	for _, group := range g.subtree() {
		removed = unix.Rmdir(group.Path) == nil && removed
	}
	return removed
}

// destroy kills everything in and beneath the group, and removes it.
func (g cgroup) destroy() {
	persist(func() bool {
		for _, group := range g.subtree() {
			for _, word := range group.words("cgroup.procs") {
				if pid, _ := strconv.Atoi(word); pid > 0 { // 0 stands for one in another namespace
					_ = unix.Kill(pid, unix.SIGKILL)
				}
			}
		}
		return g.remove()
	})
}

func (g cgroup) create() error {
	if err := os.Mkdir(g.Path, 0o755); err != nil {
		return fmt.Errorf("make a cgroup: %w", err)
	}
	return nil
}
