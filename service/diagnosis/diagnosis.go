// Package diagnosis makes the bundle that `stint debug` saves.
//
// Nothing here reads a job. Profiles and traces hold code addresses and counts, and no memory.
package diagnosis

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"sync"
	"time"

	"github.com/stint/stint/service/protocol"
)

const (
	// traceBytes is as much trace as the recorder aims to keep.
	traceBytes = 8 << 20
	// statusPatience bounds the wait for a status, since a service that is stuck is the one to look into.
	statusPatience = 2 * time.Second
)

// Recorder makes bundles of this process, one at a time.
type Recorder struct {
	log *RecentLog

	busy   sync.Mutex
	flight *trace.FlightRecorder
}

// New returns a recorder. With alwaysTrace its bundles show the time before they were asked for.
func New(log *RecentLog, alwaysTrace bool) (*Recorder, error) {
	r := &Recorder{log: log, flight: trace.NewFlightRecorder(trace.FlightRecorderConfig{MinAge: protocol.MaxProfile, MaxBytes: traceBytes})}
	if alwaysTrace {
		return r, r.flight.Start()
	}
	return r, nil
}

// Close ends tracing.
func (r *Recorder) Close() {
	r.busy.Lock()
	defer r.busy.Unlock()
	r.flight.Stop()
}

// Bundle watches the process for a while, or until ctx ends. known is the part of a status that never changes.
func (r *Recorder) Bundle(ctx context.Context, watch time.Duration, known protocol.Status, status func() (*protocol.Status, error)) (*protocol.Bundle, error) {
	if watch < 0 || watch > protocol.MaxProfile {
		return nil, protocol.Errorf(protocol.Invalid, "a profile lasts from 0 to %s, not %s", protocol.MaxProfile, watch)
	}
	if !r.busy.TryLock() {
		return nil, protocol.Errorf(protocol.Unavailable, "another debug bundle is being made")
	}
	defer r.busy.Unlock()

	b := newArchive()
	b.add("build.json", indented(struct {
		Build    string `json:"build"`
		Go       string `json:"go"`
		Arch     string `json:"arch"`
		CPUs     int    `json:"cpus"`
		Protocol int    `json:"protocol"`
	}{known.Build, runtime.Version(), runtime.GOARCH, runtime.GOMAXPROCS(0), protocol.Version}))
	b.add("settings.json", indented(known.Settings))
	// Level 2 would print the words of each call's arguments, which can be a job's bytes.
	b.add("goroutines.txt", profile("goroutine", 1))
	b.add("heap.pprof", profile("heap", 0))
	b.add("status.json", patiently(status))

	var history bytes.Buffer
	var traceErr error
	always := r.flight.Enabled()
	if always {
		_, traceErr = r.flight.WriteTo(&history) // now, before watching pushes the past out
	} else if traceErr = r.flight.Start(); traceErr == nil {
		defer r.flight.Stop()
	}
	b.add("cpu.pprof", func(out *bytes.Buffer) error { return profileCPU(ctx, watch, out) })
	if !always && traceErr == nil {
		_, traceErr = r.flight.WriteTo(&history)
	}
	if r.log != nil {
		b.add("service.log", func(out *bytes.Buffer) error { _, err := out.Write(r.log.lines()); return err })
	}
	b.add("trace.out", func(out *bytes.Buffer) error { *out = history; return traceErr })
	return b.finish()
}

func profileCPU(ctx context.Context, watch time.Duration, out *bytes.Buffer) error {
	if err := pprof.StartCPUProfile(out); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(watch):
	case <-ctx.Done():
	}
	return nil
}

func profile(name string, level int) part {
	return func(out *bytes.Buffer) error { return pprof.Lookup(name).WriteTo(out, level) }
}

func indented[T any](value T) part {
	return func(out *bytes.Buffer) error {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
}

func patiently(ask func() (*protocol.Status, error)) part {
	return func(out *bytes.Buffer) error {
		var status *protocol.Status
		answered := make(chan error, 1)
		go func() {
			var err error
			status, err = ask()
			answered <- err
		}()
		select {
		case err := <-answered:
			if err != nil {
				return err
			}
			return indented(status)(out)
		case <-time.After(statusPatience):
			return fmt.Errorf("the sequencer did not answer within %s", statusPatience)
		}
	}
}
