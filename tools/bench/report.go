package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
)

// chartName is the chart's file, beside the page that -write names.
const chartName = "performance.svg"

// table is rows of cells, the heading first.
type table [][]string

// report is the results of a suite.
type report struct {
	tables   []table
	verdicts []verdict
	notes    []string
}

func peersReport(summaries []summary) report {
	verdicts := judge(summaries)
	ratios := table{{"workload", "Stint", "against", "theirs", "Stint's lead", "target", "verdict"}}
	for _, v := range verdicts {
		word := "SHORT"
		if v.met() {
			word = "met"
		}
		ratios = append(ratios, []string{v.title, v.unit.format(v.ours), v.rival, v.unit.format(v.theirs), times(v.lead), fmt.Sprintf("%gx", v.required), word})
	}
	rank := func(s summary) int { return slices.IndexFunc(targets, func(t target) bool { return t.row == s.row }) }
	slices.SortStableFunc(summaries, func(a, b summary) int { return rank(a) - rank(b) })
	all := table{{"workload", "system", "median", "spread", "p99", "server CPU a job", "client CPU a job"}}
	for i, s := range summaries {
		if i > 0 && s.row == summaries[i-1].row {
			s.row = ""
		}
		all = append(all, []string{s.row, s.system, s.unit.format(s.value), s.spreadText(), optional(s.p99), optional(s.serverCPU), optional(s.clientCPU)})
	}
	return report{tables: []table{ratios, all}, verdicts: verdicts}
}

func (s summary) spreadText() string {
	if s.rounds == 1 {
		return ""
	}
	return fmt.Sprintf("%.0f%%", 100*s.spread)
}

// optional shows a time that may not have been taken.
func optional(time float64) string {
	if time == 0 {
		return ""
	}
	return seconds.format(time)
}

func (r report) text() string {
	var out strings.Builder
	for _, t := range r.tables {
		if len(t) == 1 {
			continue
		}
		out.WriteString("\n")
		aligned := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		for _, cells := range t {
			fmt.Fprintln(aligned, strings.Join(cells, "\t"))
		}
		_ = aligned.Flush() // to memory
	}
	return out.String() + "\n" + strings.Join(r.notes, "\n") + "\n"
}

func (r report) markdown() string {
	var out strings.Builder
	for _, t := range r.tables {
		if len(t) == 1 {
			continue
		}
		for _, cells := range slices.Insert(slices.Clone(t), 1, slices.Repeat([]string{"---"}, len(t[0]))) {
			fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | "))
		}
		out.WriteString("\n")
	}
	return out.String() + strings.Join(r.notes, "\n\n") + "\n"
}

// save writes the files that the flags ask for.
func (r report) save(o options) error {
	charts := []string{o.chart}
	if o.write != "" {
		results := r.markdown()
		if len(r.verdicts) > 0 {
			results = "![Stint's lead in each row of the next table](" + chartName + ")\n\n" + results
			charts = append(charts, filepath.Join(filepath.Dir(o.write), chartName))
		}
		page, err := splice(o.write, o.suite, results)
		if err == nil {
			err = os.WriteFile(o.write, []byte(page), 0o644)
		}
		if err != nil {
			return err
		}
	}
	for _, path := range charts {
		if path != "" {
			if err := os.WriteFile(path, []byte(chart(r.verdicts)), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}

// splice returns the page at path with results in place of what is between the suite's markers.
func splice(path, suite, results string) (string, error) {
	page, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	begin, end := "<!-- begin "+suite+" results -->", "<!-- end "+suite+" results -->"
	before, rest, _ := strings.Cut(string(page), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("%s needs the line %s and, after it, %s", path, begin, end)
	}
	return before + begin + "\n\n" + results + "\n" + end + after, nil
}
