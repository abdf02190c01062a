package main

import (
	"errors"
	"fmt"
	"sync/atomic"
)

// format is a way to keep records in a file: a logFile or a database.
type format interface {
	create(at *node) error // in place of any that is there
	open(at *node) error
	write(serial int) error
	close() error
	read(at *node, mode readMode) (serials []int, err error)
}

type readMode int

const (
	duringLoad readMode = iota
	inAudit
	afterDiskLoss // an audit of a file whose drafts went with their disk
)

// promise says when other nodes must see a record whose write has succeeded.
type promise int

const (
	// onceClosed is once the file is closed, or its node is back and has published it.
	onceClosed promise = iota
	// unlessNodeIsUp is as onceClosed, but while its node is away a read must have it or fail.
	unlessNodeIsUp
	// always is for a database, whose locks keep others out until they can have it.
	always
)

// heldFile is a file that a writer on one node holds open through a fault, and
// that the other nodes read.
type heldFile struct {
	name    string
	node    *node
	format  format
	promise promise
	records records

	// These are for one cycle.
	losesDisk bool        // its drafts are to be destroyed
	isOpen    bool        // only for its writer to use
	wasOpened bool        // likewise
	endings   int64       // the node's, when it was opened
	written   atomic.Bool // a write has succeeded
}

func (f *heldFile) String() string { return f.name }

func (f *heldFile) beginCycle(losesDisk bool) {
	f.losesDisk, f.wasOpened = losesDisk, false
	f.written.Store(false)
}

// noteStop follows the end of the node's process. Its next one does not have the
// file open, so it has no excuse to serve less than was synced.
func (f *heldFile) noteStop() {
	if f.promise == unlessNodeIsUp && !f.losesDisk {
		f.records.publish()
	}
}

// step is the writer's next call. It reports whether that added a record.
func (f *heldFile) step() bool {
	if f.node.unmounting.Load() {
		f.close()
		return false
	}
	// On a dead mount SQLite would retry a lock for ten seconds, so a database waits for the new one.
	if f.isOpen && f.promise == always && f.node.endings.Load() != f.endings {
		if f.node.mounted.TryRLock() {
			f.close()
			f.node.mounted.RUnlock()
		}
		return false
	}
	if !f.isOpen && !f.open() {
		return false
	}
	// A log's writer goes on through failures, and even outlives its node.
	if err := f.records.add(f.format.write); err != nil {
		if f.promise == always {
			f.close()
		}
		return false
	}
	f.written.Store(true)
	return true
}

// open opens a log only once in a cycle: a second draft could overtake the first,
// which would rightly be set aside. A database must be safe from that.
func (f *heldFile) open() bool {
	if f.wasOpened && (f.promise != always || f.losesDisk) || !f.node.mounted.TryRLock() {
		return false
	}
	defer f.node.mounted.RUnlock()
	f.endings = f.node.endings.Load()
	f.isOpen = f.format.open(f.node) == nil
	f.wasOpened = f.wasOpened || f.isOpen
	return f.isOpen
}

func (f *heldFile) close() {
	if f.isOpen && f.format.close() == nil && !f.losesDisk {
		f.records.publish()
	}
	f.isOpen = false
}

// read returns a breach, or else whether the read succeeded.
func (f *heldFile) read(at *node) (bool, error) {
	if f.promise == always && f.losesDisk || !at.mounted.TryRLock() { // a reader would apply a journal that is too new
		return false, nil
	}
	defer at.mounted.RUnlock()
	acknowledged, due := f.records.progress()
	absence := f.node.absence.Load()
	found, err := f.format.read(at, duringLoad)
	wasAway := absence != nil && f.node.absence.Load() == absence
	if f.promise == always || f.promise == unlessNodeIsUp && wasAway {
		due = acknowledged
	}
	if err == nil {
		err = f.records.check(found, due)
	}
	if _, final := errors.AsType[breach](err); final {
		return false, fmt.Errorf("%v, read on node %v: %w", f, at, err)
	}
	return err == nil, nil
}

// audit wants a whole cluster to give all that was acknowledged or, if the
// writer's disk was lost, all that was closed.
func (f *heldFile) audit(at *node) error {
	mode := inAudit
	due, published := f.records.progress()
	if f.losesDisk {
		mode, due = afterDiskLoss, published
	}
	found, err := f.format.read(at, mode)
	if err == nil {
		err = f.records.check(found, due)
	}
	if err != nil {
		return breach{fmt.Errorf("%v, read on node %v of a whole cluster: %w", f, at, err)}
	}
	f.records.reset(found)
	return nil
}

func (f *heldFile) create() error {
	f.records.reset(nil)
	if err := f.format.create(f.node); err != nil {
		return fmt.Errorf("a whole cluster cannot create %v: %w", f, err)
	}
	return nil
}
