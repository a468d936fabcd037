package main

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stint/stint/crashtest/proc"
)

// TestQuickRound kills the real service at every crash point, and at a commit of every event type.
func TestQuickRound(t *testing.T) {
	r := &round{size: quickSize, seed: rand.Uint64N(1e9), parallel: 2, out: t.Output()}
	if err := r.run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// The planted faults need root to be run, but anyone can see that they still fit the source.
func TestPlantsFitTheSource(t *testing.T) {
	source, err := proc.Root()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := writeOverlay(plants, source, t.TempDir()); err != nil {
		t.Error(err)
	}
	drifted := plant{name: "drifted", file: "go.mod", sound: "no such line"}
	if _, err := writeOverlay([]plant{drifted}, source, t.TempDir()); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("a plant that no longer fits gave %v", err)
	}
}

func TestAnUnreachedPointFailsTheRound(t *testing.T) {
	var r round
	reached, unreached := target{"commit.before-sync", "started"}, target{"commit.before-sync", "ended"}
	r.tally.reach(trial{target: reached})
	if err := r.checkCoverage([]target{reached}); err != nil {
		t.Error(err)
	}
	if err := r.checkCoverage([]target{reached, unreached}); err == nil || !strings.Contains(err.Error(), "commit.before-sync@ended") {
		t.Errorf("got %v", err)
	}
}
