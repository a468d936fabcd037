package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/runner"
)

// progressPatience bounds how long a job is held up for the sake of its progress.
const progressPatience = 2 * time.Second

func init() { register(progressCommand) }

func progressCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "progress [PERCENT|N/M] [TEXT]",
		GroupID: groupJobs,
		Short:   "From inside a job, say how far it is",
		Long: `From inside a command or handler, say how far it is. "show", "wait" and the
console display the latest word. It is not stored.

It exits 0 even when the service is out of reach, so it never fails a job.`,
		Example: `  stint progress 40%
  stint progress 3/12 resizing photos
  stint progress "waiting for the database"`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			progress, err := parseProgress(args)
			if err != nil {
				return err
			}
			id, idErr := strconv.ParseUint(os.Getenv(runner.JobVariable), 10, 64)
			attempt, attemptErr := strconv.ParseUint(os.Getenv(runner.AttemptVariable), 10, 32)
			if idErr != nil || attemptErr != nil {
				return usagef("progress is for use inside a job, where %s and %s are set", runner.JobVariable, runner.AttemptVariable)
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), progressPatience)
			defer cancel()
			c, err := a.connect(ctx)
			if err == nil {
				err = c.SetProgress(ctx, id, uint32(attempt), progress)
			}
			if err != nil && exitFor(err) != exitUsage {
				a.report(fmt.Errorf("the progress was not delivered: %w", err))
				return nil
			}
			return err
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

var progressAmount = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d*\.?\d+)(?:%|/(\d+))?$`) })

func parseProgress(args []string) (protocol.Progress, error) {
	m := progressAmount().FindStringSubmatch(strings.TrimSpace(args[0]))
	if m == nil {
		return protocol.Progress{Text: strings.Join(args, " ")}, nil
	}
	done, _ := strconv.ParseFloat(m[1], 64) // the pattern lets only numbers through
	total := 100.0
	if m[2] != "" {
		total, _ = strconv.ParseFloat(m[2], 64)
	}
	fraction := 1.0 // of nothing, all is done
	if done != total {
		fraction = done / total
	}
	if fraction > 1 {
		return protocol.Progress{}, usagef("%s is more than the whole: give a percentage up to 100, or N/M with N up to M", args[0])
	}
	return protocol.Progress{Fraction: &fraction, Text: strings.Join(args[1:], " ")}, nil
}

// useEnclosingService points a command that runs inside a job at that job's service, unless
// another was named. Progress is about the job itself, so there only a flag can name another.
func useEnclosingService(cmd *cobra.Command) error {
	if cmd.Name() == "serve" || cmd.GroupID == groupLog {
		return nil
	}
	global := cmd.Root().PersistentFlags()
	for flag, variable := range map[string]string{"dir": "STINT_DIR", "socket": "STINT_SOCKET", "remote": "STINT_REMOTE"} {
		if global.Changed(flag) || os.Getenv(variable) != "" && cmd.Name() != "progress" {
			return nil
		}
	}
	return global.Parse(runner.Enclosing())
}
