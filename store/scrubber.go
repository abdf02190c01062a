package store

import (
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/checksum"
	"github.com/blockfs/blockfs/store/internal/index"
)

const (
	// MaxScrubbedTogether bounds the versions in a call of SmallScrubber.Scrub.
	MaxScrubbedTogether = checksum.MaxBatchLength
	// maxConcurrentScrubs bounds the copies that are checked at once, each on a thread of its own.
	maxConcurrentScrubs = 16
)

// SmallScrubber is Store.Scrub for many copies of at most one chunk, whose cost would otherwise
// be a request to the disk for each. One goroutine uses it at a time.
type SmallScrubber struct {
	store *Store
	batch *checksum.Batch // nil if the kernel does not allow one
}

// NewSmallScrubber returns a SmallScrubber, which the caller must close.
func (s *Store) NewSmallScrubber() *SmallScrubber {
	batch, _ := checksum.NewBatch()
	return &SmallScrubber{s, batch}
}

// Scrub returns what Store.Scrub would for each version. It leaves every copy that does not
// pass in the batch to Store.Scrub, which alone condemns one that it can open.
func (s *SmallScrubber) Scrub(versions []block.Version) []error {
	results := make([]error, len(versions))
	decided := s.scrubInBatch(versions, results)
	var scrubs errgroup.Group
	scrubs.SetLimit(maxConcurrentScrubs)
	for i, v := range versions {
		if !decided[i] {
			scrubs.Go(func() error {
				results[i] = s.store.Scrub(v, func(int) error { return nil })
				return nil
			})
		}
	}
	_ = scrubs.Wait()
	return results
}

// scrubInBatch reports for which versions it has set the result.
func (s *SmallScrubber) scrubInBatch(versions []block.Version, results []error) (decided []bool) {
	decided = make([]bool, len(versions))
	if s.batch == nil {
		return decided
	}
	type opened struct {
		position int
		copy     index.Copy
	}
	var copies []opened
	var files []*os.File
	var wanted []block.Version
	for i, v := range versions {
		c, presence := s.store.index.Peek(v.ID, v.Size)
		if presence != index.Complete || v.Size == 0 {
			continue
		}
		file, err := s.store.verifier.open(&c)
		if err != nil {
			results[i], decided[i] = err, block.KindOf(err) == block.ErrCorrupt // it has been unlisted
			continue
		}
		defer file.Close()
		copies, files, wanted = append(copies, opened{i, c}), append(files, file), append(wanted, v)
	}
	if len(files) == 0 {
		return decided
	}
	passed, err := s.batch.Check(files, wanted)
	if err != nil {
		s.Close()
		return decided
	}
	for i, c := range copies {
		if passed[i] {
			s.store.index.Scrubbed(c.copy)
			decided[c.position] = true
		}
	}
	return decided
}

// Close frees what the scrubber has in the kernel.
func (s *SmallScrubber) Close() {
	if s.batch != nil {
		s.batch.Close()
		s.batch = nil
	}
}
