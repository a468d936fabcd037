package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

// mostRows bounds what is shown of many jobs unasked.
const mostRows = 40

// answerFormat says how a command shows the service's answers about jobs.
type answerFormat struct {
	// line is an answer as plain text.
	line func(protocol.Answer) string
	// duplicates adds "duplicate" to each job object.
	duplicates bool
}

func idAndState(answer protocol.Answer) string {
	line := fmt.Sprintf("%d %s", answer.ID, answer.State)
	if answer.CancelRequested && !answer.State.Final() {
		line += ", cancel requested"
	}
	return line
}

// printAnswers prints a line for the answer about each of ids, and returns the highest code among the refusals.
func (a *app) printAnswers(ctx context.Context, c *client.Client, ids []uint64, answers []protocol.Answer, format answerFormat) (exitCode, error) {
	code, refusals, printed := exitDone, 0, 0
	watched := terminalWidth(os.Stdout) > 0
	for start := 0; start < len(answers); start += protocol.MaxBatch {
		part := answers[start:min(start+protocol.MaxBatch, len(answers))]
		var jobs map[uint64]protocol.Job
		if a.json {
			var err error
			if jobs, err = describe(ctx, c, part); err != nil {
				return code, err
			}
		}
		for i, answer := range part {
			if answer.Err != nil {
				code = max(code, exitFor(answer.Err))
				if refusals++; refusals <= mostNotes {
					a.notef("%v", answer.Err)
				}
			} else {
				printed++
			}
			switch {
			case a.json:
				if err := a.printAnswerObject(ids[start+i], answer, jobs, format.duplicates); err != nil {
					return code, err
				}
			case answer.Err == nil && (!watched || printed <= mostRows):
				a.printf("%s\n", format.line(answer))
			}
		}
	}
	if watched && !a.json && printed > mostRows {
		a.notef("and %s more, which a pipe or --json would get", human.Number(printed-mostRows))
	}
	if refusals > mostNotes {
		a.notef("%s in all", human.Count(refusals, "error"))
	}
	return code, nil
}

func (a *app) printAnswerObject(id uint64, answer protocol.Answer, jobs map[uint64]protocol.Job, duplicates bool) error {
	job, kept := jobs[answer.ID]
	if answer.Err != nil {
		return a.printJSON(struct {
			ID uint64 `json:"id"`
			*protocol.Error
		}{id, answer.Err})
	}
	if !kept {
		return a.printJSON(answer)
	}
	if !duplicates {
		return a.printJSON(job)
	}
	return a.printJSON(struct {
		protocol.Job
		Duplicate bool `json:"duplicate"`
	}{job, answer.Duplicate})
}

// describe fetches the jobs that were answered: as a listing when their ids lie close, else one by one.
func describe(ctx context.Context, c *client.Client, answers []protocol.Answer) (map[uint64]protocol.Job, error) {
	var ids []uint64
	for _, answer := range answers {
		if answer.Err == nil {
			ids = append(ids, answer.ID)
		}
	}
	jobs := make(map[uint64]protocol.Job, len(ids))
	if len(ids) > mostRows && slices.Max(ids)-slices.Min(ids) < 8*uint64(len(ids)) {
		for page, err := range c.Pages(ctx, protocol.List{From: slices.Min(ids), Through: slices.Max(ids)}) {
			if err != nil {
				return nil, err
			}
			for _, job := range page.Jobs {
				jobs[job.ID] = job
			}
		}
		return jobs, nil
	}
	for _, id := range ids {
		switch job, err := c.Show(ctx, id); {
		case err == nil:
			job.History = nil // as in a listing
			jobs[id] = job
		case !errors.Is(err, protocol.NotFound):
			return nil, err
		}
	}
	return jobs, nil
}

// stateSentence says how a job stands, and why.
func stateSentence(job protocol.Job) string {
	verb := " is "
	if job.State == protocol.Failed || job.State == protocol.Expired || job.State == protocol.Succeeded {
		verb = " "
	}
	sentence := "job " + formatID(job.ID) + verb + string(job.State)
	if job.Reason != "" {
		sentence += ": " + job.Reason
	}
	if job.State == protocol.Unknown {
		sentence += "; see: stint show " + formatID(job.ID)
	}
	return sentence
}

// noteState says how a job stands, with the reason if the service is there to give it.
func (a *app) noteState(ctx context.Context, c *client.Client, answer protocol.Answer) {
	job, err := c.Show(ctx, answer.ID)
	if err != nil {
		job = protocol.Job{ID: answer.ID, State: answer.State}
	}
	a.notef("%s", stateSentence(job))
}

// tally counts jobs by state.
type tally map[protocol.State]int

func tallyOf(counts protocol.Counts) tally {
	return tally{
		protocol.Accepted: counts.Accepted, protocol.Running: counts.Running, protocol.Unknown: counts.Unknown,
		protocol.Succeeded: counts.Succeeded, protocol.Failed: counts.Failed,
		protocol.Canceled: counts.Canceled, protocol.Expired: counts.Expired,
	}
}

func tallyAnswers(answers []protocol.Answer) tally {
	t := tally{}
	for _, answer := range answers {
		t[answer.State]++
	}
	return t
}

// String lists the states that have jobs: "2 running, 298 succeeded".
func (t tally) String() string {
	var parts []string
	for _, state := range protocol.States {
		if t[state] > 0 {
			parts = append(parts, human.Number(t[state])+" "+string(state))
		}
	}
	if parts == nil {
		return "none"
	}
	return strings.Join(parts, ", ")
}
