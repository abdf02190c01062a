package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/master/proto"
)

// A power cut kills a master, drops what it had not synced in its state directory, and changes its
// boot id. Its blocks are on another disk, which loses nothing: test/disk cuts the power to those.
//
// The loss is no matter of luck. The master's syncs are stalled first, as on a slow disk, and the
// cut waits until changes have been acknowledged that it therefore cannot have synced.

const (
	// unsyncedEntries is how many entries of the ledger are acknowledged during the stall.
	unsyncedEntries = 3
	// stallAfterEntries is how long the clients then go on adding to what can be lost.
	stallAfterEntries = 200 * time.Millisecond
	// maxWaitWithoutSurvivors is how long a majority that lost power is left to elect a leader alone.
	maxWaitWithoutSurvivors = 6 * time.Second
)

func (tb *testbed) majority() int { return tb.masters/2 + 1 }

// otherMasters returns the masters but one, with the leader first if it is among them.
func (tb *testbed) otherMasters(one *node) ([]*node, error) {
	leader, err := tb.leader()
	others := slices.DeleteFunc(slices.Clone(tb.nodes[:tb.masters]), func(n *node) bool { return n == one })
	if i := slices.Index(others, leader); i > 0 {
		others[0], others[i] = others[i], others[0]
	}
	return others, err
}

// cutOne must undo nothing.
func cutOne(t target) (healer, error) {
	_, err := t.cutPower([]*node{t.victim}, t.tearingSeed())
	return t.victim.start, err
}

// cutMajority leaves some masters with every change. Half of the time those are away when the victims
// return, and so must give up changes that they have synced, and may have applied.
func cutMajority(t target) (healer, error) {
	others, err := t.otherMasters(t.victim)
	if err != nil {
		return nil, err
	}
	t.rng.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	victims, survivors := append([]*node{t.victim}, others[:t.majority()-1]...), others[t.majority()-1:]
	if t.rng.IntN(2) == 0 {
		return t.cutWithLoss(victims, t.tearingSeed())
	}
	restore, err := t.cutWithLoss(victims, 0)
	if err != nil {
		return nil, err
	}
	bringBack, killed, err := t.takeAway(survivors)
	return func() error {
		// The victims wait for the others almost until their starts time out, and so might never get there.
		restored, stopWaiting := context.WithTimeout(context.Background(), maxWaitWithoutSurvivors)
		var restoring errgroup.Group
		restoring.Go(func() error {
			defer stopWaiting()
			return restore()
		})
		<-restored.Done()
		return errors.Join(bringBack(), startTogether(killed), restoring.Wait())
	}, err
}

// cutAll tears nothing, since the changes would then mostly survive on one master or another.
func cutAll(t target) (healer, error) { return t.cutWithLoss(t.nodes[:t.masters], 0) }

// cutWithLoss cuts the power to so many masters that changes which they had not synced may be undone.
func (t target) cutWithLoss(victims []*node, seed uint64) (healer, error) {
	synced, err := t.cutPower(victims, seed)
	cut := time.Now()
	return func() error {
		// No machine boots so fast that a lease from before the cut is still in use.
		time.Sleep(time.Until(cut.Add(proto.LeaseDuration)))
		t.load.allowLoss(outage{synced: synced, cut: cut, restored: time.Now()})
		return startTogether(victims)
	}, err
}

// cutWhileOthersLag is the schedule that needs a master to know that it has rebooted. Some masters
// lag, so the latest changes are on a bare majority. The victim, one of that majority, loses them to
// a power cut, and returns while the rest of it is away. If it then votes as usual, it and the
// laggards elect a leader without those changes.
func cutWhileOthersLag(t target) (healer, error) {
	others, err := t.otherMasters(t.victim)
	if err != nil {
		return nil, err
	}
	upToDate, laggards := others[:t.majority()-1], others[t.majority()-1:]
	// This lasts throughout, or else TCP would deliver the changes even from a master that is frozen.
	reconnect, err := t.partition(upToDate, laggards)
	if err != nil {
		return nil, err
	}
	if _, err := t.cutPower([]*node{t.victim}, 0); err != nil {
		return nil, err
	}
	bringBack, stopped, err := t.takeAway(upToDate)
	if err != nil {
		return nil, err
	}
	// The start times out unless a leader is elected, which must then have every change.
	if t.victim.start() != nil {
		stopped = append(stopped, t.victim)
	} else if _, err := t.load.ledger.check(t.victim); isViolation(err) {
		return nil, fmt.Errorf("a leader was elected without nodes %v: %w", upToDate, err)
	}
	return func() error { return errors.Join(reconnect(), bringBack(), startTogether(stopped)) }, nil
}

// takeAway freezes, isolates or kills some nodes. Those that it kills are for the caller to start.
func (t target) takeAway(nodes []*node) (_ healer, killed []*node, err error) {
	switch t.rng.IntN(3) {
	case 0:
		return func() error { return forEach(nodes, (*node).Thaw) }, nil, forEach(nodes, (*node).Freeze)
	case 1:
		reconnect, err := t.partition(nodes, t.except(nodes...))
		return reconnect, nil, err
	}
	return nothingToHeal, slices.Clone(nodes), forEach(nodes, (*node).crash)
}

// tearingSeed is for stateDisk.cutPower. Half of the cuts keep a part of what was not synced.
func (t target) tearingSeed() uint64 { return t.rng.Uint64() * t.rng.Uint64N(2) }

// cutPower cuts the power to some masters. It returns a time before
// which they had synced all that they had written.
func (t target) cutPower(victims []*node, seed uint64) (synced time.Time, err error) {
	if err := awaitSynced(victims); err != nil {
		return synced, err
	}
	if err := eventually(func() error { return t.addUnsyncedEntries(victims) }); err != nil {
		return synced, fmt.Errorf("no change is acknowledged before it is synced: %w", err)
	}
	if err := t.load.ledger.startSync(); err != nil {
		return synced, err
	}
	time.Sleep(stallAfterEntries)
	if synced, err = syncedUpTo(victims); err != nil {
		return synced, err
	}
	if err := forEach(victims, (*node).crash); err != nil {
		return synced, err
	}
	return synced, forEach(victims, func(n *node) error { return n.reboot(seed) })
}

// addUnsyncedEntries leaves the victims' syncs stalled, unless it fails.
func (t target) addUnsyncedEntries(victims []*node) error {
	stall := func(on bool) error {
		return forEach(victims, func(n *node) error { return n.stateDisk.stallSyncs(on) })
	}
	err := stall(true)
	for i := 0; i < unsyncedEntries && err == nil; i++ {
		err = t.load.ledger.add()
	}
	if err != nil {
		return errors.Join(err, stall(false))
	}
	return nil
}

// syncedUpTo returns a time before which some masters have synced all that they have written.
func syncedUpTo(masters []*node) (time.Time, error) {
	earliest := time.Now()
	for _, n := range masters {
		synced, err := n.stateDisk.syncedUpTo()
		if err != nil {
			return earliest, err
		} else if synced.Before(earliest) {
			earliest = synced
		}
	}
	return earliest, nil
}

// awaitSynced returns once some masters have synced all that they had written when it was called.
func awaitSynced(masters []*node) error {
	start := time.Now()
	return eventually(func() error {
		synced, err := syncedUpTo(masters)
		if err == nil && synced.Before(start) {
			return fmt.Errorf("one of the masters %v has not synced its journal since %s", masters, synced.Format(clock))
		}
		return err
	})
}

// startTogether starts nodes that may each wait for the others, and so time out.
func startTogether(nodes []*node) error {
	return forEach(nodes, func(n *node) error { return eventually(n.start) })
}

// forEach makes a call for all the nodes at once.
func forEach(nodes []*node, call func(*node) error) error {
	var calls errgroup.Group
	for _, n := range nodes {
		calls.Go(func() error { return call(n) })
	}
	return calls.Wait()
}
