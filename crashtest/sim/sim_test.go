package sim

import (
	"bytes"
	"flag"
	"fmt"
	"testing"

	"github.com/stint/stint/projection"
)

// faultySteps is the length of one history, before it winds down.
const faultySteps = 10_000

var (
	steps = flag.Int("steps", 100_000, "simulate one seed after another until there were this many steps with faults")
	first = flag.Uint64("seed", 1, "the first seed")
)

func run(t *testing.T, seed uint64) Result {
	t.Helper()
	result, err := Run(seed, faultySteps)
	if err != nil {
		t.Errorf("seed %d: %v\nrepeat it with: %s", seed, err, command(t, seed))
	}
	return result
}

func command(t *testing.T, seed uint64) string {
	return fmt.Sprintf("go test ./crashtest/sim -run %s -seed %d -steps 1", t.Name(), seed)
}

func TestHistories(t *testing.T) {
	seen, seeds, total, events := map[string]int{}, 0, 0, 0
	for ; seeds*faultySteps < *steps; seeds++ {
		result := run(t, *first+uint64(seeds))
		total, events = total+result.Steps, events+len(result.Log)
		for what, n := range result.Seen {
			seen[what] += n
		}
	}
	t.Logf("%d seeds, %d steps, %d events: %v", seeds, total, events, seen)
	if seeds < 10 {
		return
	}
	wanted := []string{
		"crash, commit kept", "crash, commit lost", "lost message", "late message", "repeated message", "disconnect", "partition", "worker death",
		"folds compared", "parked claim", "start by a grant", "start on a slot", "full", "conflict", "stale", "stopping", "outcome_unknown",
	}
	for _, kind := range projection.Types() {
		if kind != projection.TypeRepaired { // only the repair tool writes it
			wanted = append(wanted, kind.String())
		}
	}
	for ending := projection.EndSucceeded; ending <= projection.EndResolvedFailed; ending++ {
		wanted = append(wanted, ending.String())
	}
	for _, what := range wanted {
		if seen[what] == 0 {
			t.Errorf("no history had any %q", what)
		}
	}
}

func TestOneSeedGivesOneLog(t *testing.T) {
	for i := range uint64(max(*steps/faultySteps/5, 1)) {
		seed := *first + i
		once, again := run(t, seed).Log, run(t, seed).Log
		for at := range max(len(once), len(again)) {
			if at >= min(len(once), len(again)) || !bytes.Equal(once[at], again[at]) {
				t.Fatalf("seed %d gave two logs:\n%s\n%s\nrepeat it with: %s", seed, describe(once, at), describe(again, at), command(t, seed))
			}
		}
	}
}

func describe(log [][]byte, at int) string {
	if at >= len(log) {
		return "the end"
	}
	event, err := new(projection.Decoder).Decode(uint64(at+1), log[at])
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("event %d: %s %+v", event.Seq, event.Body.Type(), event.Body)
}
