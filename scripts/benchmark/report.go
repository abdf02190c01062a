package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// baselines are what a subject is compared with: the best contestant in a role.
var baselines = []struct {
	name string
	role role
}{
	{"the better peer", peer},
	{"the backing filesystem", backing},
}

// A row has a figure for each column, or 0 where there is none.
type row []float64

// report returns a Markdown table of medians, and one of ratios if there are any.
func report(c contest, measured rates) string {
	columns := columnsOf(c.suites)
	var medians, ratios strings.Builder
	for _, who := range c.contestants {
		own := measured.medians(who, columns)
		medians.WriteString(own.format(who.name, formatRate))
		if who.role != subject {
			continue
		}
		for _, baseline := range baselines {
			if best, ok := measured.best(c.contestants, baseline.role, columns); ok {
				ratios.WriteString(own.over(best).format(who.name+" / "+baseline.name, formatRatio))
			}
		}
	}
	text := caption(c) + "\n\n" + heading("Median", columns) + medians.String()
	if ratios.Len() > 0 {
		text += "\n" + heading("Ratio", columns) + ratios.String()
	}
	return text
}

func columnsOf(suites []suite) []column {
	var columns []column
	for _, s := range suites {
		for _, w := range s.workloads {
			columns = append(columns, column{s.name, w.name})
		}
	}
	return columns
}

func (r rates) medians(who contestant, columns []column) row {
	medians := make(row, len(columns))
	for i, col := range columns {
		if rounds := r[cell{who.name, col}]; len(rounds) > 0 {
			medians[i] = median(rounds)
		}
	}
	return medians
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// best returns each column's highest median in a role, if anybody has the role.
func (r rates) best(contestants []contestant, among role, columns []column) (best row, ok bool) {
	best = make(row, len(columns))
	for _, who := range contestants {
		if who.role != among {
			continue
		}
		ok = true
		for i, rate := range r.medians(who, columns) {
			best[i] = max(best[i], rate)
		}
	}
	return best, ok
}

func (r row) over(baseline row) row {
	ratios := make(row, len(r))
	for i := range r {
		if baseline[i] > 0 {
			ratios[i] = r[i] / baseline[i]
		}
	}
	return ratios
}

func (r row) format(name string, formatCell func(float64) string) string {
	cells := make([]string, len(r))
	for i, value := range r {
		if value > 0 {
			cells[i] = formatCell(value)
		}
	}
	return tableLine(name, cells)
}

func formatRate(rate float64) string   { return humanize.Comma(int64(math.Round(rate))) }
func formatRatio(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }

func caption(c contest) string {
	parts := []string{fmt.Sprintf("Rounds: %d", c.rounds)}
	for _, s := range c.suites {
		parts = append(parts, fmt.Sprintf("%s: %s blocks of %s bytes, in %s",
			s.name, formatCount(s.blocks.count), formatCount(s.blocks.size), s.unit))
	}
	return strings.Join(parts, "; ") + "."
}

func heading(title string, columns []column) string {
	names := make([]string, len(columns))
	for i, col := range columns {
		names[i] = col.suite + " " + col.workload
	}
	return tableLine(title, names) + "|---|" + strings.Repeat("--:|", len(columns)) + "\n"
}

func tableLine(first string, rest []string) string {
	return "| " + first + " | " + strings.Join(rest, " | ") + " |\n"
}
