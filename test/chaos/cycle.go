package main

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// aftermath is how long the clients go on once all members are back.
	aftermath = 300 * time.Millisecond
	// leastWriting nodes must get on with their work during a long fault: the smaller side of a split.
	leastWriting = 2
)

// injection is a kind of fault with its victim.
type injection struct {
	kind
	strike
	after time.Duration // the one before it
	heal  healer
}

func (i injection) String() string {
	text := i.name + " " + i.victim.name
	if i.leader {
		text += " (leader)"
	}
	if i.pair {
		text += " and " + i.second.name
	}
	return text
}

func (i *injection) begin(l *load) (err error) {
	time.Sleep(i.after)
	if i.heal, err = i.inject(i.strike); err != nil {
		return err
	}
	if i.has(hides) {
		i.victim.absence.CompareAndSwap(nil, new(time.Now()))
	}
	if i.has(stops) {
		l.held.noteStop(i.victim)
	}
	return nil
}

// cycle takes a whole cluster through one fault, or two at once, and checks it.
// The recovery is the time from their end until the cluster is whole again.
func cycle(l *load, f fault, parts []injection) (recovery time.Duration, calls tally, err error) {
	c := parts[0].cluster
	if err := beginFault(l, f, parts); err != nil {
		return 0, calls, err
	}
	time.Sleep(f.lasts)
	healed := time.Now()
	mustWrite := f.lasts >= longFault && c.masters > 1 && len(parts) == 1 // two faults can leave no majority
	if writing := l.writingSince(healed.Add(-f.lasts / 2)); mustWrite && len(writing) < leastWriting {
		return 0, calls, fmt.Errorf("in the fault's second half only nodes %v could write", writing)
	}
	if err := endFault(parts); err != nil {
		return 0, calls, err
	}
	if err := c.awaitMembers(); err != nil {
		return 0, calls, err
	}
	time.Sleep(aftermath)
	if err := errors.Join(l.stop(), l.held.stop()); err != nil {
		return 0, calls, err
	}
	if err := c.awaitWhole(f.has(damages)); err != nil {
		return 0, calls, err
	}
	recovery = time.Since(healed)
	if calls, err = l.audit(); err != nil {
		return 0, calls, err
	}
	held, err := l.held.audit()
	calls.add(held)
	if err != nil {
		return 0, calls, err
	}
	return recovery, calls, c.clearConflicts()
}

// beginFault also starts the clients.
func beginFault(l *load, f fault, parts []injection) error {
	first := &parts[0]
	var losesDisk *node
	if first.has(destroysDrafts) {
		losesDisk = first.victim
	}
	if first.has(damages) {
		if err := first.begin(l); err != nil {
			return err
		}
		parts = parts[1:]
	}
	l.start()
	l.held.start(losesDisk)
	if !first.has(damages) {
		time.Sleep(f.after)
		if err := l.held.awaitWrites(first.victim); err != nil {
			return err
		}
		if err := l.putLast(first.victim); err != nil {
			return err
		}
	}
	for i := range parts {
		if err := parts[i].begin(l); err != nil {
			return err
		}
	}
	return nil
}

// endFault starts nodes last, and side by side, since each waits for a majority of the masters.
func endFault(parts []injection) error {
	for _, p := range parts {
		p.victim.absence.Store(nil)
	}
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
		default: // the masters can take longer to get over the other fault than a start waits for them
			starting.Go(func() error { return eventually(p.heal) })
		}
	}
	return starting.Wait()
}
