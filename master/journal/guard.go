package journal

import (
	"math"
	"math/rand/v2"

	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/journal/wal"
)

// These stand for a boot in a wal.Mark. The ids of real boots are higher.
const (
	// noBoot says that every entry which has counted is synced.
	noBoot = 0
	// guardedBoot says that the log may lack entries which have counted.
	guardedBoot = 1
)

// currentBoot is random if the kernel does not show its boot id, so that any crash counts as
// a power cut.
func currentBoot() uint64 {
	id, known := bootclock.BootID()
	if !known {
		id = rand.Uint64()
	}
	return max(id, guardedBoot+1)
}

// guard is what a master knows of the entries that it may have lost. It goes with each of its
// votes. The package comment has the argument.
type guard struct {
	// Bound is as far as the log can have reached before a power cut. It is zero if the log
	// has lost nothing, or has reached that point again.
	Bound wal.Position
	// Led is the last term that this master has led, if it has lost nothing since.
	Led uint64
}

// newGuard returns the guard of a log that is opened during a boot. A log that is shorter than
// it was earlier in this process has lost entries to a failed sync.
func newGuard(contents wal.Contents, boot, lengthBefore uint64) guard {
	last := contents.Last()
	if marked := contents.Mark.Boot; marked != noBoot && marked != boot || last.Index < lengthBefore {
		return guard{Bound: endOfTerm(last.Term)}
	}
	return guard{Led: contents.Mark.Led}
}

func endOfTerm(term uint64) wal.Position { return wal.Position{Index: math.MaxUint64, Term: term} }

func (g *guard) isUp() bool { return g.Bound != wal.Position{} }

// lowerTo takes the end of a leader's log, as it was at some time since this journal opened.
func (g *guard) lowerTo(leadersLast wal.Position) {
	if leadersLast.Term == g.Bound.Term && leadersLast.Before(g.Bound) {
		g.Bound = leadersLast
	}
}

// liftAt takes the last entry that has been written.
func (g *guard) liftAt(last wal.Position) {
	if !last.Before(g.Bound) {
		g.Bound = wal.Position{}
	}
}

// mark returns what the log must record while it is written during a boot.
func (g *guard) mark(boot uint64) wal.Mark {
	if g.isUp() {
		boot = guardedBoot
	}
	return wal.Mark{Boot: boot, Led: g.Led}
}
