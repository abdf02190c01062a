package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress is a bar on standard error, if that is a terminal.
type progress struct{ bar *progressbar.ProgressBar }

func newProgress() progress { return newBar(1, progressbar.OptionShowCount()) }

// newSpinner is for work that cannot tell how far it has got.
func newSpinner(doing string) progress {
	return newBar(-1, progressbar.OptionSetDescription(doing), progressbar.OptionSetRenderBlankState(true))
}

func newBar(total int, options ...progressbar.Option) progress {
	const redraw = 100 * time.Millisecond
	return progress{progressbar.NewOptions(total, append(options,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionThrottle(redraw), progressbar.OptionClearOnFinish(),
	)...)}
}

// show updates the bar. It never fills it, because a full bar is removed, and more work
// may yet be found.
func (p progress) show(doing string, done, total int) {
	p.bar.Describe(doing)
	p.bar.ChangeMax(max(total, done+1))
	_ = p.bar.Set(done) // the work goes on even if the terminal has gone
}

func (p progress) close() { _ = p.bar.Finish() }
