package store

import (
	"slices"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/block"
)

// A node has one stored and one blob for each of millions of copies, so their
// fields are narrow, and in an order that leaves no gaps.

// stored is a version's copy: a prefix of a blob, under a file name of its own.
type stored struct {
	blob    *blob
	temp    uint32 // if not 0 or ofFormat1, the name is a temporary one
	drafted bool   // its draft is still open
}

// blob is the data of one file. Versions that extend one another share it.
type blob struct {
	vol      *volume
	versions versionList
	rdd      block.RDD
	charge   int64  // bytes counted against the volume
	lastUse  uint64 // its key in a queue; 0 if it is in none
	users    int32  // open readers and drafts
	lent     int32  // readers that the kernel serves

	proof      proof
	checked    uint32      // when it was last summed or verified: see Store.seconds
	condemned  atomic.Bool // since it was last verified
	strikes    uint8       // see maxStrikes
	unsyncable uint8       // the errno of a lost write, which the kernel reports only once

	role      block.Role
	extending bool // a draft is growing the file
	pinned    bool // in no queue
	ownPages  bool // those in the page cache were all written or read in by the node
	resident  bool // on disk, and counted against memory too
}

// versionList takes no memory of its own for one version, which is the usual number.
type versionList struct {
	only [1]block.VersionID // or 0
	many *[]block.VersionID
}

// all is good until the next change.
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
	// What is deleted is zeroed, which empties only.
	if left := slices.DeleteFunc(l.all(), func(v block.VersionID) bool { return v == id }); l.many != nil {
		*l.many = left
	}
}
