//go:build crashpoints

// Package crashpoint names the places where a test build can kill the process.
//
// STINT_CRASH=name[@type][:n] sends SIGKILL at the nth hit of that point. With a type,
// only the hits count that belong to a commit with such an event.
//
// STINT_CRASH_TRACE names a file that gets a copy of each commit before the log does:
//
//	u64 first sequence number | u32 length | events, each after its length as a uvarint
//
// A record of twelve zeros says that the process died at its point. Integers are little-endian.
package crashpoint

import (
	"encoding/binary"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// linger lets the other goroutines run on before the kill, so that an answer
// which was let out too early does reach its client.
const linger = 500 * time.Microsecond

// TypeOf names an event's type. The log does not know types, so the service sets it.
var TypeOf func(event []byte) string

var (
	target, targetType, fatalHit = parse(os.Getenv("STINT_CRASH"))
	hits                         atomic.Int64
	latestHoldsType              atomic.Bool
)

func parse(setting string) (name, eventType string, n int64) {
	point, count, counted := strings.Cut(setting, ":")
	name, eventType, _ = strings.Cut(point, "@")
	if !counted {
		return name, eventType, 1
	}
	n, err := strconv.ParseInt(count, 10, 64)
	if err != nil || n < 1 {
		panic("STINT_CRASH must be name[@type][:n] with n from 1, not " + setting)
	}
	return name, eventType, n
}

// Hit marks a crash point. The name must be a literal: the harness lists the
// points from the source.
func Hit(name string) { hit(name, Latest(), func() {}) }

// HitAfter is Hit for a point inside an operation. It calls begin, which does
// the first part of that operation, only when the process is about to die here.
func HitAfter(name string, begin func()) { hit(name, Latest(), begin) }

// HitFor is Hit for a point that belongs to a commit which may no longer be the latest.
func HitFor(name string, commit Mark) { hit(name, commit, func() {}) }

func hit(name string, commit Mark, begin func()) {
	if name != target || targetType != "" && !commit.holdsType || hits.Add(1) != fatalHit {
		return
	}
	begin()
	trace(0, nil)
	time.Sleep(linger)
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}

// Mark stands for a commit.
type Mark struct{ holdsType bool }

// Writing announces a commit: its first sequence number, and its events as the log frames them.
func Writing(seq uint64, events []byte) {
	trace(seq, events)
	holds := false
	for len(events) > 0 && targetType != "" && !holds {
		length, n := binary.Uvarint(events)
		holds, events = TypeOf(events[n:][:length]) == targetType, events[n:][length:]
	}
	latestHoldsType.Store(holds)
}

// Latest returns the mark of the commit that was announced last.
func Latest() Mark { return Mark{latestHoldsType.Load()} }

var traceFile = sync.OnceValue(func() *os.File {
	path := os.Getenv("STINT_CRASH_TRACE")
	if path == "" {
		return nil
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		panic(err)
	}
	return f
})

func trace(seq uint64, events []byte) {
	if traceFile() == nil {
		return
	}
	record := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, seq), uint32(len(events)))
	if _, err := traceFile().Write(append(record, events...)); err != nil {
		panic(err)
	}
}
