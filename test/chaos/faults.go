package main

import "math/rand/v2"

// healer ends a fault.
type healer func() error

func nothingToHeal() error { return nil }

// target is what a fault is injected into.
type target struct {
	*testbed
	load   *load
	victim *node
	second *node // another node, for a fault that takes two
	rng    *rand.Rand
}

// component is what a kind of fault breaks.
type component int

const (
	theProcess component = iota
	theDisk
	theStateDisk
	theNetwork
)

// trait is a set of things that a kind of fault does to its victim.
type trait int

const (
	// stops means that the victim's process ends, and that the healer starts another.
	stops trait = 1 << iota
	destroysCopies
	destroysDrafts
	// corrupts means that copies go bad without the node's knowing. That is done while no client has
	// a file open, because the kernel reads and writes an open file with no node to check it.
	corrupts
	// blocksSignals means that the victim's process can be neither stopped nor ended during the
	// fault.
	blocksSignals
	// awaitsClients means that the clients must first close all their files. If the master is out of
	// reach, each of their calls then takes a whole timeout.
	awaitsClients
	// cutsPower means that the victim is a master, and loses what it had not synced.
	cutsPower
	// needsFollowers means that the fault makes no sense with a lone master.
	needsFollowers
	// sparesLeader means that the victim is a master that follows.
	sparesLeader
	// stopsMajority means that no master can lead during the fault. No other fault overlaps it.
	stopsMajority
)

// kind is one way to break a cluster.
type kind struct {
	name   string
	inject func(target) (healer, error)
	breaks component
	traits trait
	leader bool // the victim is always the leading master
	pair   bool // it takes a second node
}

// has reports whether the kind has any of some traits.
func (k kind) has(some trait) bool { return k.traits&some != 0 }

var kinds = []kind{
	{name: "kill", inject: kill, traits: stops},
	{name: "kill-leader", inject: kill, traits: stops, leader: true},
	{name: "terminate", inject: terminate, traits: stops},
	{name: "unmount", inject: unmount, traits: stops | awaitsClients},
	{name: "freeze", inject: freeze},
	{name: "wipe", inject: wipe, traits: stops | destroysCopies},
	{name: "new-disk", inject: newDisk, traits: stops | destroysCopies | destroysDrafts},
	{name: "rot", inject: rot, traits: stops | destroysCopies | corrupts},
	{name: "flip", inject: flip, breaks: theDisk, traits: destroysCopies | corrupts},
	{name: "fill", inject: fill, breaks: theDisk},
	{name: "fill-state", inject: fillState, breaks: theStateDisk},
	{name: "hang-state", inject: hangState, breaks: theStateDisk, traits: blocksSignals},
	{name: "isolate", inject: isolate, breaks: theNetwork},
	{name: "split", inject: split, breaks: theNetwork, pair: true},
	{name: "cut", inject: cut, breaks: theNetwork, pair: true},
	{name: "deafen", inject: dropInbound, breaks: theNetwork},
	{name: "mute", inject: dropOutbound, breaks: theNetwork},
	{name: "firewall", inject: firewall, breaks: theNetwork},
	{name: "power-one", inject: cutOne, traits: stops | cutsPower | needsFollowers},
	{name: "power-lagging", inject: cutWhileOthersLag, traits: stops | cutsPower | needsFollowers | sparesLeader | stopsMajority},
	{name: "power-majority", inject: cutMajority, traits: stops | cutsPower | needsFollowers | stopsMajority},
	{name: "power-all", inject: cutAll, traits: stops | cutsPower | stopsMajority},
}

func namesOf(kinds []kind) (names []string) {
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

func kill(t target) (healer, error) { return t.victim.start, t.victim.crash() }

func terminate(t target) (healer, error) { return t.victim.start, t.victim.terminate() }

func unmount(t target) (healer, error) { return t.victim.start, t.victim.unmount() }

func freeze(t target) (healer, error) { return t.victim.Thaw, t.victim.Freeze() }

func fill(t target) (healer, error) { return t.victim.disk.fill() }

func fillState(t target) (healer, error) { return t.victim.stateDisk.fill() }

func hangState(t target) (healer, error) { return t.victim.stateDisk.hang() }

// newDisk is like wipe, but also loses what was written to open files and not synced.
func newDisk(t target) (healer, error) {
	if err := t.victim.crash(); err != nil {
		return nil, err
	}
	return t.victim.start, t.victim.disk.replace()
}

// wipe kills the victim and deletes its copies, which leaves only those that other nodes had at that
// moment.
func wipe(t target) (healer, error) {
	if err := t.victim.crash(); err != nil {
		return nil, err
	}
	return t.victim.start, t.victim.disk.wipe()
}

// rot flips bits while the victim is dead, and leaves no trace in the files' times.
func rot(t target) (healer, error) {
	if err := t.victim.crash(); err != nil {
		return nil, err
	}
	return t.victim.start, t.victim.disk.flip(t.rng, true)
}

func flip(t target) (healer, error) { return nothingToHeal, t.victim.disk.flip(t.rng, false) }

func (t target) partition(some, others []*node) (healer, error) {
	return t.drop(flow(some, others), flow(others, some))
}

func isolate(t target) (healer, error) { return t.partition([]*node{t.victim}, t.except(t.victim)) }

func split(t target) (healer, error) {
	return t.partition([]*node{t.victim, t.second}, t.except(t.victim, t.second))
}

// cut separates two nodes that the others still reach, so gossip finds neither dead.
func cut(t target) (healer, error) { return t.partition([]*node{t.victim}, []*node{t.second}) }

func dropInbound(t target) (healer, error) {
	return t.drop(flow(t.except(t.victim), []*node{t.victim}))
}

func dropOutbound(t target) (healer, error) {
	return t.drop(flow([]*node{t.victim}, t.except(t.victim)))
}

// firewall drops only what is sent to the victim's TCP port, so the connections that the victim
// makes still work.
func firewall(t target) (healer, error) {
	return t.drop(flow(t.except(t.victim), []*node{t.victim}) + " tcp dport " + port)
}
