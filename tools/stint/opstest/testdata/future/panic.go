package main

import (
	"os"
	"os/signal"
	"syscall"
)

// This build has a bug, which SIGUSR1 sets off.
func init() {
	told := make(chan os.Signal, 1)
	signal.Notify(told, syscall.SIGUSR1)
	go func() {
		var counts map[os.Signal]int
		counts[<-told]++
	}()
}
