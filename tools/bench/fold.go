package main

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/store"
)

// measureFold writes a log with the batch workload, and folds all of it into an empty state, using no snapshot.
func measureFold(ctx context.Context, b *bench, _, dir string) ([]reading, error) {
	s, err := b.startStint(ctx, dir)
	if err != nil {
		return nil, err
	}
	jobs, fill := newLedger(payloadBytes, b.count(mostJobs)), filling
	fill.within = b.duration(loadTime)
	wrote, err := b.drive(ctx, s, jobs, fill)
	s.stop()
	if err != nil {
		return nil, err
	}
	defer debug.SetGCPercent(debug.SetGCPercent(100)) // Go's default, as in the tools that fold
	debug.FreeOSMemory()
	began, state := time.Now(), projection.New()
	archive, err := store.OpenArchive(s.data())
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	if err = archive.Fold(state, nil); err == nil && state.Len() != jobs.submitted() {
		err = fmt.Errorf("the fold has %d jobs, not %d", state.Len(), jobs.submitted())
	}
	wrote.system = writeRate
	return []reading{{row: rowFold, unit: perSecond, value: float64(state.Len()) / time.Since(began).Seconds()}, wrote.of(rowFold)}, err
}
