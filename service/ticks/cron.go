package ticks

import "time"

// longestGap bounds the years between two ticks: 29 February on one weekday, across a century.
const longestGap = 41

// set has bit n for each value n of a field.
type set uint64

func (s set) has(n int) bool { return s&(1<<n) != 0 }

// Cron is a parsed expression in its time zone.
type Cron struct {
	minutes, hours, days, months, weekdays set
	// eitherDay is crontab's rule: when both day fields are restricted, one match is enough.
	eitherDay bool
	fixedHour bool
	zone      *time.Location
}

// FixedHour reports whether the expression names its hours, and so keeps to the wall
// clock when that is changed. One with a wildcard hour keeps its pace.
func (c *Cron) FixedHour() bool { return c.fixedHour }

// Next returns the first tick after the given time, in the expression's zone.
//
// With a fixed hour, a time that a clock change skips fires at the change, and a time that it
// repeats fires the first time only. With a wildcard hour, every matching time that the clock
// shows fires.
func (c *Cron) Next(after time.Time) time.Time {
	// Each turn looks at one stretch of time in which the zone's offset stays the same.
	for from := after.Add(time.Nanosecond).In(c.zone); ; {
		start, end := from.ZoneBounds()
		if !end.IsZero() && !end.After(from) {
			end = from.Add(24 * time.Hour) // for far dates the bounds leave out a leap year's last day
		}
		offset := offsetAt(from)
		earliest := from.UTC().Add(offset)
		if c.fixedHour && !start.IsZero() {
			// reached is what the clock would have shown at start, had it not been changed.
			reached := start.UTC().Add(offsetAt(start.Add(-time.Nanosecond)))
			if from.Equal(start) || reached.After(earliest) {
				earliest = reached
			}
		}
		tick := c.nextOnClock(earliest).Add(-offset).In(c.zone)
		if tick.Before(from) {
			return from // the change skipped it
		}
		if end.IsZero() || tick.Before(end) {
			return tick
		}
		from = end
	}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// nextOnClock returns the first matching clock reading from earliest on, or zero if there
// is none. Readings are written as UTC, which has no changes.
func (c *Cron) nextOnClock(earliest time.Time) time.Time {
	t := earliest.Add(time.Minute - time.Nanosecond).Truncate(time.Minute)
	for limit := t.AddDate(longestGap, 0, 0); t.Before(limit); {
		switch year, month, day := t.Date(); {
		case !c.months.has(int(month)):
			t = time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
		case !c.firesOn(day, t.Weekday()):
			t = time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC)
		case !c.hours.has(t.Hour()):
			t = t.Truncate(time.Hour).Add(time.Hour)
		case !c.minutes.has(t.Minute()):
			t = t.Add(time.Minute)
		default:
			return t
		}
	}
	return time.Time{}
}

func (c *Cron) firesOn(day int, weekday time.Weekday) bool {
	if c.eitherDay {
		return c.days.has(day) || c.weekdays.has(int(weekday))
	}
	return c.days.has(day) && c.weekdays.has(int(weekday))
}
