package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

var missedChoices = []protocol.Missed{protocol.MissedOnce, protocol.MissedAll, protocol.MissedSkip}

func scheduleAddCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME (--cron EXPR | --every D) [flags] (-- COMMAND [ARG...] | --kind KIND --payload TEXT)",
		Short: "Add a schedule, and print its next ticks",
		Long: `Add a schedule, and print its next ticks.

Each tick makes exactly one job, with this directory and environment. Adding the
same schedule again changes nothing. --delay and --deadline count from the tick.`,
		Example: `  stint schedule add backup --cron '30 2 * * *' -- ./backup
  stint schedule add report --cron '0 9 * * mon-fri' --tz America/New_York -- ./report
  stint schedule add sync --every 5m --missed skip --timeout 4m -- rsync -a src/ dst/`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.MinimumNArgs(1),
	}
	var request protocol.AddSchedule
	flags := cmd.Flags()
	flags.StringVar(&request.Cron, "cron", "", "a cron `expression`: five fields, or a name such as @daily")
	flags.StringVar(&request.Zone, "tz", "", "the `zone` to read it in, such as Europe/Paris (default this machine's)")
	flags.Var(human.DurationFlag(&request.Every), "every", "tick at this interval")
	flags.StringVar((*string)(&request.Missed), "missed", string(protocol.MissedOnce), "ticks missed in downtime make a job `once`, or all do, or skip them")
	flags.BoolVar(&request.Overlap, "overlap", false, "make a job even while the last one is unfinished")
	f := a.addJobFlags(cmd)
	f.addPayloadFlags(cmd)
	cmd.MarkFlagsOneRequired("cron", "every")
	cmd.MarkFlagsMutuallyExclusive("cron", "every")
	cmd.MarkFlagsMutuallyExclusive("tz", "every")
	_ = cmd.RegisterFlagCompletionFunc("missed", completeWords(missedChoices))
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case len(args) > 1 && cmd.ArgsLenAtDash() != 1 || cmd.ArgsLenAtDash() == 0:
			return usagef("give the schedule's name, then --, then the command")
		case !slices.Contains(missedChoices, request.Missed):
			return usagef("--missed is one of %s", strings.Join(words(missedChoices), ", "))
		case request.Cron != "" && request.Zone == "":
			if request.Zone, err = localZone(); err != nil {
				return err
			}
		}
		request.Name = args[0]
		if request.Job, err = f.spec(args[1:]); err != nil {
			return err
		}
		c, err := a.connect(cmd.Context())
		if err != nil {
			return err
		}
		schedule, err := c.AddSchedule(cmd.Context(), request)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(schedule)
		}
		t := newDetails()
		t.detail("name", schedule.Name+textIf(schedule.Paused, " (paused)"))
		t.detail("when", ticksText(schedule))
		t.detail("job", jobSummary(schedule.Kind, schedule.Argv))
		for i, tick := range schedule.Next {
			t.add(textIf(i == 0, "next"), timeText(tick, time.Now()))
		}
		a.printTable(t)
		return nil
	}
	return cmd
}

// localZone returns the name of the zone that this process shows times in. A schedule
// stores the name, so that it means the same wherever the service later runs.
func localZone() (string, error) {
	name, set := os.LookupEnv("TZ")
	if name = strings.TrimPrefix(name, ":"); !set {
		name = "/etc/localtime"
	}
	if filepath.IsAbs(name) {
		target, err := filepath.EvalSymlinks(name)
		if os.IsNotExist(err) {
			return "UTC", nil // as the C library and Go take it
		}
		if _, inDatabase, found := strings.Cut(target, "/zoneinfo/"); found {
			name = inDatabase
		}
	}
	name = cmp.Or(name, "UTC")
	if _, err := time.LoadLocation(name); err != nil {
		return "", usagef("this machine's zone, %.60q, has no name in the zone database; give --tz", name)
	}
	return name, nil
}
