package store

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// Lent drafts are sampled this often, unless there are so many that it would
	// take more than one part in sampleShare of the time.
	sampleInterval = 20 * time.Millisecond
	sampleShare    = 50
	// A disk can refuse a write while it has this much left: XFS and ext4 reserve
	// for megabytes at once.
	fullMargin = 32 << 20
	// maxFillRate is more bytes a second than any filesystem takes.
	maxFillRate = 64 << 30
	// clockTick is the most that a file's times trail the clock by.
	clockTick = 10 * time.Millisecond
)

// loan is a draft that the kernel writes. It keeps its file and blob.
type loan struct {
	draft      *Writer
	seen       unix.Stat_t // at the last sample
	gated      bool
	asking     bool // the kernel asks before each write
	overflowed atomic.Bool
}

// loans follows the lent drafts of one volume, whose writes the node does not see.
// It charges for them, stops those that outgrow their room, and finds out which may
// have had a write fail: those that were written while the filesystem may have been full.
// A write changes its file's ctime even if it fails.
type loans struct {
	store        *Store
	vol          *volume
	ballast      ballast
	preallocated atomic.Int64 // beyond their ends; XFS takes it back before it refuses anyone

	mu        sync.Mutex // taken after Writer.mu and before Store.mu
	byInode   map[uint64]*loan
	available int64 // on the filesystem, at the last sample
	sampled   time.Time
	timer     *time.Timer // nil unless a sample is due
	gate      *gate
	gateTried bool
	closed    bool
}

// add starts to follow a draft, on a filesystem with so much left. If the
// draft must have a gate and cannot, it returns nil.
func (l *loans) add(d *Writer, available int64, wantsGate, needsGate bool) *loan {
	st, err := stat(d.file)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || l.closed {
		return nil
	}
	added := &loan{draft: d, seen: st, gated: wantsGate && l.addGate(d.file)}
	if needsGate && !added.gated {
		return nil
	}
	if len(l.byInode) == 0 {
		l.available, l.sampled = available, time.Now()
	}
	l.byInode[st.Ino] = added
	l.preallocated.Add(beyondEnd(&st))
	if l.timer == nil {
		l.timer = time.AfterFunc(sampleInterval, l.poll)
	}
	return added
}

func (l *loans) addGate(file *os.File) bool {
	if !l.gateTried {
		l.gate, l.gateTried = openGate(file, l.allow), true
	}
	return l.gate != nil && l.gate.add(file) == nil
}

// remove must come before the draft's space is freed.
func (l *loans) remove(ended *loan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.byInode) > 1 {
		l.sampleIfNearlyFull()
	}
	delete(l.byInode, ended.seen.Ino)
	l.preallocated.Add(-beyondEnd(&ended.seen))
	if ended.gated {
		l.gate.remove(ended.draft.file)
	}
	l.shedBallast()
}

// check brings each loan's overflowed up to date. It must come before space is freed.
func (l *loans) check() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.byInode) > 0 {
		l.sampleIfNearlyFull()
	}
}

func (l *loans) sampleNow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sample()
}

func (l *loans) poll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.byInode) == 0 || l.closed {
		l.timer = nil
		return
	}
	began := time.Now()
	l.sample()
	l.timer.Reset(min(max(sampleInterval, sampleShare*time.Since(began)), lookInterval))
}

func (l *loans) close() {
	l.mu.Lock()
	l.closed = true
	gate := l.gate
	l.mu.Unlock()
	if gate != nil {
		gate.close()
	}
	l.ballast.drop()
}

// allow answers the gate.
func (l *loans) allow(a access) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	asker := l.byInode[a.inode]
	if asker == nil {
		return true
	}
	st, err := stat(asker.draft.file)
	total := footprintAfter(&st, a.offset+a.length, a.length)
	if err != nil || total <= footprint(&st) {
		return true
	}
	// What the draft has grown by leaves the filesystem's last figure too.
	l.available -= l.observe(asker, &st)
	// The disk's spare space covers the write while any evicted copies are being deleted.
	if _, err := asker.draft.reserve(total, true); err != nil {
		asker.overflowed.Store(true)
		return false
	}
	return true
}

// The methods below need l.mu.

// sampleIfNearlyFull spares a put the cost of looking at every other draft, where
// there has not been the time to fill the filesystem.
func (l *loans) sampleIfNearlyFull() {
	couldFill := int64(min(time.Since(l.sampled), time.Hour).Seconds() * maxFillRate)
	if min(l.available-couldFill, l.store.measure(l.vol)) < l.vol.fullBelow() {
		l.sample()
	}
}

func (l *loans) sample() {
	now, since := time.Now(), l.sampled.Add(-clockTick).UnixNano()
	var written []*loan
	var growth int64
	for _, each := range l.byInode {
		st, err := stat(each.draft.file)
		// A ctime as old as the last sample may also be that of a later write.
		if err != nil || st.Size != each.seen.Size || st.Ctim != each.seen.Ctim || st.Ctim.Nano() >= since {
			written = append(written, each)
		}
		if err == nil {
			growth += l.observe(each, &st)
		}
	}
	// Someone may have freed space since the drafts used up what the last sample found.
	before := l.available
	l.available, l.sampled = l.store.measure(l.vol), now
	if min(before-growth, l.available) < l.vol.fullBelow() {
		for _, each := range written {
			each.overflowed.Store(true)
		}
	}
	if l.vol.tier == block.Memory {
		l.limitMemory(written)
	} else if len(l.byInode) > 0 {
		l.limitDisk()
	}
	l.shedBallast()
}

// observe charges for what the kernel has written to a draft, and returns how much that is.
func (l *loans) observe(of *loan, st *unix.Stat_t) (growth int64) {
	growth = max(footprint(st)-footprint(&of.seen), 0)
	l.preallocated.Add(beyondEnd(st) - beyondEnd(&of.seen))
	of.seen = *st
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	of.draft.stage(max(footprint(st)-of.draft.blob.charge, 0))
	return growth
}

// limitMemory stops a lane's draft once it can no longer fit.
func (l *loans) limitMemory(written []*loan) {
	for _, each := range written {
		if each.draft.outgrewMemory() {
			each.overflowed.Store(true)
			l.store.lanes.stopGrowth(l.vol)
		}
	}
}

// limitDisk evicts cached copies ahead of the drafts, and has the kernel ask
// before their writes while the disk is short of room.
func (l *loans) limitDisk() {
	s, v := l.store, l.vol
	s.mu.Lock()
	short := v.room() < headroom
	s.makeRoom(v, min(headroom, v.room()), Spec{})
	s.startDeleting() // and not unlock: a deletion begins with check
	s.mu.Unlock()
	for _, each := range l.byInode {
		if each.gated && each.asking != short && l.gate.setAsking(each.draft.file, short) == nil {
			each.asking = short
		}
	}
}

// shedBallast gives the space back if room is short, and no draft could take it.
func (l *loans) shedBallast() {
	if l.available >= headroom/2 {
		return
	}
	for _, each := range l.byInode {
		if !each.asking {
			return
		}
	}
	l.ballast.drop()
}

// fullBelow is the free space below which the volume's filesystem may refuse a write.
func (v *volume) fullBelow() int64 {
	if v.tier == block.Memory {
		return pageSize
	}
	return fullMargin
}

// beyondEnd is the space that a file has, and does not count for.
func beyondEnd(st *unix.Stat_t) int64 { return max(st.Blocks*512-footprint(st), 0) }
