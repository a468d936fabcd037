package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/jobfile"
	"github.com/stint/stint/service/protocol"
)

func queueSetCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set QUEUE",
		Short: "Change a queue's limits, and the defaults of its new jobs",
		Long: `Change a queue's limits, and the defaults of its new jobs.

Only the flags that are given change. 0 restores a setting's default, except
that --retry-delay 0 retries at once: write --retry-delay default.`,
		Example: `  stint queue set default --concurrency 1
  stint queue set mail --rate 100/m --attempts 5 --retry-delay 30s --retry-max 1h
  stint queue set import --capacity 10000 --capacity-bytes 1G`,
		ValidArgsFunction: a.completeQueues,
	}
	var capacityBytes int64
	var retryMax, timeout time.Duration
	var change protocol.SetQueue
	flags := cmd.Flags()
	flags.SortFlags = false
	capacity := flags.Int("capacity", 0, "the most unfinished jobs; more are refused as full")
	flags.Var(human.SizeFlag(&capacityBytes), "capacity-bytes", "the most payload that unfinished jobs may hold")
	concurrency := flags.Int("concurrency", 0, "the most jobs that run at a time")
	flags.Func("rate", "the most starts in a time, as `N/D`: 10/s, 100/5m", func(text string) (err error) {
		change.Rate = new(int)
		*change.Rate, change.RatePer, err = human.ParseRate(text)
		return err
	})
	attempts := flags.Int("attempts", 0, "how often to try a job")
	flags.Func("retry-delay", "wait this `duration` before a retry", func(text string) error {
		if change.RetryDelay = new(time.Duration); text == "default" {
			return nil
		}
		delay, err := human.ParseDuration(text)
		*change.RetryDelay = jobfile.RetryDelay(delay)
		return err
	})
	flags.Var(human.DurationFlag(&retryMax), "retry-max", "double the retry delay each time, up to this")
	flags.Var(human.DurationFlag(&timeout), "timeout", "stop an attempt that runs longer")
	noRunner := flags.Bool("no-runner", false, "leave the queue to other workers; --no-runner=false undoes it")
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		change.Name = args[0]
		change.Capacity = ifGiven(flags, "capacity", capacity)
		change.CapacityBytes = ifGiven(flags, "capacity-bytes", &capacityBytes)
		change.Concurrency = ifGiven(flags, "concurrency", concurrency)
		change.Attempts = ifGiven(flags, "attempts", attempts)
		change.RetryMax = ifGiven(flags, "retry-max", &retryMax)
		change.Timeout = ifGiven(flags, "timeout", &timeout)
		change.NoRunner = ifGiven(flags, "no-runner", noRunner)
		return a.setQueue(ctx, c, change)
	})
	return cmd
}

func ifGiven[T any](flags *pflag.FlagSet, name string, value *T) *T {
	if !flags.Changed(name) {
		return nil
	}
	return value
}
