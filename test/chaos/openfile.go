package main

import (
	"fmt"
	"sync/atomic"
)

// format is a way to keep records in a file: a logFile or a database.
type format interface {
	create(at *node) error // replaces any file that is there
	open(at *node) error
	write(serial int) error
	close() error
	read(at *node, mode readMode) (serials []int, err error)
}

type readMode int

const (
	duringLoad readMode = iota
	inAudit
)

// visibility says when other nodes must see a record whose write has succeeded.
type visibility int

const (
	// onceClosed means once the file is closed, or its node has restarted and published it.
	onceClosed visibility = iota
	// onceSynced is for a log that is synced at each write. Every later read must have the
	// record or fail, and the record must outlive its writer's disk.
	onceSynced
	// onceCommitted is the same for a database, which is opened again after a failure.
	onceCommitted
)

// openFile is a file that a writer on one node keeps open through a fault, and that the other nodes
// read.
type openFile struct {
	name       string
	node       *node
	format     format
	visibility visibility
	records    records

	// These are for one cycle.
	losesDisk   bool        // the fault is going to destroy its node's drafts
	isOpen      bool        // only the writer's goroutine uses this
	wasOpened   bool        // only the writer's goroutine uses this
	stopsAtOpen int64       // the value of node.stops at the open
	written     atomic.Bool // a write has succeeded
}

func (f *openFile) String() string { return f.name }

func (f *openFile) beginCycle(losesDisk bool) {
	f.losesDisk, f.wasOpened = losesDisk, false
	f.written.Store(false)
}

// step is the writer's next call. It reports whether that added a record.
func (f *openFile) step() bool {
	if f.node.unmounting.Load() {
		f.close()
		return false
	}
	// On a dead mount SQLite would retry a lock for ten seconds, so a database is not closed until
	// the node is back.
	if f.isOpen && f.visibility == onceCommitted && f.node.stops.Load() != f.stopsAtOpen {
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
		if f.visibility == onceCommitted {
			f.close()
		}
		return false
	}
	f.written.Store(true)
	return true
}

// open opens a log only once in a cycle. A second draft could be published before the first, which
// would then rightly be set aside. A database is opened again, since its locks must prevent that.
func (f *openFile) open() bool {
	if f.wasOpened && f.visibility != onceCommitted || !f.node.mounted.TryRLock() {
		return false
	}
	defer f.node.mounted.RUnlock()
	f.stopsAtOpen = f.node.stops.Load()
	f.isOpen = f.format.open(f.node) == nil
	f.wasOpened = f.wasOpened || f.isOpen
	return f.isOpen
}

func (f *openFile) close() {
	if f.isOpen && f.format.close() == nil && !f.losesDisk {
		f.records.publish()
	}
	f.isOpen = false
}

// read reads the file on another node during the load, and reports whether that succeeded. Its only
// errors are violations.
func (f *openFile) read(at *node) (succeeded bool, _ error) {
	if !at.mounted.TryRLock() {
		return false, nil
	}
	defer at.mounted.RUnlock()
	acknowledged, due := f.records.progress()
	found, err := f.format.read(at, duringLoad)
	if f.visibility != onceClosed {
		due = acknowledged
	}
	if err == nil {
		err = f.records.check(found, due)
	}
	if isViolation(err) {
		return false, fmt.Errorf("%v, read on node %v: %w", f, at, err)
	}
	return err == nil, nil
}

// audit checks that a healthy cluster gives all that was acknowledged or, if the writer's disk was
// lost and the file is never synced, all that was written before the last close.
func (f *openFile) audit(at *node) error {
	due, published := f.records.progress()
	if f.losesDisk && f.visibility == onceClosed {
		due = published
	}
	found, err := f.format.read(at, inAudit)
	if err == nil {
		err = f.records.check(found, due)
	}
	if err != nil {
		return violation{fmt.Errorf("%v, read on node %v of a healthy cluster: %w", f, at, err)}
	}
	f.records.reset(found)
	return nil
}

func (f *openFile) create() error {
	f.records.reset(nil)
	if err := f.format.create(f.node); err != nil {
		return fmt.Errorf("a healthy cluster cannot create %v: %w", f, err)
	}
	return nil
}
