// Package service wires Stint's parts together, and starts and stops them in order.
package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/service/diagnosis"
	"github.com/stint/stint/service/httpapi"
	"github.com/stint/stint/service/metrics"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/query"
	"github.com/stint/stint/service/sequencer"
	"github.com/stint/stint/service/server"
	"github.com/stint/stint/service/store"
)

// newClock is replaced only in a build with crash points.
var newClock = sequencer.NewSystemClock

// Run serves until ctx ends or a client asks for a stop, and then stops in order. It
// returns an error if it cannot start, or if the disk fails.
func Run(ctx context.Context, config Config) error {
	if err := config.check(); err != nil {
		return err
	}
	recorder, err := diagnosis.New(config.RecentLog, config.FlightRecorder)
	if err != nil {
		return err
	}
	defer recorder.Close()
	storage, state, err := store.Open(config.Dir, store.Options{
		Logger: config.Logger, SegmentBytes: int(config.SegmentBytes), SnapshotEvery: config.SnapshotEvery,
		KeepEvents: config.KeepEvents, KeepEventBytes: config.KeepEventBytes,
	})
	if err != nil {
		return err
	}
	// The store's lock is held from here on, so any socket in the way is no longer in use by this directory.
	listeners, err := listenAll(&config)
	if err != nil {
		return errors.Join(err, storage.Close())
	}
	if listeners.remote != nil {
		defer listeners.remote.Release()
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	own, disk, runners := protocol.UserIdentity(os.Geteuid()), newDiskGuard(&config), newRunners(&config)
	counts, status := metrics.New(), config.status()
	status.HTTPSocket = listeners.http.path
	writer := sequencer.New(state, storeLog{storage, counts}, sequencer.Options{
		Limits: config.Limits, Lease: config.Lease, Slots: config.Slots, MaxOutput: config.MaxOutput, Identity: own, Logger: config.Logger,
		IsAdmin:      func(identity string) bool { return server.IsAdmin(identity, own) },
		CheckCommand: runners.checkCommand, CheckDisk: disk.check, NeedRunner: runners.need, Clock: newClock(),
	})
	connections, handshakes := config.bounds()
	front, err := server.New(server.Options{
		Sequencer: writer, Store: storage, Logger: config.Logger, Identity: own, Shared: config.Shared,
		MaxConnections: connections, MaxUserConnections: config.MaxUserConnections,
		MaxOutput: config.MaxOutput, CheckDisk: disk.check, Status: status, Metrics: counts, Recorder: recorder, Stop: stop,
	})
	if err != nil {
		listeners.close()
		return errors.Join(err, storage.Close())
	}
	web := httpapi.New(front, counts, config.Logger)

	var background sync.WaitGroup
	maintaining, endMaintenance := context.WithCancel(context.Background())
	if err = writer.Start(Build(), os.Getpid(), config.Paused); err == nil {
		background.Go(func() { front.ServeUnix(listeners.frames.UnixListener) })
		background.Go(func() { web.Serve(listeners.http.UnixListener) })
		if listeners.remote != nil {
			background.Go(func() { listeners.remote.Serve(front, handshakes) })
		}
		background.Go(func() { storage.Maintain(maintaining, writer.Freeze) })
		config.Logger.Info().Str("dir", config.Dir).Str("socket", config.Socket).Str("build", Build()).Int("pid", os.Getpid()).Msg("serving")
		if config.Ready != nil {
			config.Ready()
		}
		err = serve(ctx, &config, writer, storage)
	}

	// A start or stop that meets a failed disk is refused as a client would be. For the service it is no refusal.
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		err = errors.New(refusal.Message)
	}

	runners.close()
	listeners.close()
	background.Go(web.Close)
	front.Close()
	endMaintenance()
	background.Wait()
	crashpoint.Hit("stop.before-seal")
	if closeErr := storage.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		config.Logger.Info().Msg("stopped")
	}
	return err
}

// serve returns once the sequencer has closed, by a stop or by a failure.
func serve(ctx context.Context, config *Config, writer *sequencer.Sequencer, storage *store.Store) error {
	await := func(done <-chan struct{}) (err error) {
		select {
		case <-done:
			return nil
		case err = <-writer.Failed():
		case err = <-storage.Failed():
			writer.Fail(err)
		}
		return fmt.Errorf("storage failed, so the service stops: %w", err)
	}
	if err := await(ctx.Done()); err != nil {
		return err
	}
	config.Logger.Info().Stringer("drain", config.Drain).Msg("stopping")
	if err := writer.BeginStop(nil); err != nil {
		return err
	}
	draining, drained := context.WithTimeout(context.Background(), config.Drain)
	defer drained()
	go func() {
		select {
		case <-writer.Drained():
			drained()
		case <-draining.Done():
		}
	}()
	if err := await(draining.Done()); err != nil {
		return err
	}
	return writer.Stop()
}

func (c *Config) status() protocol.Status {
	status := protocol.Status{Build: Build(), Pid: os.Getpid(), Dir: c.Dir}
	for _, setting := range c.Settings() {
		status.Settings = append(status.Settings, protocol.Setting{Name: setting.Name, Value: setting.Value.String()})
	}
	return status
}

// storeLog is the store as the sequencer sees it.
type storeLog struct {
	*store.Store
	counts *metrics.Registry
}

func (l storeLog) Commit(batch *eventlog.Batch) error {
	events, bytes, began := batch.Len(), batch.Size(), time.Now()
	err := l.Store.Commit(batch)
	l.counts.Committed(events, bytes, time.Since(began))
	return err
}

func (l storeLog) Bodies() query.Bodies { return l.Cursor() }
