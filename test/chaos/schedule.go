package main

import (
	"math/rand/v2"
	"slices"
	"time"
)

// A round has as many faults as there are kinds. In each round, the long faults outlast the grace
// period before a repair, the medium ones outlast a node's session, and the rest may end before
// anyone notices.
const (
	longFault    = 15 * time.Second
	longFaults   = 1
	mediumFaults = 5
	leaderOdds   = 3 // one victim in this many is whichever master leads
)

// After the first round, one fault in doubleEvery is overlapped by another. One such pair in
// sameVictimOdds shares its victim.
const doubleEvery, sameVictimOdds = 3, 3

// fault is an entry in the schedule.
type fault struct {
	kind
	victim int           // a node's index; not used if the victim is the leader
	second int           // an index among the other nodes
	after  time.Duration // how long the clients run before it
	lasts  time.Duration
	seed   uint64
	also   *overlap
}

// overlap is a fault that begins during another, and ends with it.
type overlap struct {
	kind
	sameVictim bool          // otherwise its victim is the other fault's second node
	second     int           // an index among the other nodes
	after      time.Duration // how long the other fault runs before it
}

// schedule returns the faults of a seed. A larger count only adds to the end of the list.
func schedule(seed uint64, chosen []kind, count int, allDouble bool) []fault {
	rng := rand.New(rand.NewPCG(seed, 0))
	between := func(least, most int) time.Duration {
		return time.Duration(least+rng.IntN(most-least)) * time.Millisecond
	}
	var faults []fault
	anyCanOverlap := slices.ContainsFunc(chosen, kind.canOverlap)
	nextKind, nextRank := deck(rng, len(chosen)), deck(rng, len(kinds))
	for i := range count {
		f := fault{kind: chosen[nextKind()], victim: rng.IntN(nodeCount), second: rng.IntN(nodeCount - 1), after: between(300, 700), seed: rng.Uint64()}
		if later := i - len(kinds); anyCanOverlap && (allDouble || later >= 0 && later%doubleEvery == 0) {
			for !f.canOverlap() {
				f.kind = chosen[nextKind()]
			}
			f.double(rng, chosen, between(0, 3000))
		}
		f.leader = f.leader || rng.IntN(leaderOdds) == 0
		switch rank := nextRank(); {
		case rank < longFaults:
			f.lasts = longFault + between(0, 2000)
		case rank < longFaults+mediumFaults || f.also != nil:
			f.lasts = between(2000, 5500)
		default:
			f.lasts = between(50, 1500)
		}
		faults = append(faults, f)
	}
	return faults
}

// mustBeFirst are the traits of faults that may begin only in a healthy cluster, so two such faults
// never overlap. The reason is that during another fault a close can fail, and leave a block with
// only one copy, and that two power cuts can undo changes.
const mustBeFirst = destroysCopies | awaitsClients | cutsPower

func (k kind) canOverlap() bool { return !k.has(stopsMajority) }

// double adds a second fault, if any of the chosen kinds can go with this one.
func (f *fault) double(rng *rand.Rand, chosen []kind, after time.Duration) {
	fitting := slices.DeleteFunc(slices.Clone(chosen), func(k kind) bool {
		return k.leader || !k.canOverlap() || k.has(mustBeFirst) && f.has(mustBeFirst)
	})
	if len(fitting) == 0 {
		return
	}
	o := &overlap{kind: fitting[rng.IntN(len(fitting))], second: rng.IntN(nodeCount - 1), after: after}
	o.sameVictim = rng.IntN(sameVictimOdds) == 0 && canShareVictim(f.kind, o.kind)
	// Where there is a choice, a node is stopped last, so that it has felt the other fault.
	if o.has(mustBeFirst) || o.sameVictim && f.breaks == theProcess {
		f.kind, o.kind = o.kind, f.kind
		f.leader, o.leader = o.leader, false
	}
	f.also = o
}

// canShareVictim reports whether one node can have both faults, and feel both.
func canShareVictim(a, b kind) bool {
	excludes := func(a, b kind) bool {
		return a.has(blocksSignals) && b.breaks == theProcess || a.has(mustBeFirst) && a.has(stops)
	}
	return a.breaks != b.breaks && !excludes(a, b) && !excludes(b, a)
}

// deck returns a function that gives each number below size once, in random order, and then starts
// again.
func deck(rng *rand.Rand, size int) func() int {
	var cards []int
	return func() (card int) {
		if len(cards) == 0 {
			cards = rng.Perm(size)
		}
		card, cards = cards[0], cards[1:]
		return card
	}
}
