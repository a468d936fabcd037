package service

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/diagnosis"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
)

// Config is everything that a service can be told. Begin with Defaults. Settings says what each field is for.
type Config struct {
	// Dir is the data directory. Socket defaults to stint.sock in it.
	Dir, Socket string
	// Listen is the TCP address for other machines, or empty for none.
	Listen         string
	Shared, Paused bool
	Slots          int
	Lease, Drain   time.Duration
	projection.Limits
	MaxOutput                          int64
	MaxConnections, MaxUserConnections int
	DiskReserve                        int64
	KeepEvents                         time.Duration
	KeepEventBytes                     int64
	SegmentBytes                       int64
	SnapshotEvery                      int
	FlightRecorder                     bool

	Logger zerolog.Logger
	// RecentLog, if Logger writes to it too, goes into debug bundles.
	RecentLog *diagnosis.RecentLog
	// Ready, if set, is called once the service answers.
	Ready func()
}

// Defaults returns a configuration that lacks only Dir.
func Defaults() Config {
	return Config{
		Slots: runtime.NumCPU(), Lease: 30 * time.Second, Drain: 10 * time.Second,
		Limits: projection.Limits{
			QueueJobs: 1_000_000, QueueBytes: 4 << 30, UserJobs: 250_000, UserBytes: 1 << 30,
			KeepFor: 7 * 24 * time.Hour, KeepJobs: 10_000_000, KeepBytes: 32 << 30,
			KeepKeys: 24 * time.Hour, KeepLibraryKeys: 2 * time.Minute,
		},
		MaxOutput: 4 << 30, MaxConnections: 16_384, MaxUserConnections: 1024, DiskReserve: 256 << 20,
		KeepEvents: store.DefaultKeepEvents, KeepEventBytes: store.DefaultKeepEventBytes, SnapshotEvery: store.DefaultSnapshotEvery,
		Logger: zerolog.Nop(),
	}
}

// check completes the paths and refuses what cannot work.
func (c *Config) check() (err error) {
	if c.Dir == "" {
		return protocol.Errorf(protocol.Invalid, "the service needs a data directory")
	}
	var dirErr, socketErr error
	c.Dir, dirErr = filepath.Abs(c.Dir)
	c.Socket, socketErr = filepath.Abs(cmp.Or(c.Socket, filepath.Join(c.Dir, protocol.SocketName)))
	if err := errors.Join(dirErr, socketErr); err != nil {
		return err
	}
	if c.Shared && strings.HasPrefix(c.Socket, c.Dir+"/") {
		return protocol.Errorf(protocol.Invalid, "--shared needs a --socket outside the data directory, which other users cannot enter")
	}
	if _, _, err := net.SplitHostPort(c.Listen); err != nil && c.Listen != "" {
		return protocol.Errorf(protocol.Invalid, "--listen takes HOST:PORT, or :PORT for every address, not %.100q", c.Listen)
	}
	for _, setting := range c.Settings() {
		if setting.tooSmall != "" {
			return protocol.Errorf(protocol.Invalid, "the setting %s is %s, and must be at least %s", setting.Name, setting.Value, setting.tooSmall)
		}
	}
	if longest := max(c.Lease, c.KeepFor, c.KeepKeys, c.KeepLibraryKeys, c.KeepEvents); longest > protocol.MaxDuration {
		return protocol.AsError(fmt.Errorf("a setting of %s is past the bound of 50 years", longest), protocol.Invalid)
	}
	return nil
}
