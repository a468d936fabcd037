// Package human reads what people type and writes what they read: durations,
// times, sizes, users, and job text that must not act on a terminal.
package human

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Units that package time leaves out. A day is always 24 hours.
const (
	Day  = 24 * time.Hour
	Week = 7 * Day
)

func unitNamed(name string) (time.Duration, bool) {
	switch strings.ToLower(name) {
	case "ns":
		return time.Nanosecond, true
	case "us", "µs", "μs":
		return time.Microsecond, true
	case "ms", "msec":
		return time.Millisecond, true
	case "s", "sec", "secs", "second", "seconds":
		return time.Second, true
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute, true
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour, true
	case "d", "day", "days":
		return Day, true
	case "w", "wk", "week", "weeks":
		return Week, true
	}
	return 0, false
}

const numerals = "0123456789."

// ParseDuration reads a length of time such as 90s, 1h30m, 1.5d, "2 weeks", or a bare number of seconds.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.Join(strings.Fields(text), "")
	switch {
	case strings.HasPrefix(rest, "-"):
		return 0, fmt.Errorf("the duration %.60q is negative", text)
	case strings.HasSuffix(rest, "M") && strings.Trim(rest, numerals) == "M":
		return 0, fmt.Errorf("%.60q is ambiguous: write m for minutes, and months as days", text)
	case strings.Trim(rest, numerals) == "" && len(strings.Fields(text)) <= 1:
		rest += "s"
	}
	var total time.Duration
	for rest != "" {
		afterNumber := strings.TrimLeft(rest, numerals)
		number := rest[:len(rest)-len(afterNumber)]
		end := strings.IndexAny(afterNumber+"0", numerals)
		unit, known := unitNamed(afterNumber[:end])
		count, err := strconv.ParseFloat(number, 64)
		if err != nil || !known || !strings.Contains(text, number) {
			return 0, fmt.Errorf("%.60q is not a duration such as 90s, 1h30m, 1d or 2w", text)
		}
		if count*float64(unit)+float64(total) >= math.MaxInt64/2 {
			return 0, fmt.Errorf("the duration %.60q is too long", text)
		}
		whole, fraction := math.Modf(count)
		total += time.Duration(whole)*unit + time.Duration(math.Round(fraction*float64(unit)))
		rest = afterNumber[end:]
	}
	return total, nil
}

// Duration writes d exactly, in a form that ParseDuration reads: 7d, 1h30m, 1.5s.
func Duration(d time.Duration) string {
	if d < time.Minute {
		return d.String()
	}
	text := ""
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{Day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if n := d / unit.length; n > 0 {
			text += strconv.FormatInt(int64(n), 10) + unit.name
		}
		d %= unit.length
	}
	if d > 0 {
		text += d.String()
	}
	return text
}

// Age writes d roughly, in at most two units: 12ms, 3.2s, 4m5s, 2h10m, 3d4h.
func Age(d time.Duration) string {
	step := time.Hour
	switch {
	case d < time.Millisecond:
		return "<1ms"
	case d < time.Second:
		step = time.Millisecond
	case d < 10*time.Second:
		step = 100 * time.Millisecond
	case d < time.Hour:
		step = time.Second
	case d < Day:
		step = time.Minute
	}
	return Duration(d.Round(step))
}

// Relative writes t as seen from now: "4m5s ago" or "in 2h".
func Relative(t, now time.Time) string {
	switch d := now.Sub(t).Round(time.Second); {
	case d == 0:
		return "just now"
	case d < 0:
		return "in " + Age(-d)
	default:
		return Age(d) + " ago"
	}
}

// Time writes t to the second in the local zone, in a form that ParseMoment reads.
func Time(t time.Time) string { return t.Local().Format(time.DateTime) }

// ParseRate reads so many in a length of time: 10/s, 100/5m, or a bare number a second.
func ParseRate(text string) (count int, per time.Duration, err error) {
	number, period, slash := strings.Cut(text, "/")
	count, err = strconv.Atoi(strings.TrimSpace(number))
	per, bareUnit := unitNamed(strings.TrimSpace(period))
	switch {
	case !slash:
		per = time.Second
	case err == nil && !bareUnit:
		per, err = ParseDuration(period)
	}
	if err != nil || count < 0 || per == 0 {
		return 0, 0, fmt.Errorf("%.60q is not a rate such as 10/s or 100/5m", text)
	}
	return count, per, nil
}
