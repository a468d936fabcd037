package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

func init() { register(showCommand) }

func showCommand(a *app) *cobra.Command {
	var request protocol.Show
	cmd := &cobra.Command{
		Use:     "show (ID | --key KEY)",
		GroupID: groupJobs,
		Short:   "Show one job, with its attempts",
		Example: `  stint show 7
  stint show --key invoice-1042 --json
  stint show 7 --env`,
		ValidArgsFunction: a.completeIDs(),
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case request.Key == "":
				return oneID(&request.ID)(cmd, args)
			case len(args) > 0:
				return usagef("give an id or --key, not both")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connectOrRead(cmd.Context())
			if err != nil {
				return err
			}
			var job protocol.Job
			if err := c.Call(cmd.Context(), &request, &job); err != nil {
				return err
			}
			if a.json {
				return a.printJSON(job)
			}
			a.printJob(job, time.Now())
			return nil
		},
	}
	cmd.Flags().StringVarP(&request.Key, "key", "k", "", "find your job by the `text` of its key")
	cmd.Flags().BoolVar(&request.Env, "env", false, "show a command's stored environment, secrets and all")
	return cmd
}

func (a *app) printJob(job protocol.Job, now time.Time) {
	t := newDetails()
	t.detail("id", formatID(job.ID))
	t.detail("state", string(job.State)+textIf(job.CancelRequested && !job.State.Final(), " (cancel requested)"))
	t.detail("reason", job.Reason)
	t.detail("progress", progressText(job.Progress))
	if job.ExitCode != nil {
		t.detail("exit code", fmt.Sprint(*job.ExitCode))
	}
	t.detail("command", human.Argv(job.Argv))
	t.detail("directory", job.Dir)
	if job.Kind != protocol.KindCommand {
		t.detail("kind", job.Kind)
		t.detail("payload", human.Size(int64(job.PayloadSize)))
		t.detail("result", textIf(job.State == protocol.Succeeded, human.Size(int64(job.ResultSize))))
	}
	t.detail("owner", human.User(job.Owner))
	t.detail("queue", job.Queue)
	t.detail("key", job.Key)
	t.detail("label", job.Label)
	t.detail("policy", policyText(job))
	t.detail("group", textIf(job.Group != "", fmt.Sprintf("%s, %d at a time", job.Group, job.GroupLimit)))
	t.detail("after", idList(job.After))
	t.detail("schedule", job.Schedule)
	t.detail("retry of", textIf(job.RetryOf != 0, formatID(job.RetryOf)))
	t.detail("retried as", textIf(job.RetriedAs != 0, formatID(job.RetriedAs)))
	t.detail("submitted", timeText(job.Submitted, now))
	t.detail("ready", textIf(job.Ready.After(now), timeText(job.Ready, now)))
	t.detail("started", timeText(job.Started, now))
	t.detail("finished", timeText(job.Finished, now))
	t.detail("deadline", timeText(job.Deadline, now))
	for i, pair := range job.Env {
		t.add(textIf(i == 0, "environment"), pair)
	}
	a.printTable(t)
	a.printAttempts(job.History, now)
	if job.State == protocol.Unknown {
		a.printf("\nNobody knows whether attempt %d took effect. Find out, then say so:\n"+
			"  stint logs %d\n  stint resolve %[2]d --as not-applied|succeeded|failed --note TEXT\n", job.Attempt, job.ID)
	}
}

func (a *app) printAttempts(attempts []protocol.Attempt, now time.Time) {
	t := newTable(column{title: "ATTEMPT", right: true}, column{title: "STARTED"}, column{title: "RAN", right: true},
		column{title: "OUTCOME", state: true}, column{title: "WORKER", elastic: true}, column{title: "REASON", aside: true})
	for _, attempt := range attempts {
		outcome, ended := strings.ReplaceAll(string(attempt.Outcome), "_", " "), attempt.Ended
		if outcome == "" {
			outcome, ended = string(protocol.Running), now
		}
		known := !attempt.Started.IsZero()
		t.add(fmt.Sprint(attempt.Number), textIf(known, human.Time(attempt.Started)), textIf(known, human.Age(ended.Sub(attempt.Started))),
			outcome, human.User(attempt.Worker), attempt.Reason)
	}
	if len(attempts) > 0 {
		a.printf("\n")
		a.printTable(t)
	}
}

func policyText(job protocol.Job) string {
	return human.Count(job.Attempts, "attempt") +
		textIf(job.Idempotent, ", idempotent") +
		textIf(job.Priority != 0, fmt.Sprint(", priority ", job.Priority)) +
		textIf(job.Timeout != 0, ", timeout "+human.Duration(time.Duration(job.Timeout))) +
		textIf(job.MaxMemory != 0, ", at most "+human.Size(job.MaxMemory)+" of memory")
}

func timeText(t, now time.Time) string {
	return textIf(!t.IsZero(), human.Time(t)+" ("+human.Relative(t, now)+")")
}

func idList(ids []uint64) string {
	shown := make([]string, min(len(ids), mostNotes))
	for i := range shown {
		shown[i] = formatID(ids[i])
	}
	return strings.Join(shown, ", ") + textIf(len(ids) > len(shown), " and "+human.Number(len(ids)-len(shown))+" more")
}

func progressText(progress *protocol.Progress) string {
	switch {
	case progress == nil:
		return ""
	case progress.Fraction == nil:
		return progress.Text
	}
	return strings.TrimSpace(progressBar(*progress.Fraction) + "  " + progress.Text)
}

func progressBar(fraction float64) string {
	const cells = 20
	percent := min(max(int(fraction*100+1e-9), 0), 100)
	filled := percent * cells / 100
	return fmt.Sprintf("%s%s %d%%", strings.Repeat("█", filled), strings.Repeat("░", cells-filled), percent)
}
