//go:build crashpoints

// Package crashpoint names the places where a test build can kill the process.
// STINT_CRASH=name[:n] sends SIGKILL at the nth hit of that point.
package crashpoint

import (
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

var (
	target, fatalHit = parse(os.Getenv("STINT_CRASH"))
	hits             atomic.Int64
)

func parse(setting string) (string, int64) {
	name, count, counted := strings.Cut(setting, ":")
	if !counted {
		return name, 1
	}
	n, err := strconv.ParseInt(count, 10, 64)
	if err != nil || n < 1 {
		panic("STINT_CRASH must be name or name:n with n from 1, not " + setting)
	}
	return name, n
}

// Hit marks a crash point. The name must be a literal: the harness lists the
// points from the source.
func Hit(name string) { HitAfter(name, func() {}) }

// HitAfter is Hit for a point inside an operation. It calls begin, which does
// the first part of that operation, only when the process is about to die here.
func HitAfter(name string, begin func()) {
	if name != target || hits.Add(1) != fatalHit {
		return
	}
	begin()
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}
