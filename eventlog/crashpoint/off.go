//go:build !crashpoints

// Package crashpoint names the places where a test build can kill the process.
// Without the build tag crashpoints, every call compiles to nothing.
package crashpoint

// Hit marks a crash point. The name must be a literal: the harness lists the
// points from the source.
func Hit(string) {}

// HitAfter is Hit for a point inside an operation. It calls begin, which does
// the first part of that operation, only when the process is about to die here.
func HitAfter(string, func()) {}

// HitFor is Hit for a point that belongs to a commit which may no longer be the latest.
func HitFor(string, Mark) {}

// Mark stands for a commit.
type Mark struct{}

// Writing announces a commit: its first sequence number, and its events as the log frames them.
func Writing(uint64, []byte) {}

// Latest returns the mark of the commit that was announced last.
func Latest() Mark { return Mark{} }
