package catalog

import (
	"errors"

	"github.com/blockfs/blockfs/internal/block"
)

// minDiffedChunks is the fewest checksums that are worth logging as a difference.
const minDiffedChunks = 16

// ErrStaleDiff fails a shortened Prepare whose file has had another version
// published since. The same operation at full length can still succeed.
var ErrStaleDiff = errors.New("the checksums are given as a difference from a version that has been replaced")

// SumsDiff gives a version's checksums as their difference from those of Base, the
// file's current version. So the journal record of an append to a large file costs
// only what it adds. Chunks past the end of Base count as holes.
type SumsDiff struct {
	Base    block.VersionID
	Changed []SumsRange `msgpack:",omitempty"`
}

// SumsRange is the checksums of consecutive chunks.
type SumsRange struct {
	First int
	Sums  block.Sums
}

// Shortened returns an equivalent operation that has only the checksums in which its
// version differs from the file's current one, or nil if that would save little.
func (op *Prepare) Shortened(current block.Version) *Prepare {
	version := op.Pending.Version
	chunks := version.Sums.Len()
	if chunks < minDiffedChunks || version.Check() != nil {
		return nil
	}
	// A range costs about as much as this many checksums, so shorter gaps are included.
	const rangeCost = 3
	base, width := resized(current.Sums, version.Size), len(version.Sums)/chunks
	diff, cost := &SumsDiff{Base: current.ID}, 0
	for first := 0; first < chunks; first++ {
		if version.Sums.At(first) == base.At(first) {
			continue
		}
		end := first + 1
		for next := end; next < min(end+rangeCost, chunks); next++ {
			if version.Sums.At(next) != base.At(next) {
				end = next + 1
			}
		}
		diff.Changed = append(diff.Changed, SumsRange{first, version.Sums[first*width : end*width]})
		cost += end - first + rangeCost
		first = end
	}
	if cost >= chunks {
		return nil
	}
	short := new(*op)
	short.Pending.Version.Sums, short.Diff = nil, diff
	return short
}

// resized returns a copy of some checksums, cut or filled with holes to fit another size.
func resized(sums block.Sums, size int64) block.Sums {
	result := block.MakeSums(size)
	copy(result, sums)
	for chunk := sums.Len(); chunk < result.Len(); chunk++ {
		result.Set(chunk, block.HoleSum())
	}
	return result
}

// expand returns a version with the checksums that the difference stands for.
func (d *SumsDiff) expand(version, current block.Version) (block.Version, error) {
	if current.ID != d.Base {
		return version, ErrStaleDiff
	}
	if version.Size < 0 || version.Size > block.MaxSize {
		return version, version.Check()
	}
	version.Sums = resized(current.Sums, version.Size)
	for _, changed := range d.Changed {
		if changed.First < 0 || changed.First > version.Sums.Len()-changed.Sums.Len() {
			return version, block.ErrInvalid.Errorf("version %s: checksums from chunk %d on do not fit a size of %d", version.ID, changed.First, version.Size)
		}
		for i := range changed.Sums.Len() {
			version.Sums.Set(changed.First+i, changed.Sums.At(i))
		}
	}
	return version, version.Check()
}
