package layout

import "github.com/dustin/go-humanize"

const (
	// PageSize is the unit in which files count against a budget.
	PageSize = 4096
	// CatalogRoom is the space that the node keeps for its catalog, on a filesystem that has copies too.
	CatalogRoom = 32 << 20
)

// RoundUp returns what a file of this size counts for. Even an empty file counts
// for a page, because it takes an inode.
func RoundUp(size int64) int64 { return max((size+PageSize-1)/PageSize, 1) * PageSize }

// FormatSize writes a size for a message.
func FormatSize(size int64) string { return humanize.IBytes(uint64(size)) }
