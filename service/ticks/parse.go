// Package ticks says when a cron expression fires.
package ticks

import (
	"fmt"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a static binary must know the zones on a machine that does not

	"github.com/robfig/cron/v3"
)

var shorthands = map[string]string{
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
	"@monthly":  "0 0 1 * *",
	"@weekly":   "0 0 * * 0",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@hourly":   "0 * * * *",
}

// field is one of the five parts of an expression.
type field struct {
	name  string
	parse func(item string) (set, error)
}

var fields = [...]field{
	{"minute", parserOf(cron.Minute, func(s *cron.SpecSchedule) uint64 { return s.Minute })},
	{"hour", parserOf(cron.Hour, func(s *cron.SpecSchedule) uint64 { return s.Hour })},
	{"day of month", parserOf(cron.Dom, func(s *cron.SpecSchedule) uint64 { return s.Dom })},
	{"month", parserOf(cron.Month, func(s *cron.SpecSchedule) uint64 { return s.Month })},
	{"day of week", parseWeekdays},
}

// Parse reads a crontab expression of five fields, or a shorthand such as @daily.
// The zone is an IANA name; empty means UTC.
func Parse(expr, zone string) (*Cron, error) {
	location, err := time.LoadLocation(zone)
	if err != nil || location == time.Local { // "Local" would change its meaning with the machine
		return nil, fmt.Errorf("unknown time zone %q: use a name such as Europe/Paris or UTC", zone)
	}
	text := strings.ToLower(strings.TrimSpace(expr))
	if strings.HasPrefix(text, "@") {
		if text = shorthands[text]; text == "" {
			return nil, fmt.Errorf("unknown cron shorthand %q: use @hourly, @daily, @weekly, @monthly or @yearly", expr)
		}
	}
	parts := strings.Fields(text)
	if len(parts) != len(fields) {
		return nil, fmt.Errorf("the cron expression %q has %d fields, and needs 5: minute, hour, day of month, month, day of week", expr, len(parts))
	}
	var sets [len(fields)]set
	for i, f := range fields {
		for item := range strings.SplitSeq(parts[i], ",") {
			values, err := f.parse(item)
			if err != nil {
				return nil, fmt.Errorf("bad %s %q in the cron expression: %w", f.name, parts[i], err)
			}
			sets[i] |= values
		}
	}
	c := &Cron{
		minutes: sets[0], hours: sets[1], days: sets[2], months: sets[3], weekdays: sets[4], zone: location,
		eitherDay: !wildcard(parts[2]) && !wildcard(parts[4]),
		fixedHour: !wildcard(parts[1]) && sets[1] != 1<<24-1,
	}
	if c.nextOnClock(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("the cron expression %q never fires: month %s has no day of month %s", expr, parts[3], parts[2])
	}
	return c, nil
}

func wildcard(part string) bool { return part[0] == '*' || part[0] == '?' }

// itemSyntax is a value, a range or a wildcard, and perhaps a step. The library alone
// would read "*-5" as "*", and "tz=..." as a zone.
var itemSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:[*?]|(\w+)(?:-(\w+))?)(?:/(\d+))?$`) })

func parserOf(option cron.ParseOption, pick func(*cron.SpecSchedule) uint64) func(string) (set, error) {
	return func(item string) (set, error) {
		if !itemSyntax().MatchString(item) {
			return 0, fmt.Errorf("%q is not a value, a range or *", item)
		}
		schedule, err := cron.NewParser(option).Parse(item)
		if err != nil {
			return 0, err
		}
		const starBit = 1 << 63
		return set(pick(schedule.(*cron.SpecSchedule)) &^ starBit), nil
	}
}

var parseSundayFirst = parserOf(cron.Dow, func(s *cron.SpecSchedule) uint64 { return s.Dow })

// parseWeekdays adds Sunday as the week's last day to the library's 0 to 6.
func parseWeekdays(item string) (set, error) {
	m := itemSyntax().FindStringSubmatch(item)
	if m == nil {
		return parseSundayFirst(item)
	}
	first, last, step := m[1], m[2], 1
	if m[3] != "" {
		step, _ = strconv.Atoi(m[3]) // digits; the library refuses 0
	}
	switch {
	case first == "7" && (last == "" || last == "7"):
		return parseSundayFirst("0")
	case first == "7":
		return parseSundayFirst("0" + item[1:])
	case last == "7", last == "sun" && first != "sun" && first != "0":
		days, err := parseSundayFirst(fmt.Sprintf("%s-6/%d", first, step))
		if err == nil && (7-bits.TrailingZeros64(uint64(days)))%step == 0 {
			days |= 1 << time.Sunday
		}
		return days, err
	}
	return parseSundayFirst(item)
}
