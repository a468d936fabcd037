package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

func init() { register(listCommand) }

func listCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [FILTER]",
		Aliases: []string{"ls"},
		GroupID: groupJobs,
		Short:   "List jobs, oldest first",
		Long: fmt.Sprintf(`List jobs, oldest first.

The table has the latest %d unless --limit says otherwise. --json and --ids
have all. With the service down, the data directory is read instead.`, mostRows),
		Example: `  stint list
  stint list --state failed,unknown --since 2h
  stint list --label import --ids | wc -l
  stint list --json | jq -r 'select(.exit_code == 137) | .id'`,
		Args: cobra.NoArgs,
	}
	f := a.addFilterFlags(cmd)
	idsOnly := cmd.Flags().Bool("ids", false, "print only the ids")
	limit := cmd.Flags().UintP("limit", "n", 0, "only the latest `N`, or 0 for all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter, err := f.parse(nil)
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		c, err := a.connectOrRead(ctx)
		if err != nil {
			return err
		}
		if !a.json && !*idsOnly && !cmd.Flags().Changed("limit") {
			*limit = mostRows
		}
		request, cutShort, err := latest(ctx, c, filter, *limit)
		if err != nil {
			return err
		}
		request.IDsOnly = *idsOnly
		if err := a.printListing(ctx, c, request, time.Now()); err != nil {
			return err
		}
		if cutShort {
			a.notef("cut short: these are the latest %d, and there are more; --limit 0 shows all", *limit)
		}
		return nil
	}
	return cmd
}

// latest returns the request for the last so many jobs that match, and whether there are others.
func latest(ctx context.Context, c *client.Client, filter protocol.Filter, limit uint) (request protocol.List, more bool, err error) {
	request.Filter = filter
	if limit == 0 {
		return request, false, nil
	}
	seen := uint(0)
	for page, err := range c.Pages(ctx, protocol.List{Filter: filter, Newest: true, IDsOnly: true, Limit: int(min(limit, protocol.MaxBatch-1)) + 1}) {
		if err != nil {
			return request, false, err
		}
		for _, id := range page.IDs {
			if seen++; seen > limit {
				return request, true, nil
			}
			request.From, request.Through = id, max(request.Through, id)
		}
	}
	return request, false, nil
}

func (a *app) printListing(ctx context.Context, c *client.Client, request protocol.List, now time.Time) error {
	var jobs []protocol.Job
	for page, err := range c.Pages(ctx, request) {
		if err != nil {
			return err
		}
		for _, id := range page.IDs {
			if a.json {
				a.printf("{\"id\":%d}\n", id)
			} else {
				a.printf("%d\n", id)
			}
		}
		if !a.json {
			jobs = append(jobs, page.Jobs...)
		} else if err := printEach(a, page.Jobs); err != nil {
			return err
		}
	}
	if !a.json && !request.IDsOnly {
		if a.printJobs(jobs, now); len(jobs) == 0 {
			a.notef("no jobs")
		}
	}
	return nil
}

// printJobs prints a table of jobs as they stood at now. A column that would say nothing is left out.
func (a *app) printJobs(jobs []protocol.Job, now time.Time) {
	t := newTable(
		column{title: "ID", right: true}, column{title: "STATE", state: true}, column{title: "OWNER"},
		column{title: "QUEUE", elastic: true}, column{title: "LABEL", elastic: true},
		column{title: "TRY", right: true}, column{title: "AGE", right: true}, column{title: "RAN", right: true},
		column{title: "JOB", elastic: true}, column{title: "REASON", aside: true},
	)
	var owners, queues, retries bool
	me := a.identity()
	for _, job := range jobs {
		owners, queues, retries = owners || job.Owner != me, queues || job.Queue != protocol.DefaultQueue, retries || job.Attempt > 1
	}
	for _, job := range jobs {
		t.add(formatID(job.ID), string(job.State), textIf(owners, human.User(job.Owner)), textIf(queues, job.Queue), job.Label,
			textIf(retries && job.Attempt > 0, fmt.Sprint(job.Attempt)), roughAge(now.Sub(job.Submitted)), runTime(job, now),
			jobSummary(job.Kind, job.Argv), reasonOf(job))
	}
	a.printTable(t)
}

func textIf(shown bool, text string) string {
	if !shown {
		return ""
	}
	return text
}

func roughAge(d time.Duration) string {
	if d < time.Second {
		return "now"
	}
	return human.Age(d.Truncate(time.Second))
}

// runTime returns how long the latest attempt ran, where that is known.
func runTime(job protocol.Job, now time.Time) string {
	switch {
	case job.Started.IsZero():
		return ""
	case job.State == protocol.Running:
		return human.Age(now.Sub(job.Started))
	case job.State.Final():
		return human.Age(job.Finished.Sub(job.Started))
	}
	return ""
}

// jobSummary says what a job does: its command, or else its kind.
func jobSummary(kind string, argv []string) string {
	if len(argv) == 0 {
		return "(" + kind + ")"
	}
	return human.Argv(argv)
}

func reasonOf(job protocol.Job) string {
	reason := job.Reason
	if job.CancelRequested && !job.State.Final() && reason == "" {
		reason = "cancel requested"
	}
	if job.RetriedAs != 0 {
		reason = "retried as " + formatID(job.RetriedAs) + textIf(reason != "", "; "+reason)
	}
	return reason
}
