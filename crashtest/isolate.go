package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

const (
	stageVariable = "STINT_CRASHTEST_STAGE"
	stageInit     = "init"
	stageIsolated = "isolated"
)

// isolate runs this program again with mounts and process ids of its own. However it ends,
// the kernel then removes every mount that it made and every process that it started.
// It exits as that run does.
func isolate() error {
	again := exec.Command("/proc/self/exe", os.Args[1:]...)
	again.Stdout, again.Stderr = os.Stdout, os.Stderr
	if os.Getenv(stageVariable) != stageInit {
		again.Env = append(os.Environ(), stageVariable+"="+stageInit)
		again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
		// The pipe closes when this process ends, even by SIGKILL, and that ends the namespace.
		lifeline, err := again.StdinPipe()
		if err != nil {
			return err
		}
		defer lifeline.Close()
	} else {
		again.Env = append(os.Environ(), stageVariable+"="+stageIsolated)
		if err := syscall.Mount("proc", "/proc", "proc", 0, ""); err != nil {
			return fmt.Errorf("mount /proc: %w", err)
		}
		go func() {
			_, _ = os.Stdin.Read(make([]byte, 1))
			os.Exit(1)
		}()
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if err := again.Start(); err != nil {
		return fmt.Errorf("make mount and pid namespaces: %w", err)
	}
	go func() { _ = again.Process.Signal(<-signals) }()
	// Runners outlive their services and are left to the namespace's first process, so wait for any child.
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case pid == again.Process.Pid:
			os.Exit(status.ExitStatus())
		case err != nil && !errors.Is(err, syscall.EINTR):
			return err
		}
	}
}
