package index

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

// ShareMode says how a draft uses the file of its base, the version that it started from.
type ShareMode uint8

const (
	// Unshared is a draft with a file of its own.
	Unshared ShareMode = iota
	// Extension is a draft that adds to the end of its base's file. The first
	// Share.Size bytes are the base's, and must not change.
	Extension
	// Prefix is a draft that consists of the first Share.Size bytes of its base's file,
	// and must not change that file at all. It lets a block shrink where there is no
	// room for a copy. The rest of the file is trimmed once nobody needs it.
	Prefix
)

// Share is a ShareMode, and the size that goes with it.
type Share struct {
	Mode ShareMode
	Size int64
}

// MayShare reports whether a draft at a level may be in the file of its base.
func (x *Index) MayShare(base *File, level block.Level) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return base.mayShare(level)
}

func (f *File) mayShare(level block.Level) bool {
	return f.role == block.Replica && f.suits(level) && f.volume.lost == nil
}

// CopyWouldEvict reports whether a file is in the memory tier, with no room beside it
// for a copy of its first size bytes.
func (x *Index) CopyWouldEvict(f *File, size int64) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return f.volume.tier == block.Memory && min(layout.RoundUp(size), f.charge) > f.volume.room()
}

// BeginExtension gives the caller the sole right to add to a file, until CancelExtension
// or EndExtension. It reports false if the file cannot be shared, if another has that
// right, or if the kernel is serving the file to readers, who would see it grow.
func (x *Index) BeginExtension(base *File, level block.Level) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !base.mayShare(level) || base.kernelReaders > 0 || base.resizing {
		return false
	}
	base.resizing = true
	return true
}

// CancelExtension undoes BeginExtension, where no draft came of it.
func (x *Index) CancelExtension(base *File) {
	x.mu.Lock()
	defer x.mu.Unlock()
	base.resizing = false
}

// EndExtension records that a draft will add no more to its base's file.
func (x *Index) EndExtension(d *Draft) {
	x.mu.Lock()
	defer x.mu.Unlock()
	d.stage(0)
	d.file.resizing = false
}

// ExtensionUndone records that a file has been cut back to the size of its base. Its
// charge can be higher than that, if the draft was sealed and then unsealed.
func (x *Index) ExtensionUndone(f *File, baseSize int64, now FileInfo) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.setCharge(f, min(f.charge, now.Footprint))
	f.verified = verifiedRange{now.Stamp, min(f.verified.bytes, baseSize)}
}

// BeginKernelRead keeps a file from being extended, until EndKernelRead. It reports
// false if the file's size is being changed now.
func (x *Index) BeginKernelRead(f *File) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if f.resizing {
		return false
	}
	f.kernelReaders++
	return true
}

// EndKernelRead undoes BeginKernelRead.
func (x *Index) EndKernelRead(f *File) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f.kernelReaders--
}
