package service

import (
	"strconv"
	"time"

	"github.com/stint/stint/service/human"
	"github.com/spf13/pflag"
)

// Setting is one field of a Config, under the name that it has as a flag.
type Setting struct {
	Name, Usage string
	// Value reads and sets the field. Its Type is "bool" for a switch.
	Value pflag.Value
	// tooSmall is the least that the value may be, if it is less.
	tooSmall string
}

// Settings lists the fields that users can set, but for Dir and Socket, which clients need too.
func (c *Config) Settings() []Setting {
	return []Setting{
		flag("shared", &c.Shared, "let other local users connect; needs a --socket outside the data directory"),
		text("listen", &c.Listen, "also serve other machines at this `address`, such as :7447, over TLS with credentials from 'stint cert'"),
		flag("paused", &c.Paused, "start with every queue paused, until it is resumed or the service restarts"),
		count("slots", &c.Slots, 0, "commands and built-in jobs that run at once; 0 runs none here"),
		duration("lease", &c.Lease, 50*time.Millisecond, "how long a silent worker keeps its attempts"),
		duration("drain", &c.Drain, 0, "how long a stop waits for running attempts"),
		count("capacity", &c.QueueJobs, 1, "unfinished jobs in a queue that sets no capacity of its own"),
		size("capacity-bytes", &c.QueueBytes, 1, "payload bytes of those jobs"),
		count("user-jobs", &c.UserJobs, 1, "unfinished jobs of one user who is no administrator"),
		size("user-bytes", &c.UserBytes, 1, "payload bytes of those jobs"),
		size("max-output", &c.MaxOutput, 0, "output of one attempt; past it the job is stopped and fails"),
		count("max-connections", &c.MaxConnections, 1, "connections in all; the descriptor limit may allow fewer"),
		count("user-connections", &c.MaxUserConnections, 1, "connections of one user who is no administrator"),
		size("disk-reserve", &c.DiskReserve, 0, "free space, at most a tenth of the disk, below which new jobs and output are refused"),
		retention("keep-for", &c.KeepFor, 0, "how long finished jobs are kept"),
		count("keep-jobs", &c.KeepJobs, 0, "finished jobs that are kept"),
		size("keep-bytes", &c.KeepBytes, 0, "payload, result and output of those jobs"),
		retention("keep-keys", &c.KeepKeys, 0, "how long after its job ends a user's key is honoured, whatever the bounds"),
		retention("keep-library-keys", &c.KeepLibraryKeys, 0, "the same for keys that the library makes to cover its resends"),
		retention("keep-events", &c.KeepEvents, time.Millisecond, "how long events are kept"),
		size("keep-event-bytes", &c.KeepEventBytes, 1, "bytes of events that are kept"),
		size("segment-bytes", &c.SegmentBytes, 0, "size at which the log begins a new file; 0 chooses one"),
		count("snapshot-every", &c.SnapshotEvery, 1, "fewest events between snapshots"),
		flag("flight-recorder", &c.FlightRecorder, "always keep an execution trace, so that stint debug shows the past; costs CPU and memory"),
	}
}

// standard returns pflag's own value for a field.
func standard(define func(*pflag.FlagSet)) pflag.Value {
	var set pflag.FlagSet
	define(&set)
	return set.Lookup("value").Value
}

func flag(name string, field *bool, usage string) Setting {
	return Setting{Name: name, Usage: usage, Value: standard(func(set *pflag.FlagSet) { set.BoolVar(field, "value", *field, "") })}
}

func text(name string, field *string, usage string) Setting {
	return Setting{Name: name, Usage: usage, Value: standard(func(set *pflag.FlagSet) { set.StringVar(field, "value", *field, "") })}
}

func count(name string, field *int, least int, usage string) Setting {
	value := standard(func(set *pflag.FlagSet) { set.IntVar(field, "value", *field, "") })
	return bounded(Setting{Name: name, Usage: usage, Value: value}, *field, least, strconv.Itoa)
}

func size(name string, field *int64, least int64, usage string) Setting {
	return bounded(Setting{Name: name, Usage: usage, Value: human.SizeFlag(field)}, *field, least, human.Size)
}

func duration(name string, field *time.Duration, least time.Duration, usage string) Setting {
	return bounded(Setting{Name: name, Usage: usage, Value: human.DurationFlag(field)}, *field, least, time.Duration.String)
}

func retention(name string, field *time.Duration, least time.Duration, usage string) Setting {
	return bounded(Setting{Name: name, Usage: usage, Value: human.LongDurationFlag(field)}, *field, least, time.Duration.String)
}

func bounded[N int | int64 | time.Duration](setting Setting, value, least N, show func(N) string) Setting {
	if value < least {
		setting.tooSmall = show(least)
	}
	return setting
}
