package human

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Direction says which side of now a bare duration or time of day lies on.
type Direction int

// The directions.
const (
	Past   Direction = -1
	Future Direction = 1
)

// Moment is a point in time as it was written: an instant, or else a span from now.
type Moment struct {
	Span time.Duration
	At   time.Time
	// clock is the text, if that was a time of day alone.
	clock string
}

// After moves a time of day alone to the first one that follows start, so that
// "from 02:00 to 06:00" is one night, whenever it is typed.
func (m Moment) After(start Moment) Moment {
	if m.clock == "" {
		return m
	}
	if from := start.Instant(time.Now(), Future); !m.At.After(from) {
		if next, err := parseTime(m.clock, from.In(time.Local), Future); err == nil {
			return next
		}
	}
	return m
}

// Instant places the moment. It returns the zero time for the zero Moment.
func (m Moment) Instant(now time.Time, direction Direction) time.Time {
	if m.Span == 0 {
		return m.At
	}
	return now.Add(time.Duration(direction) * m.Span)
}

// ParseMoment reads what ParseDuration or parseTime does. A span of zero becomes the shortest
// one, so that only a moment that was never given is zero.
func ParseMoment(text string, now time.Time, direction Direction) (Moment, error) {
	span := strings.ToLower(strings.TrimSpace(text))
	switch digits := strings.Trim(span, "0123456789") == ""; {
	case digits && len(span) >= len("20060102"):
		return Moment{}, fmt.Errorf("%.60q is ambiguous: write a date as 2030-01-31, a duration with its unit, or Unix time after an @", text)
	case digits && len(span) > 1 && span[0] == '0':
		return Moment{}, fmt.Errorf("%.60q is ambiguous: write a time of day as 02:00, or a duration with its unit", text)
	case span == "now":
		span = "0"
	case direction == Past && strings.HasSuffix(span, " ago"):
		span = strings.TrimSuffix(span, " ago")
	case direction == Future && strings.HasPrefix(span, "in "):
		span = strings.TrimPrefix(span, "in ")
	default:
		span = text
	}
	d, err := ParseDuration(span)
	if err == nil {
		return Moment{Span: max(d, 1)}, nil
	}
	moment, timeErr := parseTime(text, now, direction)
	if _, unread := timeErr.(unreadable); unread { //nolint:errorlint // it is never wrapped
		return Moment{}, fmt.Errorf("%w; or give a time such as 17:30 or 2030-01-31 17:30", err)
	}
	return moment, timeErr
}

type unreadable string

func (text unreadable) Error() string {
	return fmt.Sprintf("%.60q is not a time such as 17:30, 2030-01-31 17:30 or 2030-01-31T17:30:00Z", string(text))
}

// The patterns are compiled on first use, to keep them out of every command's start-up.
var (
	clockPattern = pattern(`(?i)(?:^|[\sT,_])(?:at )?(?:(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?([ap]m\b)?|(\d{1,2}) ?([ap]m\b))` +
		` ?((?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?(?: [a-z]{3,5}\b)?|[a-z][\w/+-]*)?`)
	weekdayPattern = pattern(`^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]* `)
	ordinalPattern = pattern(`(\d)(?:st|nd|rd|th)\b`)
	offsetPattern  = pattern(`(?i)^(?:UTC|GMT)?([+-])(\d\d?):?([0-5]\d)?(?: [a-z]+)?$`)
)

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// parseTime reads a date, a time of day or both, in now's zone unless the text names one.
// A time of day alone is the nearest one in the given direction. Text that could mean two
// instants, such as 01/02/2030 or an hour that a clock change repeats, is refused.
func parseTime(text string, now time.Time, direction Direction) (Moment, error) {
	date := strings.Join(strings.Fields(text), " ")
	if digits, unix := strings.CutPrefix(date, "@"); unix {
		seconds, err := strconv.ParseUint(digits, 10, 33)
		if err != nil {
			return Moment{}, unreadable(text)
		}
		return Moment{At: time.Unix(int64(seconds), 0)}, nil
	}
	var clock time.Duration
	zoneName := ""
	match := clockPattern().FindStringSubmatch(date)
	if match != nil {
		var valid bool
		if clock, valid = timeOfDay(match[1]+match[6], match[2], match[3], match[4], match[5]+match[7]); !valid {
			return Moment{}, fmt.Errorf("%.60q has no such time of day", text)
		}
		date, zoneName = strings.TrimSpace(strings.Replace(date, match[0], " ", 1)), match[8]
		if day := strings.ToLower(zoneName); day == "today" || day == "tomorrow" || day == "yesterday" {
			date, zoneName = date+day, ""
		}
	} else if date == "" {
		return Moment{}, unreadable(text)
	}
	zone, abbreviation, err := zoneNamed(zoneName, now.Location())
	if err != nil {
		return Moment{}, err
	}
	wallNow := wallClock(now.In(zone))
	day, err := parseDate(date, text, wallNow.Truncate(Day))
	if err != nil {
		return Moment{}, err
	}
	wall := day.Add(clock)
	if date == "" && wall.Compare(wallNow) == -int(direction) {
		wall = wall.AddDate(0, 0, int(direction))
	}
	var moment Moment
	if date == "" {
		moment.clock = text
	}
	moment.At, err = place(wall, zone, abbreviation, text)
	return moment, err
}

func timeOfDay(hours, minutes, seconds, fraction, half string) (clock time.Duration, valid bool) {
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // a part that was left out is zero
		return n
	}
	h, m, s := number(hours), number(minutes), number(seconds)
	valid = h < 24 && m < 60 && s < 60 && (half == "" || h >= 1 && h <= 12)
	if half != "" {
		h %= 12
	}
	if strings.EqualFold(half, "pm") {
		h += 12
	}
	return time.Duration(h*3600+m*60+s)*time.Second + time.Duration(number((fraction + "000000000")[:9])), valid
}

// parseDate returns the date's midnight as a wall clock.
func parseDate(date, whole string, today time.Time) (time.Time, error) {
	words := strings.FieldsFunc(strings.ToLower(date), func(r rune) bool { return strings.ContainsRune(" ,./-", r) })
	date = ordinalPattern().ReplaceAllString(weekdayPattern().ReplaceAllString(strings.Join(words, " "), ""), "$1")
	switch date {
	case "", "today":
		return today, nil
	case "tomorrow":
		return today.Add(Day), nil
	case "yesterday":
		return today.Add(-Day), nil
	}
	var found time.Time
	for _, layout := range []string{"2006 1 2", "2 1 2006", "1 2 2006", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2006 Jan 2"} {
		day, err := time.Parse(layout, date)
		if err != nil {
			continue
		}
		if !found.IsZero() && !found.Equal(day) {
			return found, fmt.Errorf("%.60q is ambiguous: write %s or %s", whole, found.Format(time.DateOnly), day.Format(time.DateOnly))
		}
		found = day
	}
	switch {
	case found.IsZero():
		return found, unreadable(whole)
	case found.Year() < 1970 || found.Year() > 2200:
		return found, fmt.Errorf("%.60q is outside the years 1970 to 2200", whole)
	}
	return found, nil
}

// zoneNamed returns the zone. An abbreviation such as CST means different zones to
// different people, so it stands only for the local zone, and place checks it.
func zoneNamed(name string, local *time.Location) (zone *time.Location, abbreviation string, err error) {
	upper := strings.ToUpper(name)
	if upper == "Z" || upper == "UTC" || upper == "GMT" {
		return time.UTC, "", nil
	}
	if match := offsetPattern().FindStringSubmatch(name); match != nil {
		offset, valid := timeOfDay(match[2], match[3], "", "", "")
		if !valid {
			return nil, "", fmt.Errorf("%q is not an offset from UTC", name)
		}
		if match[1] == "-" {
			offset = -offset
		}
		return time.FixedZone("", int(offset.Seconds())), "", nil
	}
	if !strings.Contains(name, "/") {
		return local, upper, nil
	}
	zone, err = time.LoadLocation(name)
	return zone, "", err
}

// wallClock returns what a clock in t's zone shows, as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// place finds the one instant at which the zone's clocks show wall.
func place(wall time.Time, zone *time.Location, abbreviation, text string) (time.Time, error) {
	var found time.Time
	for _, near := range []time.Time{wall.Add(-Day), wall.Add(Day)} {
		name, offset := near.In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if !wallClock(t).Equal(wall) || abbreviation != "" && abbreviation != name {
			continue
		}
		if !found.IsZero() && !found.Equal(t) {
			return time.Time{}, fmt.Errorf("%.60q is ambiguous, because the clocks go back then: add %s or %s", text, found.Format("-07:00"), t.Format("-07:00"))
		}
		found = t
	}
	switch {
	case !found.IsZero():
		return found, nil
	case abbreviation != "":
		return found, fmt.Errorf("the zone %.20q is ambiguous or unknown: write an offset such as -05:00, or a name such as America/New_York", abbreviation)
	}
	return found, fmt.Errorf("%.60q does not exist, because the clocks go forward then", text)
}
