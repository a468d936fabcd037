package oracle_test

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/crashtest/oracle"
	"github.com/stint/stint/service/protocol"
)

type (
	event  = oracle.Event
	terms  = oracle.Terms
	events = []oracle.Event
)

func submitted(id uint64, t terms) event {
	t.Queue, t.Kind, t.Attempts = "q", "k", max(t.Attempts, 1)
	if t.Key == "" {
		t.Key = strings.Repeat("k", int(id))
	}
	return event{Type: "submitted", Job: id, Terms: &t}
}

func started(id uint64, attempt uint32) event {
	return event{Type: "started", Job: id, Attempt: attempt, Instance: 7}
}

func ended(id uint64, attempt uint32, outcome protocol.Outcome, state protocol.State) event {
	return event{Type: "ended", Job: id, Attempt: attempt, Instance: 7, Outcome: outcome, State: state}
}

func about(kind string, id uint64) event { return event{Type: kind, Job: id} }
func limited(l oracle.QueueLimits) event { return event{Type: "queue_set", Name: "q", Queue: l} }

func at(time time.Duration, e event) event {
	e.Time = time
	return e
}

func ticked(tick, next time.Duration, job uint64) event {
	return event{Type: "schedule_ticked", Name: "s", Time: next, Tick: tick, Job: job, Schedule: oracle.Schedule{Next: next}}
}

func numbered(log events) events {
	log = slices.Clone(log)
	for i := range log {
		if log[i].Seq = uint64(i + 1); i > 0 {
			log[i].Time = max(log[i].Time, log[i-1].Time)
		}
	}
	return log
}

func wantRule(t *testing.T, err error, rule string) {
	t.Helper()
	if violation, _ := errors.AsType[*oracle.Violation](err); (err == nil) != (rule == "") || err != nil && violation.Rule != rule {
		t.Errorf("got %v, want the rule %q", err, rule)
	}
}

var (
	plain, twice = submitted(1, terms{}), submitted(1, terms{Attempts: 2})
	success      = ended(1, 1, protocol.OutcomeSucceeded, protocol.Succeeded)
	failure      = ended(1, 1, protocol.OutcomePermanent, protocol.Failed)
	again        = ended(1, 1, protocol.OutcomeTemporary, protocol.Accepted)
	loss         = event{Type: "ended", Job: 1, Attempt: 1, Outcome: protocol.OutcomeLost, State: protocol.Unknown}
	child        = submitted(2, terms{After: []uint64{1}})
	orphaned     = event{Type: "orphaned", Job: 2, Parent: 1}
	inGroup      = terms{Group: "g", GroupLimit: 1}
	schedule     = event{Type: "schedule_added", Name: "s", Terms: &terms{}, Schedule: oracle.Schedule{Every: 10, Next: 10, MayOverlap: true}}
)

// Each log is legal up to its good ending, and illegal with its bad one.
func TestEvents(t *testing.T) {
	for name, c := range map[string]struct{ log, good, bad events }{
		"a key makes one job":      {events{plain}, events{submitted(2, terms{})}, events{submitted(2, terms{Key: "k"})}},
		"final is final":           {events{plain, started(1, 1), success}, events{about("report_refused", 1)}, events{about("cancel_requested", 1)}},
		"success beats cancel":     {events{plain, started(1, 1), about("cancel_requested", 1)}, events{success}, events{ended(1, 1, protocol.OutcomeSucceeded, protocol.Canceled)}},
		"an old report":            {events{twice, started(1, 1), again, started(1, 2)}, events{ended(1, 2, protocol.OutcomeSucceeded, protocol.Succeeded)}, events{success}},
		"unknown does not rerun":   {events{twice, started(1, 1), loss}, events{{Type: "resumed", Job: 1, Attempt: 1}, success}, events{started(1, 2)}},
		"attempts are bounded":     {events{plain, started(1, 1)}, events{ended(1, 1, protocol.OutcomeTemporary, protocol.Failed)}, events{again}},
		"a deadline is exclusive":  {events{submitted(1, terms{Deadline: 5})}, events{at(4, started(1, 1))}, events{at(5, started(1, 1))}},
		"priority":                 {events{plain, submitted(2, terms{Priority: 1})}, events{started(2, 1)}, events{started(1, 1)}},
		"unfinished jobs stay":     {events{plain, started(1, 1)}, events{success, about("forgotten", 1)}, events{about("forgotten", 1)}},
		"parents first":            {events{plain, child, started(1, 1)}, events{success, started(2, 1)}, events{started(2, 1)}},
		"only a failure orphans":   {events{plain, child, started(1, 1)}, events{failure, orphaned}, events{success, orphaned}},
		"unknown keeps its place":  {events{submitted(1, inGroup), submitted(2, inGroup), started(1, 1)}, events{success, started(2, 1)}, events{loss, started(2, 1)}},
		"capacity":                 {events{limited(oracle.QueueLimits{Capacity: 1}), plain, started(1, 1)}, events{success, submitted(2, terms{})}, events{submitted(2, terms{})}},
		"pause":                    {events{limited(oracle.QueueLimits{Paused: true}), plain}, events{limited(oracle.QueueLimits{}), started(1, 1)}, events{started(1, 1)}},
		"a tick makes one job":     {events{schedule, submitted(1, terms{Schedule: "s"}), ticked(10, 20, 1), submitted(2, terms{Schedule: "s"})}, events{ticked(20, 30, 2)}, events{ticked(10, 20, 2)}},
		"a tick's commit is whole": {events{schedule, submitted(1, terms{Schedule: "s"})}, events{ticked(10, 20, 1)}, nil},
		"rate": {
			events{limited(oracle.QueueLimits{Rate: 1, RatePer: time.Second}), plain, submitted(2, terms{}), started(1, 1)},
			events{at(time.Second, started(2, 1))}, events{at(time.Second/2, started(2, 1))},
		},
		"a retry rewires": {
			events{plain, child, started(1, 1), failure, orphaned, submitted(3, terms{RetryOf: 1})},
			events{submitted(4, terms{RetryOf: 2, After: []uint64{3}})}, events{submitted(4, terms{RetryOf: 2, After: []uint64{1}})},
		},
		"a retry brings its descendants": {
			events{plain, child, started(1, 1), failure, orphaned, submitted(3, terms{RetryOf: 1})},
			events{submitted(4, terms{RetryOf: 2, After: []uint64{3}})}, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantRule(t, oracle.Judge(oracle.History{Events: numbered(slices.Concat(c.log, c.good))}, oracle.Options{}), "")
			wantRule(t, oracle.Judge(oracle.History{Events: numbered(slices.Concat(c.log, c.bad))}, oracle.Options{}), oracle.Illegal)
		})
	}
}

func TestCalls(t *testing.T) {
	submit := &protocol.Submit{Jobs: []protocol.Spec{{Key: "k", Queue: "q", Kind: "k"}}}
	answered := func(answer protocol.Answer) oracle.Call {
		return oracle.Call{Request: submit, Reply: &protocol.Answers{Jobs: []protocol.Answer{answer}}}
	}
	accepted := answered(protocol.Answer{ID: 1, State: protocol.Accepted})
	emptyList := oracle.Call{Request: &protocol.List{}, Reply: &protocol.Page{}}
	lateList := emptyList
	lateList.After = 1
	for name, c := range map[string]struct {
		log   events
		calls []oracle.Call
		rule  string
	}{
		"acknowledged and there": {events{plain}, []oracle.Call{accepted}, ""},
		"acknowledged and gone":  {nil, []oracle.Call{accepted}, oracle.Lost},
		"in flight and whole":    {events{plain}, []oracle.Call{{Request: submit}}, ""},
		"in flight and absent":   {nil, []oracle.Call{{Request: submit}}, ""},
		"never sent":             {events{plain}, nil, oracle.Invented},
		"refused and there":      {events{plain}, []oracle.Call{answered(protocol.Answer{Err: &protocol.Error{Code: protocol.Full}})}, oracle.Invented},
		"another payload":        {events{submitted(1, terms{Payload: []byte("x")})}, []oracle.Call{{Request: submit}}, oracle.Invented},
		"an unreported success":  {events{plain, started(1, 1), success}, []oracle.Call{accepted}, oracle.Invented},
		"a list from before":     {events{plain}, []oracle.Call{accepted, emptyList}, ""},
		"a list that omits":      {events{plain}, []oracle.Call{accepted, lateList}, oracle.Lost},
	} {
		t.Run(name, func(t *testing.T) {
			wantRule(t, oracle.Judge(oracle.History{Events: numbered(c.log), Calls: c.calls}, oracle.Options{Complete: true}), c.rule)
		})
	}
}

func TestRuns(t *testing.T) {
	run := func(attempt uint32, effect bool, began, ended int64) oracle.Run {
		return oracle.Run{Job: 1, Attempt: attempt, Effect: effect, Began: time.Unix(began, 0), Ended: time.Unix(ended, 0)}
	}
	first := run(1, false, 0, 2)
	for name, c := range map[string]struct {
		runs []oracle.Run
		rule string
	}{
		"one effect":        {[]oracle.Run{first, run(2, true, 2, 3)}, ""},
		"two effects":       {[]oracle.Run{run(1, true, 0, 2), run(2, true, 2, 3)}, oracle.RanTwice},
		"one attempt twice": {[]oracle.Run{first, run(1, false, 2, 3)}, oracle.RanTwice},
		"overlap":           {[]oracle.Run{first, run(2, true, 1, 3)}, oracle.RanTwice},
		"never started":     {[]oracle.Run{run(3, true, 0, 1)}, oracle.Lost},
	} {
		t.Run(name, func(t *testing.T) {
			judge := oracle.New(oracle.Options{NoOverlap: true})
			wantRule(t, judge.Extend(oracle.History{Events: numbered(events{twice, started(1, 1), again, started(1, 2)}), Runs: c.runs}), c.rule)
			wantRule(t, judge.Finished(), oracle.Unfinished)
		})
	}
}

// The oracle knows the protocol's messages, and through them the record codec. It knows no rule of the product.
func TestIndependence(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if .Module}}{{if .Module.Main}}{{.Name}}{{end}}{{end}}", ".").Output()
	if got := strings.Fields(string(out)); err != nil || !slices.Equal(got, []string{"codec", "protocol", "oracle"}) {
		t.Errorf("the oracle is made of %v (%v)", got, err)
	}
}
