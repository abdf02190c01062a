package upkeep

import (
	"cmp"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
)

const (
	// defaultScrubInterval is how often a node reads all its copies again.
	defaultScrubInterval = 7 * 24 * time.Hour
	// A pass takes half of the interval, or less at minScrubRate. Each read counts as
	// at least minScrubCost bytes, for the seek.
	minScrubRate, minScrubCost = 16 << 20, 64 << 10
)

// ScrubLog remembers how far scrubbing has got, across restarts, so that those do not keep
// a pass from its end.
type ScrubLog interface {
	// ScrubPosition returns when the last whole pass began, and the last version that the
	// pass after it has checked.
	ScrubPosition() (lastPass time.Time, after block.VersionID)
	SetScrubPosition(lastPass time.Time, after block.VersionID)
}

// Schedule makes a slow pass over all copies once in each interval, or with 0 the default.
func (s *Scrubber) Schedule(tasks *task.Group, interval time.Duration, position ScrubLog, log *slog.Logger) {
	interval = cmp.Or(interval, defaultScrubInterval)
	tasks.Every(min(interval, time.Minute), func() {
		if err := s.passIfDue(interval, position); err != nil && s.life.Err() == nil {
			log.Warn("scrubbing was cut short, and will go on", "error", err)
		}
	})
}

func (s *Scrubber) passIfDue(interval time.Duration, position ScrubLog) error {
	lastPass, after := position.ScrubPosition()
	if time.Since(lastPass) < interval {
		return nil
	}
	began := time.Now()
	limiter := rate.NewLimiter(rate.Limit(max(minScrubRate, 2*float64(s.store.Usage().Used.Disk)/interval.Seconds())), block.ChunkSize)
	pace := func(bytes int) error { return limiter.WaitN(s.life, max(bytes, minScrubCost)) }
	err := s.Scrub(after, pace, func(id block.VersionID, _ string, _ bool) { position.SetScrubPosition(lastPass, id) })
	if err == nil {
		position.SetScrubPosition(began, 0)
	}
	return err
}
