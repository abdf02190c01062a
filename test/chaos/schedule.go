package main

import (
	"math/rand/v2"
	"slices"
	"time"
)

// In each round of as many faults as there are kinds, one fault outlasts the grace before a repair,
// several outlast a node's session, and the rest may end before anyone notices.
const (
	longFault    = 15 * time.Second
	longFaults   = 1
	mediumFaults = 5
	leaderOdds   = 3 // one victim in so many is whichever master leads
)

// After the first round, one fault in so many is joined by another, which has the same victim one time in so many.
const doubleEvery, sameVictimOdds = 3, 3

// fault is an entry in the schedule.
type fault struct {
	kind
	victim int           // unless it is the leader
	second int           // among the other nodes
	after  time.Duration // of load
	lasts  time.Duration
	seed   uint64
	also   *overlap
}

// overlap is a fault that begins during another, and ends with it.
type overlap struct {
	kind
	sameVictim bool          // or else it has the other fault's second node
	second     int           // among the other nodes
	after      time.Duration // of the other fault
}

// schedule returns the faults of a seed. More of them only add to the end.
func schedule(seed uint64, chosen []kind, count int, allDouble bool) []fault {
	dice := rand.New(rand.NewPCG(seed, 0))
	between := func(least, most int) time.Duration {
		return time.Duration(least+dice.IntN(most-least)) * time.Millisecond
	}
	var faults []fault
	nextKind, nextRank := deck(dice, len(chosen)), deck(dice, len(kinds))
	for i := range count {
		f := fault{kind: chosen[nextKind()], victim: dice.IntN(nodeCount), second: dice.IntN(nodeCount - 1), after: between(300, 700), seed: dice.Uint64()}
		if later := i - len(kinds); allDouble || later >= 0 && later%doubleEvery == 0 {
			f.double(dice, chosen, between(0, 3000))
		}
		f.leader = f.leader || dice.IntN(leaderOdds) == 0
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

// mustBeFirst are the traits of faults that begin only in a whole cluster, and so
// never meet. During another fault a close can fail, and leave only one copy.
const mustBeFirst = destroysCopies | awaitsClients

// double adds a second fault, if any of the chosen kinds can go with this one.
func (f *fault) double(dice *rand.Rand, chosen []kind, after time.Duration) {
	fitting := slices.DeleteFunc(slices.Clone(chosen), func(k kind) bool {
		return k.leader || k.has(mustBeFirst) && f.has(mustBeFirst)
	})
	if len(fitting) == 0 {
		return
	}
	o := &overlap{kind: fitting[dice.IntN(len(fitting))], second: dice.IntN(nodeCount - 1), after: after}
	o.sameVictim = dice.IntN(sameVictimOdds) == 0 && canShareVictim(f.kind, o.kind)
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

// deck deals each number below size once, before it is shuffled again.
func deck(dice *rand.Rand, size int) func() int {
	var cards []int
	return func() (card int) {
		if len(cards) == 0 {
			cards = dice.Perm(size)
		}
		card, cards = cards[0], cards[1:]
		return card
	}
}
