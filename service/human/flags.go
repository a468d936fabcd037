package human

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// value is a flag that parse reads and show writes. Help takes its zero for no default.
type value[T comparable] struct {
	target *T
	kind   string
	zero   string
	parse  func(string) (T, error)
	show   func(T) string
}

func (v value[T]) Type() string { return v.kind }

func (v value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.target = parsed
	}
	return err
}

func (v value[T]) String() string {
	var zero T
	if *v.target == zero {
		return v.zero
	}
	return v.show(*v.target)
}

// DurationFlag is a flag that ParseDuration reads.
func DurationFlag(target *time.Duration) pflag.Value {
	return value[time.Duration]{target, "duration", "0", ParseDuration, Duration}
}

// LongDurationFlag is DurationFlag where a bare number might mean days, and so is refused.
func LongDurationFlag(target *time.Duration) pflag.Value {
	parse := func(text string) (time.Duration, error) {
		d, err := ParseDuration(text)
		if number := strings.TrimSpace(text); d > 0 && strings.Trim(number, numerals) == "" {
			return 0, fmt.Errorf("%[1]s needs a unit, such as %[1]sd or %[1]ss", number)
		}
		return d, err
	}
	return value[time.Duration]{target, "duration", "0", parse, Duration}
}

// SizeFlag is a flag that ParseSize reads.
func SizeFlag(target *int64) pflag.Value {
	return value[int64]{target, "size", "0", ParseSize, func(n int64) string {
		if back, _ := ParseSize(Size(n)); back == n {
			return Size(n)
		}
		return strconv.FormatInt(n, 10)
	}}
}

// MomentFlag is a flag that ParseMoment reads.
func MomentFlag(target *Moment, direction Direction) pflag.Value {
	parse := func(text string) (Moment, error) { return ParseMoment(text, time.Now(), direction) }
	return value[Moment]{target, "when", "", parse, func(m Moment) string { return Time(m.Instant(time.Now(), direction)) }}
}

// TimeFlag is a flag that ParseMoment reads, and that is placed at once: 2h is two hours ago, or from now.
func TimeFlag(target *time.Time, direction Direction) pflag.Value {
	parse := func(text string) (time.Time, error) {
		now := time.Now()
		moment, err := ParseMoment(text, now, direction)
		return moment.Instant(now, direction), err
	}
	return value[time.Time]{target, "when", "", parse, Time}
}

// IdentityFlag is a flag that ParseIdentity reads.
func IdentityFlag(target *string) pflag.Value {
	return value[string]{target, "user", "", ParseIdentity, User}
}
