// Package runner runs commands, handlers and the computed kinds, outside the service.
//
//	service (Supervisor)
//	  runner, one for each user: a worker on the public client library
//	    slot, one for each running job: a subreaper, so nothing that the job starts gets away
//	      the command and its descendants
//
// Runners and slots are the service's own binary, started again; see Reexec.
package runner

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// self names this very binary, even after the file has been replaced or removed.
	self = "/proc/self/exe"
	// roleVariable tells a runner or slot from a program that merely got the same arguments.
	roleVariable = "STINT_PROCESS"
	programName  = "stint"
	roleRunner   = "runner"
	roleSlot     = "slot"
)

// Reexec must be the first call of any program that uses this package. In a process that was
// started as a runner or a slot it does that work and exits; in any other it returns.
func Reexec() {
	role := os.Getenv(roleVariable)
	run := map[string]func() error{roleRunner: runRunner, roleSlot: runSlot}[role]
	if run == nil || len(os.Args) < 2 || os.Args[1] != role {
		return
	}
	_ = os.WriteFile("/proc/self/comm", []byte(programName+"-"+role), 0) // or top would show "exe"
	if err := run(); err != nil {
		fmt.Fprintf(os.Stderr, "stint %s: %v\n", role, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// reexecCommand prepares a runner or slot, in its own session and with no environment.
func reexecCommand(role string, args ...string) *exec.Cmd {
	return &exec.Cmd{
		Path: self, Args: append([]string{programName, role}, args...),
		Env: []string{roleVariable + "=" + role}, Dir: "/",
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}

// pace tunes the Go runtime of a process that wakes briefly for each job. Left alone, its
// scheduler costs a short command more than the process's own work does.
type pace struct {
	procs      int
	timerSlack time.Duration
}

var (
	// One processor means no hand-offs between threads, and the slack keeps the runtime's
	// monitor thread from polling every 20 µs after each wake-up.
	runnerPace = pace{procs: 1, timerSlack: 2 * time.Millisecond}
	// With a second, idle processor the runtime leaves a short blocking call alone. The
	// slack is the kernel's default, since jobs inherit it.
	slotPace = pace{procs: 2, timerSlack: 50 * time.Microsecond}
)

func (p pace) start(cmd *exec.Cmd) error {
	cmd.Env = append(cmd.Env, "GOMAXPROCS="+strconv.Itoa(p.procs))
	runtime.LockOSThread() // a child has the slack of the thread that forks it
	defer runtime.UnlockOSThread()
	setSlack := func(d time.Duration) { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(d), 0, 0, 0) }
	setSlack(p.timerSlack)
	defer setSlack(0) // back to the thread's default
	return cmd.Start()
}

// WithholdDescriptors keeps what this process inherited from reaching its children.
// What Go opens is already marked so.
func WithholdDescriptors() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
