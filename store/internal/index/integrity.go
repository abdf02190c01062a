package index

import (
	"syscall"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// A copy that has left the page cache is checked again if its last check is
	// recheckAge old, and a second more for each recheckRate bytes. That keeps the checks
	// of a copy which never fits in memory to a small share of its disk's time.
	recheckAge  = 5 // seconds
	recheckRate = 10 << 20
	// maxReadFailures is how often a file may fail to be read before it is taken to be
	// bad for good. One with the wrong bytes is bad at once.
	maxReadFailures = 3
)

// Stamp tells whether a file has been changed or replaced. It leaves out the file's
// ctime, which the store's own links and renames set.
type Stamp struct {
	Inode    uint64
	Size     int64
	Modified int64
}

// FileInfo is what the index needs to know of a real file.
type FileInfo struct {
	Stamp     Stamp
	Footprint int64 // the space that it counts for
}

// verifiedRange says that the first bytes of a file were right while it had a stamp.
type verifiedRange struct {
	stamp Stamp
	bytes int64
}

// age is the index's age in seconds: a time that takes only four bytes in each File.
func (x *Index) age() uint32 { return uint32(time.Since(x.created) / time.Second) }

// isVerified reports whether a copy lies in its file's verified range. An extension
// changes the size and the time in the stamp, but none of the bytes in that range.
func (c Copy) isVerified() bool {
	now, then := c.Stamp, c.File.verified.stamp
	return c.Size <= c.File.verified.bytes && (now == then || c.File.resizing && now.Inode == then.Inode)
}

// CheckDue says whether a copy must be checked against its checksums before it is read.
type CheckDue uint8

// The cases of CheckDue.
const (
	NoCheck         CheckDue = iota
	CheckIfUncached          // its last check is old, which matters if it must come from its disk again
	CheckNow                 // it has never been checked, or its file has changed since
)

// CheckDue also returns how many bytes of the copy the page cache has when it has them all.
func (x *Index) CheckDue(c Copy) (due CheckDue, wholeInCache int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch f := c.File; {
	case !c.isVerified():
		due = CheckNow
	case f.volume.tier == block.Disk && int64(x.age()-f.verifiedAt) >= recheckAge+c.Size/recheckRate:
		due = CheckIfUncached
	}
	return due, min(c.Size, c.File.charge)
}

// Verified records that the first size bytes of a copy match their checksums.
func (x *Index) Verified(c Copy, size int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f := c.File
	f.corrupt.Store(false)
	f.readFailures = 0
	x.noteIfUntrimmed(c)
	if c.Size >= f.verified.bytes {
		f.verifiedAt = x.age()
	}
	if !c.isVerified() {
		f.verified = verifiedRange{c.Stamp, size}
	}
}

// Scrubbed records that a copy matches its checksums on the medium. That leaves its
// verified range alone, since readers get what is in the page cache.
func (x *Index) Scrubbed(c Copy) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.noteIfUntrimmed(c)
}

// ObserveStamp forgets a file's verified range if the file has changed since then.
func (x *Index) ObserveStamp(f *File, now Stamp) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if now != f.verified.stamp {
		f.verified = verifiedRange{}
	}
}

// Damage is a way in which a copy can be bad.
type Damage uint8

// The kinds of damage.
const (
	WrongBytes Damage = iota // or too few
	Unreadable
	Missing // its file has been deleted
)

// Reject unlists a bad copy, and reports whether it was still listed. The file of a
// replica on disk goes into quarantine, and any other is deleted.
func (x *Index) Reject(c Copy, damage Damage) (wasListed bool, _ Deletions) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.copies.has(c.Version, c.File) {
		return false, nil
	}
	f := c.File
	f.verified = verifiedRange{}
	f.corrupt.Store(true)
	f.readFailures = min(f.readFailures+1, maxReadFailures)
	if damage == WrongBytes {
		f.readFailures = maxReadFailures
	}
	switch {
	case !f.isReplicaOnDisk():
		x.discard(c.Version)
	case damage == Missing:
		x.unlist(c.Version)
	default:
		x.quarantine.add(c.Version, x.copies.entries[c.Version])
		x.unlist(c.Version)
		x.demote(f)
	}
	return true, x.trash.take()
}

// Corrupt reports whether the file has been rejected since it was last verified.
func (f *File) Corrupt() bool { return f.corrupt.Load() }

// SyncFailed records that a file can never again be known to be on its disk. The kernel
// drops the pages that it could not write, and then lets the next sync succeed.
func (x *Index) SyncFailed(f *File, errno syscall.Errno) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f.syncErrno = uint8(errno)
}

// SyncFailure returns what SyncFailed was last given for a file, or 0.
func (x *Index) SyncFailure(f *File) syscall.Errno {
	x.mu.Lock()
	defer x.mu.Unlock()
	return syscall.Errno(f.syncErrno)
}
