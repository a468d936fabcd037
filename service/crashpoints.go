//go:build crashpoints

package service

import (
	"fmt"
	"os"
	"time"

	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/sequencer"
)

// stepAfter is how often a test build's wall clock is read before it steps. A step
// before the service's first event would pass for time spent down.
const stepAfter = 10

// A test build learns the events' types, and takes its wall clock from
// STINT_CRASH_CLOCK: the seconds that it is off before its step, and after.
func init() {
	crashpoint.TypeOf = func(data []byte) string {
		event, err := new(projection.Decoder).Decode(0, data)
		if err != nil {
			panic(err)
		}
		return event.Body.Type().String()
	}
	var clock steppingClock
	if _, err := fmt.Sscan(os.Getenv("STINT_CRASH_CLOCK"), &clock.before, &clock.after); err == nil {
		newClock = func() sequencer.Clock {
			clock.Clock = sequencer.NewSystemClock()
			return &clock
		}
	}
}

type steppingClock struct {
	sequencer.Clock
	before, after, readings int
}

func (c *steppingClock) Now() (time.Duration, time.Time) {
	elapsed, wall := c.Clock.Now()
	if c.readings++; c.readings <= stepAfter {
		return elapsed, wall.Add(time.Duration(c.before) * time.Second)
	}
	return elapsed, wall.Add(time.Duration(c.after) * time.Second)
}
