package faultfs

import (
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
)

const (
	// roomyPages is the free space of a disk that has not been filled, however much is written.
	roomyPages = 8 << 30 / pageSize
	unlimited  = -1
	noSpace    = fuse.Status(syscall.ENOSPC)
)

// SetFull shrinks the disk to what its files take now, or undoes that. On a full disk a file can
// grow only by what others have given back.
func (d *Disk) SetFull(full bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = unlimited
	if full {
		d.capacity = d.root().usedPages()
	}
}

func (d *Disk) freePages() int64 {
	if d.capacity == unlimited {
		return roomyPages
	}
	return max(d.capacity-d.root().usedPages(), 0)
}

// hasRoom reports whether a file can grow to a size.
func (d *Disk) hasRoom(in *inode, size int64) bool {
	return pagesOf(size)-pagesOf(in.current.size) <= d.freePages()
}

// usedPages counts the pages of a file or a tree. A hole takes as much as data.
func (in *inode) usedPages() int64 {
	used := pagesOf(in.current.size)
	for _, child := range in.entries {
		used += child.usedPages()
	}
	return used
}

func pagesOf(size int64) int64 { return (size + pageSize - 1) / pageSize }
