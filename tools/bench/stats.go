package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
)

// unit says what a value is. Only a rate is better when higher.
type unit int

const (
	perSecond unit = iota
	seconds
	memory
)

func (u unit) format(v float64) string {
	switch {
	case u == perSecond:
		return humanize.Commaf(significant(v)) + "/s"
	case u == memory && v >= 1<<20:
		return fmt.Sprintf("%g MiB", significant(v/(1<<20)))
	case u == memory:
		return humanize.Commaf(significant(v)) + " B"
	case v == 0:
		return "0"
	}
	return humanize.SIWithDigits(significant(v)*(1+1e-9), 2, "s") // which cuts rather than rounds
}

// significant rounds to three digits.
func significant(v float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 2, 64), 64) // it reads what it wrote
	return rounded
}

// lead returns how many times better ours is than theirs.
func (u unit) lead(ours, theirs float64) float64 {
	if u == perSecond {
		return ours / theirs
	}
	return theirs / ours
}

// times shows a ratio rounded down, so that a near miss never reads as the target.
func times(ratio float64) string {
	return fmt.Sprintf("%.2fx", math.Floor(ratio*100+1e-9)/100)
}

// reading is one measurement. Times are in seconds, and 0 where they were not taken.
type reading struct {
	row, system string
	unit        unit
	value       float64
	p99         float64
	// serverCPU and clientCPU are processor time for each job.
	serverCPU, clientCPU float64
}

// of names the row that a reading belongs to.
func (r reading) of(row string) reading {
	r.row = row
	return r
}

// summary holds the medians of the rounds.
type summary struct {
	reading
	// spread is the distance from the lowest round to the highest, as a share of the median.
	spread float64
	rounds int
}

// summarize returns a summary for each row and system, in the order in which they first appear.
func summarize(readings []reading) []summary {
	var summaries []summary
	for i, first := range readings {
		same := func(r reading) bool { return r.row == first.row && r.system == first.system }
		if slices.IndexFunc(readings, same) < i {
			continue
		}
		var values, p99s, serverCPUs, clientCPUs []float64
		for _, r := range readings {
			if same(r) {
				values, p99s = append(values, r.value), append(p99s, r.p99)
				serverCPUs, clientCPUs = append(serverCPUs, r.serverCPU), append(clientCPUs, r.clientCPU)
			}
		}
		s := summary{reading: first, rounds: len(values)}
		s.value, s.p99, s.serverCPU, s.clientCPU = median(values), median(p99s), median(serverCPUs), median(clientCPUs)
		s.spread = (slices.Max(values) - slices.Min(values)) / s.value
		summaries = append(summaries, s)
	}
	return summaries
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile returns the least value that p percent of the values do not exceed. It sorts them.
func percentile[T cmp.Ordered](values []T, p int) T {
	slices.Sort(values)
	return values[(len(values)*p+99)/100-1]
}
