package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

const (
	heading = `| Workload | Unit | blockfs | MooseFS | SeaweedFS | Floor | Yardstick | Ratio | Target | Of the floor |
|---|---|--:|--:|--:|--:|---|--:|--:|--:|
`
	// roundTripTitle is where the results hold the link's measured round trip, in milliseconds.
	roundTripTitle = "round trip"
	fewerRounds    = "†"
)

var captions = map[network]string{noDelay: "No delay", delayed: "With a delay line"}

// A report presents the figures that were measured on one network.
type report struct {
	suites   []suite
	network  network
	rounds   int // that were asked for
	measured results
}

// table returns a Markdown table of medians, with a row for each goal that has any figure. Those of
// blockfs at its defaults come first.
func (r report) table() string {
	var rows strings.Builder
	for _, subject := range []contestantName{blockfs, noPassthrough} {
		for _, s := range r.suites {
			for _, w := range s.workloads {
				for _, g := range w.goalsOn(r.network) {
					if g.subject == subject {
						rows.WriteString(r.row(s, w, g))
					}
				}
			}
		}
	}
	if rows.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("%s: a round trip takes %s ms. Figures are medians of %s, or of fewer if marked %s.\n\n%s%s\n",
		captions[r.network], formatFigure(median(r.measured[roundTripTitle][backing])), english.Plural(r.rounds, "round", ""), fewerRounds, heading, &rows)
}

func (r report) row(s suite, w workload, g goal) string {
	title := s.titleOf(w)
	figures := r.measured[title]
	own, least := median(figures[g.subject]), median(figures[floor])
	others := max(median(figures[mooseFS]), median(figures[seaweedFS]), least)
	if own == 0 && (g.subject != blockfs || others == 0) {
		return ""
	}
	if g.subject != blockfs {
		title += " (" + string(g.subject) + ")"
	}
	cells := []string{string(w.unit)}
	for _, who := range []contestantName{g.subject, mooseFS, seaweedFS, floor} {
		cells = append(cells, r.formatMedian(figures[who]))
	}
	if g.yardstick.workload != "" {
		figures = r.measured[s.titleOf(w.as(g.yardstick.workload))]
	}
	yardstick, best := g.yardstick.best(figures, w.unit)

	ratio, target, ofFloor := "", "", ""
	if own > 0 && best > 0 {
		speedup := w.unit.speedup(own, best)
		if ratio = formatRatio(speedup); speedup < g.must {
			ratio = "**" + ratio + "**"
		}
	}
	if g.must > 0 {
		target = fmt.Sprint(g.must, "×")
	}
	if own > 0 && least > 0 {
		ofFloor = fmt.Sprintf("%.0f%%", 100*w.unit.speedup(own, least))
	}
	return tableLine(title, append(cells, yardstick, ratio, target, ofFloor))
}

func (r report) formatMedian(values []float64) string {
	if 0 < len(values) && len(values) < r.rounds {
		return formatFigure(median(values)) + fewerRounds
	}
	return formatFigure(median(values))
}

// best returns the yardstick's figure, or 0, and what to call it. A peer is not called the better one
// unless the other has a figure too.
func (y yardstick) best(figures map[contestantName][]float64, u unit) (name string, best float64) {
	var present []contestantName
	for _, who := range y.among {
		if value := median(figures[who]); value > 0 {
			present = append(present, who)
			if best == 0 || u.speedup(value, best) > 1 {
				best = value
			}
		}
	}
	switch {
	case len(present) == 0 || len(present) > 1:
		return y.name, best
	case len(y.among) > 1:
		return string(present[0]), best
	}
	return y.name + ", " + formatFigure(best), best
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
