package node

import "github.com/blockfs/blockfs/internal/block"

// A version's holes are its whole chunks of zeros, which its checksums show
// without reading it. A draft has none to show.

// Find returns the first offset from this one that is in a hole, or that is not.
// The end counts as a hole. It reports false if there is no such offset.
func (h *Handle) Find(offset int64, hole bool) (int64, bool) {
	size := h.Extent().Size
	if offset < 0 || offset >= size {
		return 0, false
	}
	for ; offset < size; offset += block.ChunkSize - offset%block.ChunkSize {
		inHole := h.version != nil && h.version.Entry().Version.IsHole(int(offset/block.ChunkSize))
		if inHole == hole {
			return offset, true
		}
	}
	return size, hole
}
