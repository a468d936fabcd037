package sequencer

import (
	"time"

	"golang.org/x/sys/unix"
)

// Clock is the sequencer's sense of time. It is used only under the sequencer's lock.
type Clock interface {
	// Now returns the time since some fixed moment, which never steps, and the wall time, which may.
	Now() (elapsed time.Duration, wall time.Time)
	// Alarm asks for one call of ring after d, in place of any earlier alarm.
	Alarm(d time.Duration, ring func())
}

// stepThreshold is how far the wall clock must move against log time to count as a step.
const stepThreshold = time.Second

type systemClock struct {
	start time.Time
	timer *time.Timer
	// Go's monotonic clock stands still while the machine sleeps, which would make a night's
	// sleep look like a step. slept is added to it, and is read again when the two clocks part.
	slept, sleptAtStart, gap time.Duration
}

// NewSystemClock returns the machine's clock.
func NewSystemClock() Clock { return &systemClock{start: time.Now(), sleptAtStart: timeAsleep()} }

func (c *systemClock) Now() (time.Duration, time.Time) {
	now := time.Now()
	elapsed := now.Sub(c.start)
	if gap := time.Duration(now.UnixNano()-c.start.UnixNano()) - elapsed; (gap - c.gap).Abs() > stepThreshold/2 {
		c.gap, c.slept = gap, max(c.slept, timeAsleep()-c.sleptAtStart)
	}
	return elapsed + c.slept, now
}

func timeAsleep() time.Duration {
	var awake, total unix.Timespec
	// Linux has had both clocks for longer than Go has supported it.
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &total)
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &awake)
	return time.Duration(total.Nano() - awake.Nano())
}

func (c *systemClock) Alarm(d time.Duration, ring func()) {
	if c.timer != nil {
		c.timer.Stop()
	}
	c.timer = time.AfterFunc(d, ring)
}
