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
