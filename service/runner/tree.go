package runner

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// grace is the time between SIGTERM and SIGKILL, and how long SIGKILL is given to work.
const grace = 5 * time.Second

// becomeSubreaper makes orphaned descendants children of this process rather than of init.
func becomeSubreaper() error {
	return os.NewSyscallError("become a subreaper", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// reapAny collects one child that has ended, or returns pid 0. A subreaper without
// children has no descendants at all.
func reapAny() (pid int, status unix.WaitStatus, children bool) {
	pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
	return max(pid, 0), status, !errors.Is(err, unix.ECHILD)
}

// descendants lists this process's descendants, parents first, without the spared and theirs.
// It reads all of /proc, since not every kernel lists a process's children.
func descendants(spared map[int]bool) []int {
	entries, _ := os.ReadDir("/proc") // callers try again for as long as anything is left
	children := map[int][]int{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && !spared[pid] {
			_, parent := statusOf(pid)
			children[parent] = append(children[parent], pid)
		}
	}
	found := []int{os.Getpid()}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i])
	}
	return found[1:]
}

// statusOf returns a process's state letter and its parent, or nothing if it is gone.
func statusOf(pid int) (state string, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The name before the last ")" is the process's own choice.
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return state, parent
}

// running is false for a zombie too, which an init that reaps nothing keeps for ever.
func running(pid int) bool {
	state, _ := statusOf(pid)
	return state != "" && state != "Z"
}

// persist calls try until it reports true, for at most the grace period.
func persist(try func() bool) {
	deadline := time.Now().Add(grace)
	for pause := time.Millisecond; !try() && time.Now().Before(deadline); pause = min(2*pause, 100*time.Millisecond) {
		time.Sleep(pause)
	}
}

// Enclosing returns the flags with which the stint command reaches the service whose job
// this process is part of, or nil outside a job. They are its slot's arguments, so the
// job's environment need not carry them.
func Enclosing() []string {
	if os.Getenv(JobVariable) == "" {
		return nil
	}
	for pid := os.Getppid(); pid > 0; _, pid = statusOf(pid) {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if flags, ok := strings.CutPrefix(string(line), programName+"\x00"+roleSlot+"\x00"); ok {
			return strings.FieldsFunc(flags, func(r rune) bool { return r == 0 })
		}
	}
	return nil
}
