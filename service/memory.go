package service

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// TuneCollector makes the process collect garbage when its heap has grown by an eighth, or by
// 16 MiB if that is more. Go's default lets the heap double, and so would double the cost of a
// backlog, whose rows have no pointers and are cheap to pass over. GOGC, if set, stands instead.
// It is for a process that does nothing but serve.
func TuneCollector() {
	if os.Getenv("GOGC") == "" {
		retune(struct{}{})
	}
}

func retune(struct{}) {
	const leastGrowth, leastPercent, smallestHeap = 16 << 20, 12, 4 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(int(100*leastGrowth/max(live[0].Value.Uint64(), smallestHeap)), leastPercent))
	runtime.AddCleanup(new(*byte), retune, struct{}{}) // garbage at once, so this runs after each collection
}
