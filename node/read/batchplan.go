package read

import (
	"cmp"

	"github.com/google/btree"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// MaxBatchedSize is the largest version in a batch.
	MaxBatchedSize = 256 << 10
	// MaxBatchLength bounds the versions in a batch. Their bytes fit in a block.Buffer.
	MaxBatchLength = block.ChunkSize / blockOverhead

	// A block's weight is its size and blockOverhead, which stands for the cost of its file.
	blockOverhead = 16 << 10
	// The first freeReads of a plan earn no credit, so a program that reads a few blocks causes no
	// batch. Nor do the freeReadsAfterFailure that follow a failed call, since its link may be too slow for batches.
	freeReads, freeReadsAfterFailure = 4, 256
	// A read that waits for the network earns missCredit times its weight. Any other earns its weight.
	missCredit = 32
	// A program whose waits keep to the order of writing does not come back for what it passes over. Its first
	// firstWaits in a directory earn enough to keep every worker busy. A later one earns only as far as
	// fetching ahead has helped: orderedCredit for each read since the last wait, up to missCredit.
	firstWaits, orderedCredit = maxBatchWorkers + 1, 4
	// A batch waits for minCredit, which the smallest miss earns. No more than the largest earns is saved up.
	minCredit = missCredit * blockOverhead
	maxCredit = missCredit * (blockOverhead + MaxBatchedSize)
	// maxUnread bounds the weight of what has been fetched and not read.
	maxUnread = 2 << 30

	// Each read pays for looking through scanPerRead entries of a directory.
	scanPerRead = 128
	// maxCandidates bounds the blocks that wait to be fetched.
	maxCandidates = 128 << 10
)

func weightOf(v block.Version) int64 { return blockOverhead + v.Size }

// batchPlan chooses the small remote blocks to fetch before they are read. It does no I/O,
// and has no lock of its own.
//
// Reads earn credit, which is spent on the directory of the latest read: on the blocks that were
// written after that one, and then on the rest. A program that reads in the order of writing
// earns just enough to stay a little ahead, and less if it skips most blocks. One that reads in any
// other order waits at first, and so earns the whole directory within a few percent of its reads. So
// does a random sample of that size, which cannot be told from the start of a whole pass.
type batchPlan struct {
	reads      int
	earnsAfter int   // so many reads
	credit     int64 // the weight that may be fetched
	scanCredit int   // the entries that may be looked through; the last scan can leave it negative

	lastWait     position
	readsAtWait  int // reads, as of lastWait
	orderedWaits int // in a row up to lastWait, in one directory and in the order of writing

	candidates *btree.BTreeG[candidate]
	latest     position // of the latest read that had candidates in its directory, or asked for a scan
	wantsScan  bool     // the directory of latest may have blocks that are not candidates

	unread       map[block.VersionID]unreadBlock
	unreadWeight int64
	unreadLimit  int64
}

// position orders blocks by directory, and then by inode number, which is the order in
// which each node created them.
type position struct{ dir, file block.Ino }

func positionOf(view proto.View) position { return position{view.Parent, view.Ino} }

type candidate struct {
	position
	view proto.View
}

// unreadBlock is a block that has been put in a batch, whatever became of that.
type unreadBlock struct {
	weight int64
	batch  <-chan struct{} // its batch's done
}

func (u unreadBlock) hasArrived() bool {
	select {
	case <-u.batch:
		return true
	default:
		return false
	}
}

// batch is blocks that are fetched together.
type batch struct {
	views []proto.View
	done  chan struct{}
}

func newBatchPlan() *batchPlan {
	const degree = 16
	less := func(a, b candidate) bool { return cmp.Or(cmp.Compare(a.dir, b.dir), cmp.Compare(a.file, b.file)) < 0 }
	return &batchPlan{earnsAfter: freeReads, candidates: btree.NewG(degree, less), unread: map[block.VersionID]unreadBlock{}, unreadLimit: maxUnread}
}

// noteRead counts the read of a block that has no listed copy on this node. If the block
// is in a batch, it returns a channel that is closed when that has ended. The block stays
// unread until forget, since its reader may give up, and others may come for it meanwhile.
func (p *batchPlan) noteRead(view proto.View) (batchDone <-chan struct{}) {
	at := positionOf(view)
	_, wasCandidate := p.candidates.Delete(candidate{position: at})
	fetched, wasFetched := p.unread[view.Version.ID]
	if p.reads++; p.reads <= p.earnsAfter {
		return fetched.batch
	}

	earned := weightOf(view.Version)
	if !fetched.hasArrived() {
		earned *= p.noteWait(at)
	}
	p.credit = min(p.credit+earned, maxCredit)
	p.scanCredit = min(p.scanCredit+scanPerRead, maxCandidates)

	if !wasCandidate && !wasFetched && p.scanCredit > 0 {
		p.latest, p.wantsScan = at, true
	} else if _, ok := p.candidateAfter(at); ok && !p.wantsScan {
		p.latest = at
	}
	return fetched.batch
}

// noteWait counts a read that waits for the network, and returns how many times its weight it earns.
func (p *batchPlan) noteWait(at position) int64 {
	if at.dir != p.lastWait.dir || at.file < p.lastWait.file {
		p.orderedWaits = 0
	}
	readsSince := int64(p.reads - p.readsAtWait)
	p.lastWait, p.readsAtWait = at, p.reads
	if p.orderedWaits++; p.orderedWaits > firstWaits {
		return min(readsSince*orderedCredit, missCredit)
	}
	return missCredit
}

// forget takes a block out of those that are unread, if it is one.
func (p *batchPlan) forget(id block.VersionID) {
	p.unreadWeight -= p.unread[id].weight
	delete(p.unread, id)
}

// candidateAfter returns the next candidate in a directory, or after its last the first.
func (p *batchPlan) candidateAfter(at position) (next candidate, ok bool) {
	for _, from := range [...]position{at, {dir: at.dir}} {
		p.candidates.AscendGreaterOrEqual(candidate{position: from}, func(c candidate) bool {
			next, ok = c, c.dir == at.dir
			return false
		})
		if ok {
			break
		}
	}
	return next, ok
}

// allowance is the weight that may be fetched now.
func (p *batchPlan) allowance() int64 { return min(p.credit, p.unreadLimit-p.unreadWeight) }

// hasWork reports whether takeScan or takeBatch would return anything.
func (p *batchPlan) hasWork() bool {
	if p.allowance() < minCredit {
		return false
	}
	_, ok := p.candidateAfter(p.latest)
	return ok || p.wantsScan
}

// takeScan returns a block whose directory the caller is to look through, for addCandidates.
func (p *batchPlan) takeScan() (at position, ok bool) {
	if ok = p.wantsScan && p.hasWork(); ok {
		p.wantsScan = false
	}
	return p.latest, ok
}

// addCandidates takes the blocks that were found among so many entries of a scan.
func (p *batchPlan) addCandidates(found []proto.View, entries int) {
	p.scanCredit -= entries
	if p.candidates.Len()+len(found) > maxCandidates {
		p.candidates.Clear(false)
	}
	for _, view := range found {
		if _, fetched := p.unread[view.Version.ID]; !fetched {
			p.candidates.ReplaceOrInsert(candidate{positionOf(view), view})
		}
	}
}

// takeBatch returns the blocks to fetch next. The caller must close the batch's done.
func (p *batchPlan) takeBatch() (b batch, ok bool) {
	if !p.hasWork() {
		return b, false
	}
	b.done = make(chan struct{})
	for room := min(p.allowance(), block.ChunkSize); ; {
		next, ok := p.candidateAfter(p.latest)
		if !ok || weightOf(next.view.Version) > room {
			return b, len(b.views) > 0
		}
		p.candidates.Delete(next)
		weight := weightOf(next.view.Version)
		p.unread[next.view.Version.ID] = unreadBlock{weight, b.done}
		room, p.credit, p.unreadWeight = room-weight, p.credit-weight, p.unreadWeight+weight
		b.views = append(b.views, next.view)
	}
}

// noteNoRoom records that the store has refused a block. From now on, reads must make room for more.
func (p *batchPlan) noteNoRoom(id block.VersionID) {
	p.forget(id)
	p.unreadLimit = p.unreadWeight
}

// noteFailure records that a holder has not answered in time.
func (p *batchPlan) noteFailure() {
	p.credit, p.earnsAfter = 0, p.reads+freeReadsAfterFailure
}
