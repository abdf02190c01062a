package leases

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Every node that uses a directory caches its entry, and every file that is added or
// removed there changes that entry's Times. A change conflicts if another node has those
// cached, or asks for them meanwhile. A directory that has had busyConflicts conflicts
// since its changes last paused for calmAfter is busy, and is leased without its Times.
const (
	busyConflicts = 16
	calmAfter     = 100 * time.Millisecond
	// maxContended bounds the directories whose conflicts are counted.
	maxContended = 4096
)

// dirTimes tracks the changes to directories' Times.
type dirTimes struct {
	underWay   map[block.Ino]int
	underWayBy map[dirChanger]int
	contended  map[block.Ino]*contention
}

type dirChanger struct {
	dir block.Ino
	by  proto.Epoch
}

// contention is the recent history of a directory that has had a conflict.
type contention struct {
	wanted    bool // a change that is under way conflicts
	conflicts int

	changed        time.Time // when the latest change ended
	changedBy      proto.Epoch
	changedByOther time.Time // when the latest change by any other node ended
}

func newDirTimes() dirTimes {
	return dirTimes{underWay: map[block.Ino]int{}, underWayBy: map[dirChanger]int{}, contended: map[block.Ino]*contention{}}
}

func (d *dirTimes) begin(dir block.Ino, by proto.Epoch) {
	d.underWay[dir]++
	d.underWayBy[dirChanger{dir, by}]++
}

func (d *dirTimes) end(dir block.Ino, by proto.Epoch, now time.Time) {
	decrement(d.underWay, dir)
	decrement(d.underWayBy, dirChanger{dir, by})
	c := d.contended[dir]
	if c == nil {
		return
	}
	if now.Sub(c.changed) > calmAfter {
		c.conflicts = 0
	}
	if c.wanted {
		c.wanted, c.conflicts = false, c.conflicts+1
	}
	if by != c.changedBy {
		c.changedByOther, c.changedBy = c.changed, by
	}
	c.changed = now
}

// noteWanted records that a change which is under way conflicts.
func (d *dirTimes) noteWanted(dir block.Ino) {
	if d.contended[dir] == nil {
		if len(d.contended) == maxContended {
			clear(d.contended) // those that are still busy soon show it again
		}
		d.contended[dir] = new(contention)
	}
	d.contended[dir].wanted = true
}

func (d *dirTimes) othersAreChanging(dir block.Ino, node proto.Epoch) bool {
	return d.underWay[dir] > d.underWayBy[dirChanger{dir, node}]
}

// isBusy reports whether a directory is busy, and some other node is changing it or has just done so.
func (d *dirTimes) isBusy(dir block.Ino, node proto.Epoch, now time.Time) bool {
	c := d.contended[dir]
	if c == nil || c.conflicts < busyConflicts || now.Sub(c.changed) > calmAfter {
		return false
	}
	changed := c.changed
	if c.changedBy == node {
		changed = c.changedByOther
	}
	return d.othersAreChanging(dir, node) || now.Sub(changed) < proto.BusyFor
}
