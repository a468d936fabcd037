package main

import (
	"os"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

// column describes one column of a table.
type column struct {
	title string
	// right aligns numbers.
	right bool
	// elastic lets cells be cut so that rows fit a terminal.
	elastic bool
	// aside, for the last column, moves its cells under their rows if those do not fit a terminal.
	aside bool
	// state colors cells that begin with a job's state.
	state bool
}

// table lines up rows of text. Cells are made safe for a terminal, and a column
// whose cells are all empty is left out. Without titles there is no heading.
type table struct {
	columns []column
	rows    [][]string
}

func newTable(columns ...column) *table { return &table{columns: columns} }

// newDetails returns a table of names and values.
func newDetails() *table { return newTable(column{}, column{state: true}) }

func (t *table) add(cells ...string) {
	for i := range cells {
		cells[i] = human.Safe(cells[i])
	}
	t.rows = append(t.rows, cells)
}

// detail adds a name and its value, unless that is empty.
func (t *table) detail(name, value string) {
	if value != "" {
		t.add(name, value)
	}
}

const (
	gutter          = "  "
	narrowestColumn = 10
)

// widths returns each column's width, or 0 to leave it out. A limit of 0 is none.
func (t *table) widths(limit int) []int {
	widths, total := make([]int, len(t.columns)), -len(gutter)
	for i, c := range t.columns {
		for _, row := range t.rows {
			widths[i] = max(widths[i], uniseg.StringWidth(row[i]))
		}
		if widths[i] > 0 {
			if c.elastic && limit > 0 {
				widths[i] = min(widths[i], limit)
			}
			widths[i] = max(widths[i], len(c.title))
			total += widths[i] + len(gutter)
		}
	}
	if last := len(widths) - 1; limit > 0 && total > limit && t.columns[last].aside && widths[last] > 0 {
		total, widths[last] = total-widths[last]-len(gutter), 0
	}
	for ; limit > 0 && total > limit; total-- {
		widest := -1
		for i, c := range t.columns {
			if c.elastic && widths[i] > narrowestColumn && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths
}

func (a *app) printTable(t *table) {
	limit, styled := terminalWidth(os.Stdout), colorful()
	widths := t.widths(limit)
	titles := make([]string, len(t.columns))
	for i, c := range t.columns {
		titles[i] = c.title
	}
	headed := slices.Max(titles) != ""
	printRow := func(row []string, heading bool) {
		line := ""
		for i, c := range t.columns {
			if widths[i] == 0 {
				continue
			}
			cell := cut(row[i], widths[i])
			padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell))
			switch word, rest, _ := strings.Cut(cell, " "); {
			case !styled:
			case heading || !headed && i == 0:
				cell = dim.paint(cell)
			case c.state:
				cell = strings.TrimSuffix(stateStyle(protocol.State(word)).paint(word)+" "+rest, " ")
			}
			if c.right {
				cell, padding = padding+cell, ""
			}
			line += cell + padding + gutter
		}
		a.printf("%s\n", strings.TrimRight(line, " "))
	}
	if headed && len(t.rows) > 0 {
		printRow(titles, true)
	}
	for _, row := range t.rows {
		printRow(row, false)
		if last := len(row) - 1; widths[last] == 0 && row[last] != "" {
			aside := cut(strings.Repeat(" ", widths[0])+gutter+"└ "+row[last], limit)
			if styled {
				aside = dim.paint(aside)
			}
			a.printf("%s\n", aside)
		}
	}
}

// cut shortens text to a width in terminal cells, and marks that it did.
func cut(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	graphemes, used := uniseg.NewGraphemes(text), 0
	for graphemes.Next() {
		if used += graphemes.Width(); used >= width {
			break
		}
	}
	end, _ := graphemes.Positions()
	return text[:end] + "…"
}
