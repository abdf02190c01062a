package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

const heading = `| Workload | Unit | blockfs | MooseFS | SeaweedFS | Backing | Yardstick | Ratio | Must reach | Met |
|---|---|--:|--:|--:|--:|---|--:|--:|---|
`

// report returns a Markdown table of medians, with a row for each goal that has
// any figure. Those of blockfs at its defaults come first.
func report(suites []suite, measured results) string {
	var rows strings.Builder
	for _, subject := range slices.Concat([]contestantName{blockfs}, variants) {
		for _, s := range suites {
			for _, w := range s.workloads {
				for _, g := range w.goals {
					if g.subject == subject {
						rows.WriteString(formatRow(s, w, g, measured))
					}
				}
			}
		}
	}
	if rows.Len() == 0 {
		return ""
	}
	return heading + rows.String() + "\n"
}

func formatRow(s suite, w workload, g goal, measured results) string {
	title := s.titleOf(w)
	figures := measured[title]
	own := median(figures[g.subject])
	others := []float64{median(figures[mooseFS]), median(figures[seaweedFS]), median(figures[backing])}
	if own == 0 && (g.subject != blockfs || slices.Max(others) == 0) {
		return ""
	}
	if g.subject != blockfs {
		title += " (" + string(g.subject) + ")"
	}
	if g.yardstick.workload != "" {
		figures = measured[s.titleOf(w.as(g.yardstick.workload))]
	}
	best, complete := g.yardstick.best(figures, w.unit)

	yardstick, ratio, must, met := g.yardstick.name, "", "", ""
	if g.must > 0 {
		must = fmt.Sprint(g.must, "×")
	}
	if best > 0 {
		yardstick += ", " + formatFigure(best)
	}
	if own > 0 && best > 0 {
		speedup := w.unit.speedup(own, best)
		ratio = formatRatio(speedup)
		switch {
		case speedup < g.must:
			met = "**no**"
		case g.must > 0 && complete: // an absent peer might be the better one
			met = "yes"
		}
	}
	cells := []string{string(w.unit), formatFigure(own)}
	for _, other := range others {
		cells = append(cells, formatFigure(other))
	}
	return tableLine(title, append(cells, yardstick, ratio, must, met))
}

// best returns the yardstick's figure, or 0, and whether all its contestants have one.
func (y yardstick) best(figures map[contestantName][]float64, u unit) (best float64, complete bool) {
	complete = true
	for _, who := range y.among {
		switch value := median(figures[who]); {
		case value == 0:
			complete = false
		case best == 0 || u.speedup(value, best) > 1:
			best = value
		}
	}
	return best, complete
}

// formatFigure keeps three digits, or all those before the point.
func formatFigure(value float64) string {
	switch {
	case value == 0:
		return ""
	case value >= 100:
		return formatCount(int(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func formatCount(count int) string     { return humanize.Comma(int64(count)) }
func formatRatio(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }

func tableLine(first string, rest []string) string {
	return "| " + first + " | " + strings.Join(rest, " | ") + " |\n"
}
