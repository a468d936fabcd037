// Command bench measures Stint beside its peers, each syncing before it acknowledges.
// docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"
)

// options are the command's flags.
type options struct {
	suite, workloads, systems string
	rounds                    int
	scale                     float64
	dir, stint, serveArgs     string
	markdown                  bool
	write, chart, profile     string
}

func main() {
	var o options
	flag.StringVar(&o.suite, "suite", "peers", "peers: Stint beside the others; wide: Stint alone, at a size and at ten times that size")
	flag.StringVar(&o.workloads, "workloads", "", "run only these, separated by commas\npeers: "+names(workloads)+"\nwide: "+names(wideCases))
	flag.StringVar(&o.systems, "systems", "", "run only these, separated by commas: "+names(systems))
	flag.IntVar(&o.rounds, "rounds", 0, "how often each measurement is taken (default 3, or 1 in the wide suite)")
	flag.Float64Var(&o.scale, "scale", 1, "multiply every duration and job count by this")
	flag.StringVar(&o.dir, "dir", "/var/tmp", "make scratch directories here, on the disk to measure")
	flag.StringVar(&o.stint, "stint", "", "use this stint `binary` instead of building one")
	flag.StringVar(&o.serveArgs, "serve-args", "", "further `arguments` for stint serve, separated by spaces")
	flag.BoolVar(&o.markdown, "markdown", false, "print the results as Markdown")
	flag.StringVar(&o.write, "write", "", "put the results between the suite's markers in this Markdown `file`, and the chart beside it")
	flag.StringVar(&o.chart, "chart", "", "write the chart of the ratios to this SVG `file`")
	flag.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile of the load generator, client libraries included, to this `file`")
	flag.Parse()
	if err := o.check(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	debug.SetGCPercent(400) // the generator shares the cores with what it measures
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// check refuses bad flags before anything is built or measured.
func (o *options) check(args []string) error {
	known, rounds := names(workloads), 3
	if o.suite == "wide" {
		known, rounds = names(wideCases), 1
	}
	if o.rounds == 0 {
		o.rounds = rounds
	}
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q; choose workloads with -workloads", args[0])
	case o.suite != "peers" && o.suite != "wide":
		return fmt.Errorf("there is no suite %q; there are peers, wide", o.suite)
	case o.rounds < 0 || !(o.scale >= 0.001 && o.scale <= 10):
		return errors.New("-rounds must be positive, and -scale from 0.001 to 10")
	case o.suite == "wide" && (o.chart != "" || o.systems != ""):
		return errors.New("-chart and -systems are for the peers suite")
	}
	if o.write != "" {
		if _, err := splice(o.write, o.suite, ""); err != nil {
			return err
		}
	}
	return errors.Join(checkNames("workload", o.workloads, known), checkNames("system", o.systems, names(systems)))
}

func run(ctx context.Context, o options) error {
	b, err := newBench(ctx, o)
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.root)
	if o.profile != "" {
		file, err := os.Create(o.profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	suite := b.runPeers
	if o.suite == "wide" {
		suite = b.runWide
	}
	began := time.Now()
	r := suite(ctx)
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	r.notes = append(b.notes, b.describeRun(time.Since(began)))
	if o.markdown {
		fmt.Print(r.markdown())
	} else {
		fmt.Print(r.text())
	}
	if b.failures > 0 {
		return fmt.Errorf("%d measurements failed, so no file was written", b.failures)
	}
	return r.save(o)
}

func names[T fmt.Stringer](items []T) string {
	list := make([]string, len(items))
	for i, item := range items {
		list[i] = item.String()
	}
	return strings.Join(list, ", ")
}

func splitList(list string) []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(list), ",", " "))
}

func checkNames(what, list, known string) error {
	for _, name := range splitList(list) {
		if !chosen(known, name) {
			return fmt.Errorf("there is no %s %q; there are %s", what, name, known)
		}
	}
	return nil
}

// chosen reports whether a list from a flag selects name. An empty list selects all.
func chosen(list, name string) bool {
	return list == "" || slices.Contains(splitList(list), strings.ToLower(name))
}
