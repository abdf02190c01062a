package store

import (
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// trim frees the ends of a volume's files that no version or reader needs any more. A file
// has such an end once a shorter version has been made in it: see index.Prefix.
func (s *Store) trim(a *attachment) {
	for _, c := range s.index.BeginTrims(a.record) {
		s.index.EndTrim(c, s.truncateIfUnshared(a, c))
	}
}

// truncateIfUnshared leaves alone a file that a kept draft has too, or that someone whom
// the index does not know still reads: through a mapping, or as another node on this host.
func (s *Store) truncateIfUnshared(a *attachment, c index.Copy) index.TrimResult {
	failed, postponed := index.TrimResult{Outcome: index.TrimFailed}, index.TrimResult{Outcome: index.TrimPostponed}
	path := a.pathOf(c.Name)
	before, err := path.Stat()
	if err != nil {
		return failed
	} else if before.Nlink > 1 {
		return postponed
	}
	file, err := path.Open(unix.O_WRONLY)
	if err != nil {
		return failed
	}
	defer file.Close()
	s.pages.Unlock(c.File) // its mapping would count as a reader
	if volume.OpenElsewhere(file) {
		return postponed
	}
	a.monitor.Check()
	if file.Truncate(min(c.Size, before.Size)) != nil {
		return failed
	}
	after, err := volume.Fstat(file)
	if err != nil {
		return failed
	}
	return index.TrimResult{Outcome: index.Trimmed, Before: infoOf(&before).Stamp, After: infoOf(&after)}
}
