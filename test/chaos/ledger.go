package main

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/blockfs/blockfs/test/history"
)

const ledgerDir = "ledger"

// ledger is a series of blocks, its entries, that are put one after another around a power cut. Each
// other name has a history of its own, so only this shows that the catalog which is left is a prefix
// of what was acknowledged. One node puts and holds all the entries, so that they can be read while
// others are away. The zero value has none.
type ledger struct {
	writer  *node
	syncing sync.WaitGroup
	records records // whose published record is the last that is known to be synced
	first   int     // the serial number of the first entry since the last audit, less one
	mayLose bool    // entries that were not synced may have been undone
}

// begin chooses the writer, adds an entry in an idle cluster, and waits for the masters to sync it
// unasked. Unless all nodes are masters, the writer keeps its power.
func (l *ledger) begin(t target) error {
	if l.writer = t.victim; t.masters < len(t.nodes) {
		l.writer = t.nodes[t.masters]
	}
	if err := unlessHung("a put in a healthy cluster", l.add); err != nil {
		return err
	}
	err := awaitSynced(t.nodes[:t.masters])
	l.records.publish()
	return err
}

func (l *ledger) add() error {
	return l.records.add(func(serial int) error { return putSmall(l.writer, ledgerDir, serial) })
}

// startSync begins an fsync of the directory. If that succeeds, even after the cut, every entry must
// be there.
func (l *ledger) startSync() error {
	dir, err := os.Open(l.writer.Path(ledgerDir))
	if err != nil {
		return err
	}
	l.syncing.Go(func() {
		defer dir.Close()
		if dir.Sync() == nil {
			l.records.publish()
		}
	})
	return nil
}

// check reads the ledger, and returns how many entries that were acknowledged have been undone.
func (l *ledger) check(at *node) (undone int, _ error) {
	var found []int
	for serial := l.first + 1; serial <= l.records.latest; serial++ {
		err := checkContent(at.Path(blockPath(ledgerDir, serial)), history.NewValue(serial, smallSize).Bytes())
		if err == nil {
			found = append(found, serial)
		} else if !at.saysAbsent(err) {
			return 0, err
		}
	}
	due, synced := l.records.progress()
	if l.mayLose {
		due = synced
	}
	if err := l.records.check(found, due); err != nil {
		return 0, fmt.Errorf("the ledger, read on node %v: %w", at, err)
	}
	return l.records.countMissing(found), nil
}

// audit checks the ledger in a healthy cluster, and empties it.
func (l *ledger) audit(at *node) (undone int, err error) {
	l.syncing.Wait()
	if undone, err = l.check(at); err != nil {
		return 0, violation{err}
	}
	for ; l.first < l.records.latest; l.first++ {
		if err := os.Remove(at.Path(blockPath(ledgerDir, l.first+1))); err != nil && !errors.Is(err, os.ErrNotExist) {
			return 0, err
		}
	}
	l.records.reset(nil)
	l.mayLose = false
	return undone, nil
}
