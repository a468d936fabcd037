package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/stint/stint/crashtest/oracle"
)

// An outcome is a column of the table.
type outcome int

const (
	reachedAsPlanned outcome = iota
	// The next three say what recovery made of the last commit that a run began.
	lastCommitWhole
	lastCommitAbsent
	nothingWritten
	missed
	timedOut
	failed
	outcomes
)

type coverage struct {
	target
	cut bool
}

// tally counts what a round did. The zero value is ready.
type tally struct {
	mu                     sync.Mutex
	rows                   map[string][outcomes]int
	reached                map[coverage]bool
	kills, cuts, lossyCuts int
	events, races          map[string]int
	answers, runs          int
	notes                  []string
}

func (t *tally) add(change func(*tally)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows == nil {
		t.rows, t.reached, t.events, t.races = map[string][outcomes]int{}, map[coverage]bool{}, map[string]int{}, map[string]int{}
	}
	change(t)
}

func (t *tally) count(row string, o outcome) {
	t.add(func(t *tally) {
		counts := t.rows[row]
		counts[o]++
		t.rows[row] = counts
	})
}

func (t *tally) reach(trial trial) {
	t.count(trial.row(), reachedAsPlanned)
	t.add(func(t *tally) { t.reached[coverage{trial.target, trial.cut}] = true })
}

func (t *tally) note(format string, args ...any) {
	t.add(func(t *tally) { t.notes = append(t.notes, fmt.Sprintf(format, args...)) })
}

func (t *tally) judged(row string, o outcome, history oracle.History) {
	if row != "" {
		t.count(row, o)
	}
	t.add(func(t *tally) {
		for _, event := range history.Events {
			t.events[event.Type]++
		}
		for _, call := range history.Calls {
			if call.Reply != nil || call.Err != nil {
				t.answers++
			}
		}
		t.runs += len(history.Runs)
		countRaces(t.races, history)
	})
}

func (t *tally) progress() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return fmt.Sprintf("%d kills, %d power cuts", t.kills, t.cuts)
}

// print is for a round that is over.
func (t *tally) print(out io.Writer, took time.Duration) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nPOINT\tREACHED\tLAST COMMIT WHOLE\tABSENT\tNONE\tMISSED\tTIMED OUT\tFAILED")
	for _, row := range slices.Sorted(maps.Keys(t.rows)) {
		fmt.Fprint(table, row)
		for _, count := range t.rows[row] {
			fmt.Fprintf(table, "\t%d", count)
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table, "\nEVENT TYPE\tJUDGED")
	events := 0
	for _, name := range slices.Sorted(maps.Keys(t.events)) {
		fmt.Fprintf(table, "%s\t%d\n", name, t.events[name])
		events += t.events[name]
	}
	fmt.Fprintln(table, "\nRACE\tSEEN")
	for _, race := range races {
		fmt.Fprintf(table, "%s\t%d\n", race, t.races[race])
	}
	fmt.Fprintln(table)
	_ = table.Flush() // there is nowhere else to say that it failed
	for _, note := range slices.Sorted(slices.Values(t.notes)) {
		fmt.Fprintln(out, note)
	}
	fmt.Fprintf(out, "%d kills and %d power cuts, of which %d met unsynced changes, in %s. The oracle judged %d events, %d answers and %d runs.\n",
		t.kills, t.cuts, t.lossyCuts, took.Round(time.Second), events, t.answers, t.runs)
}
