package main

import "math/rand/v2"

// healer ends a fault.
type healer func() error

// strike is what a fault is done to.
type strike struct {
	*cluster
	victim *node
	second *node // another node, for a fault that takes two
	dice   *rand.Rand
}

// component is what a kind of fault breaks.
type component int

const (
	theProcess component = iota
	theDisk
	theStateDisk
	theNetwork
)

// trait is something that a kind of fault does to its victim.
type trait int

const (
	// hides says that no other node can reach it.
	hides trait = 1 << iota
	// stops says that its process ends, and that the healer starts another.
	stops
	destroysCopies
	destroysDrafts
	// damages says that copies go bad unnoticed. That is done while no client has a
	// file open: the kernel reads and writes an open file with no node to check it.
	damages
	// blocksSignals says that its process can neither stop nor end meanwhile.
	blocksSignals
	// awaitsClients says that all files are closed first, which takes a timeout for each call if the master is out of reach.
	awaitsClients

	down = stops | hides
)

// kind is one way to break a cluster.
type kind struct {
	name   string
	inject func(strike) (healer, error)
	breaks component
	traits trait
	leader bool // the victim is always the leading master
	pair   bool // it takes a second node
}

func (k kind) has(t trait) bool { return k.traits&t != 0 }

var kinds = []kind{
	{name: "kill", inject: kill, traits: down},
	{name: "kill-leader", inject: kill, traits: down, leader: true},
	{name: "terminate", inject: terminate, traits: down},
	{name: "unmount", inject: unmount, traits: down | awaitsClients},
	{name: "freeze", inject: freeze, traits: hides},
	{name: "wipe", inject: wipe, traits: down | destroysCopies},
	{name: "new-disk", inject: newDisk, traits: down | destroysCopies | destroysDrafts},
	{name: "rot", inject: rot, traits: down | destroysCopies | damages},
	{name: "flip", inject: flip, breaks: theDisk, traits: destroysCopies | damages},
	{name: "fill", inject: fill, breaks: theDisk},
	{name: "fill-state", inject: fillState, breaks: theStateDisk},
	{name: "hang-state", inject: hangState, breaks: theStateDisk, traits: blocksSignals},
	{name: "isolate", inject: isolate, breaks: theNetwork, traits: hides},
	{name: "split", inject: split, breaks: theNetwork, pair: true},
	{name: "cut", inject: cut, breaks: theNetwork, pair: true},
	{name: "deafen", inject: deafen, breaks: theNetwork, traits: hides},
	{name: "mute", inject: mute, breaks: theNetwork, traits: hides},
	{name: "firewall", inject: firewall, breaks: theNetwork},
}

func namesOf(kinds []kind) (names []string) {
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

func kill(s strike) (healer, error) { return s.victim.start, s.victim.kill() }

func terminate(s strike) (healer, error) { return s.victim.start, s.victim.terminate() }

func unmount(s strike) (healer, error) { return s.victim.start, s.victim.unmount() }

func freeze(s strike) (healer, error) { return s.victim.freeze() }

func fill(s strike) (healer, error) { return s.victim.disk.fill() }

func fillState(s strike) (healer, error) { return s.victim.stateDisk.medium.fill() }

func hangState(s strike) (healer, error) { return s.victim.stateDisk.hang() }

// newDisk is wipe, but what was written to open files is lost too.
func newDisk(s strike) (healer, error) {
	if err := s.victim.kill(); err != nil {
		return nil, err
	}
	return s.victim.start, s.victim.disk.replace()
}

// wipe leaves only the copies that other nodes had at the moment of the kill.
func wipe(s strike) (healer, error) {
	if err := s.victim.kill(); err != nil {
		return nil, err
	}
	return s.victim.start, s.victim.disk.wipe()
}

// rot flips bits while the node is dead, and leaves no trace of it.
func rot(s strike) (healer, error) {
	if err := s.victim.kill(); err != nil {
		return nil, err
	}
	return s.victim.start, s.victim.disk.flip(s.dice, true)
}

func flip(s strike) (healer, error) {
	return func() error { return nil }, s.victim.disk.flip(s.dice, false)
}

func (s strike) part(some, others []*node) (healer, error) {
	return s.drop(flow(some, others), flow(others, some))
}

func isolate(s strike) (healer, error) { return s.part([]*node{s.victim}, s.except(s.victim)) }

func split(s strike) (healer, error) {
	return s.part([]*node{s.victim, s.second}, s.except(s.victim, s.second))
}

// cut parts two nodes that the others still reach, so gossip finds neither dead.
func cut(s strike) (healer, error) { return s.part([]*node{s.victim}, []*node{s.second}) }

func deafen(s strike) (healer, error) { return s.drop(flow(s.except(s.victim), []*node{s.victim})) }

func mute(s strike) (healer, error) { return s.drop(flow([]*node{s.victim}, s.except(s.victim))) }

// firewall is one-way for TCP too: the victim's own calls are answered.
func firewall(s strike) (healer, error) {
	return s.drop(flow(s.except(s.victim), []*node{s.victim}) + " tcp dport " + port)
}
