// Command crashtest kills the real service at every crash point, cuts its power and fails
// its disk, and has an independent oracle judge what clients were told. See docs/proof.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
)

// A size says how much of each experiment a round does.
type size struct {
	flag string
	// passes is how often each point is killed at, with each event type if it lies in a commit.
	// With none, each point and each type comes up once.
	passes int
	// cutPasses is the same for power cuts, and blindCuts counts those at the Nth call to the disk.
	cutPasses, blindCuts int
	// faults is how many values of N each kind of disk failure is tried with.
	faults int
	// planted asks for the planted faults.
	planted bool
	// leastKills and leastCuts fail a whole round that falls short.
	leastKills, leastCuts int
}

var (
	quickSize = size{flag: "-quick"}
	ciSize    = size{flag: "-ci", passes: 12, cutPasses: 1, blindCuts: 100, faults: 25, planted: true, leastKills: 2000, leastCuts: 200}
	longSize  = size{passes: 60, cutPasses: 9, blindCuts: 1000, faults: 100, planted: true}
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "crashtest:", err)
		os.Exit(1)
	}
}

func run() error {
	r := &round{size: longSize, out: os.Stdout}
	ci := flag.Bool("ci", false, "the round that CI runs; it needs root, and skips nothing")
	quick := flag.Bool("quick", false, "the round that go test runs: kills only")
	flag.Uint64Var(&r.seed, "seed", rand.Uint64N(1e9), "the seed of every choice")
	flag.StringVar(&r.only, "only", "", "run only this `experiment`, such as kills/3, or this family: kills, power, disk, planted")
	flag.IntVar(&r.parallel, "parallel", 4, "experiments that run at once")
	flag.Parse()
	switch root := os.Geteuid() == 0; {
	case flag.NArg() > 0 || *ci && *quick || r.parallel < 1:
		flag.Usage()
		return errors.New("bad usage")
	case *ci && !root:
		return errors.New("-ci needs root, to mount the file systems that lose power and fill up")
	case *quick:
		r.size = quickSize
	case !root:
		fmt.Println("Not root: power cuts, failing disks and planted faults are left out.")
		r.size = size{passes: longSize.passes}
	case os.Getenv(stageVariable) != stageIsolated:
		return isolate()
	case *ci:
		r.size = ciSize
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return r.run(ctx)
}
