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
	"strconv"
	"syscall"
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

// withholdDescriptors keeps what this process inherited from reaching its children.
// What Go opens is already marked so.
func withholdDescriptors() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
