package main

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stint/stint/crashtest/proc"
)

// A round is one run of the harness.
type round struct {
	size
	seed     uint64
	only     string
	parallel int
	out      io.Writer

	source string // the project's directory
	dir    string // scratch
	binary string
	tally  tally
}

// An experiment has a directory and a random stream of its own, so that it can be repeated alone.
type experiment struct {
	name string
	run  func(ctx context.Context, lab *lab) error
}

// A lab is what one experiment works with.
type lab struct {
	binary, dir string
	env         []string
	random      *rand.Rand
	tally       *tally
}

func (r *round) random(name string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return rand.New(rand.NewPCG(r.seed, hash.Sum64()))
}

func (r *round) run(ctx context.Context) (err error) {
	began := time.Now()
	if r.source, err = proc.Root(); err != nil {
		return err
	}
	points, err := listPoints(r.source)
	if err != nil {
		return err
	}
	targets := r.targets(points)
	experiments := slices.DeleteFunc(slices.Concat(r.diskFailures(), r.powerCuts(targets), r.kills(targets), r.plantedFaults()), func(e experiment) bool {
		return r.only != "" && e.name != r.only && !strings.HasPrefix(e.name, r.only+"/")
	})
	if len(experiments) == 0 {
		return fmt.Errorf("this round has no experiment %q", r.only)
	}
	if r.dir, err = os.MkdirTemp("", "crashtest"); err != nil {
		return err
	}
	r.binary = filepath.Join(r.dir, "stint")
	fmt.Fprintf(r.out, "Seed %d: %d crash points, %d experiments.\n", r.seed, len(points), len(experiments))
	if err = proc.Build(ctx, r.binary, "-tags=crashpoints"); err == nil {
		err = r.runAll(ctx, experiments)
		r.tally.print(r.out, time.Since(began))
	}
	if _, kept := errors.AsType[*failure](err); !kept {
		err = errors.Join(err, os.RemoveAll(r.dir))
	}
	if err == nil && r.only == "" {
		err = r.checkCoverage(targets)
	}
	return err
}

// failure is an experiment that went wrong. Its directory is kept.
type failure struct {
	name, dir, repeat string
	cause             error
}

func (f *failure) Error() string {
	return fmt.Sprintf("%s failed: %v\n  its directory: %s\n  to repeat it:  %s", f.name, f.cause, f.dir, f.repeat)
}

func (r *round) runAll(ctx context.Context, experiments []experiment) error {
	var group errgroup.Group
	group.SetLimit(r.parallel)
	var mu sync.Mutex
	var failures []error
	done := 0
	for _, e := range experiments {
		group.Go(func() error {
			began, err := time.Now(), r.runOne(ctx, e)
			mu.Lock()
			defer mu.Unlock()
			verdict := "ok"
			if ctx.Err() != nil {
				return nil
			} else if err != nil {
				verdict, failures = "FAILED", append(failures, err)
			}
			done++
			fmt.Fprintf(r.out, "[%d/%d] %s %s in %.1fs; %s\n", done, len(experiments), e.name, verdict, time.Since(began).Seconds(), r.tally.progress())
			return nil
		})
	}
	_ = group.Wait() // the failures are gathered above
	return errors.Join(append(failures, context.Cause(ctx))...)
}

func (r *round) runOne(ctx context.Context, e experiment) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	dir := filepath.Join(r.dir, strings.ReplaceAll(e.name, "/", "-"))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := e.run(ctx, &lab{binary: r.binary, dir: dir, random: r.random(e.name), tally: &r.tally}); err != nil {
		repeat := strings.Join(strings.Fields(fmt.Sprintf("go run ./crashtest %s -seed %d -only %s", r.flag, r.seed, e.name)), " ")
		return &failure{name: e.name, dir: dir, repeat: repeat, cause: err}
	}
	return os.RemoveAll(dir)
}

func (r *round) checkCoverage(targets []target) error {
	var problems []error
	for _, t := range targets {
		if !r.tally.reached[coverage{t, false}] {
			problems = append(problems, fmt.Errorf("no kill ever reached %s", t))
		}
		if r.cutPasses > 0 && !r.tally.reached[coverage{t, true}] {
			problems = append(problems, fmt.Errorf("no power cut ever reached %s", t))
		}
	}
	for _, race := range races {
		if r.passes > 0 && r.tally.races[race] == 0 {
			problems = append(problems, fmt.Errorf("it never happened that %s", race))
		}
	}
	if r.tally.kills < r.leastKills || r.tally.cuts < r.leastCuts {
		problems = append(problems, fmt.Errorf("the round must make %d kills and %d power cuts", r.leastKills, r.leastCuts))
	}
	if len(problems) > 0 {
		problems = append(problems, fmt.Errorf("the seed was %d", r.seed))
	}
	return errors.Join(problems...)
}
