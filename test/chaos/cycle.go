package main

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// loadAfterFault is how long the clients go on once all members are back.
	loadAfterFault = 300 * time.Millisecond
	// minWritingNodes is how many nodes must still be able to write during a long fault. It is the
	// smaller side of a split.
	minWritingNodes = 2
)

// injection is a kind of fault, with its target.
type injection struct {
	kind
	target
	after time.Duration // the delay from the injection before it
	heal  healer
}

func (i injection) String() string {
	text := i.name + " " + i.victim.Name
	if i.leader {
		text += " (leader)"
	}
	if i.pair {
		text += " and " + i.second.Name
	}
	return text
}

func (i *injection) begin() (err error) {
	time.Sleep(i.after)
	i.heal, err = i.inject(i.target)
	return err
}

// cycle takes a healthy cluster through one fault, or two at once, and audits it. The recovery is
// the time from the end of the faults until the cluster is healthy again.
func cycle(l *load, f fault, parts []injection) (recovery time.Duration, calls tally, err error) {
	tb := parts[0].testbed
	if err := beginFault(l, f, parts); err != nil {
		return 0, calls, err
	}
	time.Sleep(f.lasts)
	healed := time.Now()
	mustWrite := f.lasts >= longFault && tb.masters > 1 && !f.has(stopsMajority) && len(parts) == 1 // two faults can leave no majority
	if writing := l.writingSince(healed.Add(-f.lasts / 2)); mustWrite && len(writing) < minWritingNodes {
		return 0, calls, fmt.Errorf("in the fault's second half only nodes %v could write", writing)
	}
	if err := endFault(parts); err != nil {
		return 0, calls, err
	}
	if err := tb.awaitMembers(); err != nil {
		return 0, calls, err
	}
	time.Sleep(loadAfterFault)
	if err := errors.Join(l.stop(), l.open.stop(), l.newFiles.close()); err != nil {
		return 0, calls, err
	}
	if err := tb.awaitHealthy(f.has(corrupts)); err != nil {
		return 0, calls, err
	}
	recovery = time.Since(healed)
	if calls, err = l.audit(); err != nil {
		return 0, calls, err
	}
	onOpenFiles, err := l.open.audit()
	calls.add(onOpenFiles)
	if err != nil {
		return 0, calls, err
	}
	return recovery, calls, tb.clearConflicts()
}

// beginFault starts the clients and injects the faults. A fault that corrupts copies comes before
// the clients, and any other after them.
func beginFault(l *load, f fault, parts []injection) error {
	first := &parts[0]
	var losesDisk *node
	if first.has(destroysDrafts) {
		losesDisk = first.victim
	}
	if first.has(corrupts) {
		if err := first.begin(); err != nil {
			return err
		}
		parts = parts[1:]
	}
	if first.has(cutsPower) {
		if err := l.ledger.begin(first.target); err != nil {
			return err
		}
	}
	l.start()
	l.startBursts(first.victim, first.second)
	l.open.start(losesDisk)
	if !first.has(corrupts) {
		time.Sleep(f.after)
		if err := giveSomethingToLose(l, first); err != nil {
			return err
		}
	}
	for i := range parts {
		if err := parts[i].begin(); err != nil {
			return err
		}
	}
	if first.has(stops) && f.seed%2 == 0 { // or else they are still open when the node is back
		return l.newFiles.close()
	}
	return nil
}

// giveSomethingToLose has a victim write just before its fault.
func giveSomethingToLose(l *load, next *injection) error {
	victim := next.victim
	if err := l.open.awaitWrites(victim); err != nil {
		return err
	}
	if next.has(destroysDrafts | awaitsClients | cutsPower) { // these lose new files, or do not come at once
		return l.putLast(victim)
	}
	return errors.Join(l.newFiles.createAndRemove(victim, victim, victim, next.second), l.putLast(victim), l.newFiles.create(victim))
}

// endFault heals the faults. It starts stopped nodes last, and concurrently, since each waits for a
// majority of the masters.
func endFault(parts []injection) error {
	for _, p := range parts {
		if !p.has(stops) {
			if err := p.heal(); err != nil {
				return err
			}
		}
	}
	var starting errgroup.Group
	for _, p := range parts {
		switch {
		case !p.has(stops):
		case len(parts) == 1:
			starting.Go(p.heal)
		default: // a start can time out while the masters are still recovering from the other fault
			starting.Go(func() error { return eventually(p.heal) })
		}
	}
	return starting.Wait()
}
