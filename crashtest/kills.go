package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"

	"github.com/stint/stint/crashtest/faultfs"
)

const (
	// chainLength is about how many targets share a data directory.
	chainLength = 60
	// tries bounds the runs spent on one target. A commit that ends a segment takes another path, so some miss.
	tries = 5
	// blindShare is how many kills at points there are for each one at a random moment.
	blindShare = 10
)

// deal shuffles the trials into chains. A directory is created only once, so each chain begins with those points.
func deal(random *rand.Rand, targets []target, passes int, blind []trial) (chains [][]trial) {
	var creation, rest []trial
	for _, t := range targets {
		if t.in("create") {
			creation = append(creation, trial{target: t})
		} else {
			rest = append(rest, trial{target: t})
		}
	}
	rest = append(slices.Repeat(rest, passes), blind...)
	random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	count := max(len(rest)/chainLength, 2)
	for part := range slices.Chunk(rest, (len(rest)+count-1)/count) {
		chains = append(chains, slices.Concat(creation, part))
	}
	return chains
}

func (r *round) kills(targets []target) (experiments []experiment) {
	passes := max(r.passes, 1)
	for i, trials := range deal(r.random("kills"), targets, passes, make([]trial, passes*len(targets)/blindShare)) {
		experiments = append(experiments, experiment{fmt.Sprintf("kills/%d", i+1), func(ctx context.Context, lab *lab) error {
			return lab.chain(ctx, setup{commands: i%3 == 0}, func(c *chain) error { return c.reachAll(trials) })
		}})
	}
	return experiments
}

func (r *round) powerCuts(targets []target) (experiments []experiment) {
	if r.cutPasses == 0 {
		return nil
	}
	random := r.random("power")
	for i, trials := range deal(random, targets, r.cutPasses, blindCuts(random, r.blindCuts)) {
		experiments = append(experiments, experiment{fmt.Sprintf("power/%d", i+1), func(ctx context.Context, lab *lab) error {
			return lab.cutPower(ctx, i%3 == 0, trials)
		}})
	}
	return experiments
}

// blindCuts take the power away at the Nth call to the disk, wherever in the code that is.
func blindCuts(random *rand.Rand, count int) []trial {
	trials := make([]trial, count)
	for i := range trials {
		trials[i].fault = faultfs.Fault{Op: faultfs.Any, N: 1 + random.IntN(200), Errno: syscall.EIO, Lasting: true}
	}
	return trials
}

func (lab *lab) cutPower(ctx context.Context, commands bool, trials []trial) error {
	for i := range trials {
		trials[i].cut = true
	}
	return lab.chain(ctx, setup{commands: commands, disk: faultfs.New()}, func(c *chain) error { return c.reachAll(trials) })
}

func (c *chain) reachAll(trials []trial) error {
	for _, t := range trials {
		for try, reached := 0, false; try < tries && !reached; try++ {
			// Recovery has the most to do after a torn write. And what a killed service left
			// unsynced is at risk in a later power cut, unless recovery syncs it.
			var err error
			if t.in("recover") {
				_, err = c.live(trial{target: target{point: "commit.mid-write"}})
			} else if t.cut && !t.in("create") && c.random.IntN(4) == 0 {
				_, err = c.live(trial{target: target{point: []string{"commit.before-sync", "roll.before-dir-sync"}[c.random.IntN(2)]}})
			}
			if err == nil {
				reached, err = c.live(t)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
