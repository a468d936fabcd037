package main

import (
	"context"
	"fmt"
	"os"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/jobfile"
	"github.com/stint/stint/service/protocol"
)

// mostNotes bounds the messages about single jobs in a command on many. A summary covers the rest.
const mostNotes = 20

func (a *app) submitBatch(ctx context.Context, f *jobFlags, path string, argv []string) error {
	if len(argv) > 0 || f.shell || f.stdin || f.flags.Changed("payload") || f.flags.Changed("payload-file") {
		return usagef("with --batch, each command or payload comes from its line, not from the command line")
	}
	defaults, err := f.policy()
	if err != nil {
		return err
	}
	file, err := openInput(path)
	if err != nil {
		return err
	}
	defer file.Close()
	c, err := a.connectOrStart(ctx)
	if err != nil {
		return err
	}
	send := func(specs []protocol.Spec) ([]protocol.Answer, error) {
		return c.SubmitBatch(ctx, specs, f.submitOptions()...)
	}
	var lines, duplicates, refusals int
	code, watched := exitDone, terminalWidth(os.Stdout) > 0 && !a.json
	for part := range jobfile.Submit(jobfile.Read(file, defaults), send) {
		for _, answer := range part {
			if lines++; answer.Err != nil {
				a.printRefusedLine(answer)
				if refusals++; refusals <= mostNotes && !watched {
					a.notef("%v", answer.Err)
				}
				code = max(code, exitFor(answer.Err))
				continue
			}
			if answer.Duplicate {
				if duplicates++; duplicates <= mostNotes {
					a.noteDuplicate(ctx, c, fmt.Sprintf("line %d: ", answer.Line), answer.Answer)
				}
			}
			if err := a.printAccepted(ctx, c, answer); err != nil {
				return err
			}
		}
		if err := a.out.Flush(); err != nil {
			return err
		}
	}
	if lines == 0 || lines > 1 && duplicates+refusals > 0 {
		a.notef("%s: %s new, %s, %s", human.Count(lines, "line"), human.Number(lines-duplicates-refusals),
			human.Count(duplicates, "duplicate"), human.Count(refusals, "error"))
	}
	return code
}

// printRefusedLine gives a line that made no job its place among the answers.
func (a *app) printRefusedLine(answer jobfile.Answered) {
	refusal, state := *answer.Err, "rejected"
	if refusal.Code == protocol.OutcomeUnknown {
		state = ""
	}
	switch {
	case a.json:
		refusal.Key = answer.Key
		_ = a.printJSON(struct { // a failure shows at the flush
			Line  int    `json:"line"`
			State string `json:"state,omitempty"`
			protocol.Error
		}{answer.Line, state, refusal})
	case state == "":
		a.printf("%s; see: stint show --key %s\n", human.Safe(refusal.Error()), human.Quote(answer.Key))
	default:
		a.printf("%s: %s\n", state, human.Safe(refusal.Error()))
	}
}
