package index

import (
	"slices"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

// A node has one entry and one File for each of millions of copies, so their fields
// are narrow, and in an order that leaves no gaps.

// entry is a version's copy: the first bytes of a File, under a name of its own.
type entry struct {
	file      *File
	variant   layout.Variant
	draftOpen bool // the draft that it was sealed from has not been closed
}

func (e entry) location(id block.VersionID) Location {
	return Location{e.file.volume, layout.Name{Version: id, Variant: e.variant}}
}

// Location is a name on a volume.
type Location struct {
	Volume *Volume
	Name   layout.Name
}

// File is the index's record of one inode. Its volume and its role never change.
type File struct {
	volume        *Volume
	versions      versionList // those that are listed or prefetched
	rdd           block.RDD
	charge        int64
	lastUse       uint64 // its key in an eviction queue, or 0 if it is in none
	users         int32  // readers, drafts and entries in quarantine
	kernelReaders int32  // the readers that the kernel serves, by passthrough

	verified     verifiedRange
	verifiedAt   uint32      // when its checksums were last computed or checked: see Index.age
	corrupt      atomic.Bool // it has failed a check or a read since it last passed a check
	readFailures uint8       // see maxReadFailures
	syncErrno    uint8       // of a failed sync, which the kernel reports only once

	role       block.Role
	resizing   bool // a draft is extending it, or it is being trimmed
	pinned     bool
	ownPages   bool // the node itself wrote or read in all of its pages in the page cache
	resident   bool
	prefetched bool // see prefetch.go
}

// Volume returns the volume that the file is on.
func (f *File) Volume() *Volume { return f.volume }

// Role says whether the file is a replica or a cached copy.
func (f *File) Role() block.Role { return f.role }

func (f *File) inMemory() bool { return f.volume.tier == block.Memory || f.resident }

func (f *File) isReplicaOnDisk() bool { return f.role == block.Replica && f.volume.tier == block.Disk }

// suits reports whether the file is where a replica at a level belongs.
func (f *File) suits(level block.Level) bool {
	return (f.volume.tier == block.Disk) == level.Disk() && (!f.resident || f.pinned || level.Memory())
}

// release ends one use of a file.
func (x *Index) release(f *File) {
	f.users--
	x.freeIfUnused(f)
}

// freeIfUnused takes a file out of every budget and queue, once it has no user and no listed copy.
func (x *Index) freeIfUnused(f *File) {
	if f.users > 0 || len(f.versions.all()) > 0 {
		return
	}
	x.demote(f)
	x.dequeue(f)
	x.setCharge(f, 0)
}

// setCharge sets what a file counts for, in every budget that it is under.
func (x *Index) setCharge(f *File, charge int64) {
	growth := charge - f.charge
	f.charge = charge
	f.volume.used += growth
	if f.role == block.Cached {
		f.volume.cachedBytes += growth
	} else {
		f.volume.replicaBytes += growth
	}
	if f.prefetched {
		f.volume.prefetchedBytes += growth
	}
	if f.resident {
		x.memory.used += growth
	}
}

// versionList is a set of ids that allocates nothing for one id, which is the usual number.
type versionList struct {
	only [1]block.VersionID // 0 if the list is empty
	many *[]block.VersionID
}

// all returns a slice that is valid until the list changes.
func (l *versionList) all() []block.VersionID {
	switch {
	case l.many != nil:
		return *l.many
	case l.only[0] != 0:
		return l.only[:]
	}
	return nil
}

func (l *versionList) add(id block.VersionID) {
	if ids := l.all(); len(ids) > 0 || id == 0 {
		l.many = new(append(ids, id))
	} else {
		*l = versionList{only: [1]block.VersionID{id}}
	}
}

func (l *versionList) remove(id block.VersionID) {
	// DeleteFunc zeroes what it deletes, and that is what empties l.only.
	if left := slices.DeleteFunc(l.all(), func(v block.VersionID) bool { return v == id }); l.many != nil {
		*l.many = left
	}
}
