package main

import (
	"fmt"
	"slices"
	"sync"
)

// records is what one writer has tried to add to a file, one record at a time.
// Each has a serial number, higher than the last.
type records struct {
	mu       sync.Mutex
	attempts []attempt
	latest   int // the last serial number given out
	// acknowledged is the last record whose write succeeded, and published the last
	// that other nodes must see even while the writer's node is up.
	acknowledged, published int
}

type attempt struct {
	serial    int
	succeeded bool
}

// add writes the next record, and notes the attempt and its result.
func (r *records) add(write func(serial int) error) error {
	r.mu.Lock()
	r.latest++
	serial := r.latest
	r.attempts = append(r.attempts, attempt{serial: serial})
	r.mu.Unlock()
	if err := write(serial); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempts[len(r.attempts)-1].succeeded, r.acknowledged = true, serial
	return nil
}

func (r *records) progress() (acknowledged, published int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.acknowledged, r.published
}

// publish notes that every read from now on must find all that has been acknowledged.
func (r *records) publish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.published = r.acknowledged
}

// check checks the records that a read has found. Each must have been written, and they must come
// once each and in order. Up to the record that is due, or the last one found if that is later, only
// those whose write failed may be missing.
func (r *records) check(found []int, due int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	rest := found
	for _, a := range r.attempts {
		switch {
		case len(rest) > 0 && rest[0] == a.serial:
			rest = rest[1:]
		case a.succeeded && len(rest) > 0:
			return violation{fmt.Errorf("record %d was acknowledged, but %d is in its place", a.serial, rest[0])}
		case a.succeeded && a.serial <= due:
			return violation{fmt.Errorf("records up to %d were acknowledged, but the %d that were read end before %d", due, len(found), a.serial)}
		}
	}
	if len(rest) > 0 {
		return violation{fmt.Errorf("record %d is out of place, or was never written", rest[0])}
	}
	return nil
}

// countMissing returns how many acknowledged records are not among those found.
func (r *records) countMissing(found []int) (missing int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range r.attempts {
		if a.succeeded && !slices.Contains(found, a.serial) {
			missing++
		}
	}
	return missing
}

// reset starts again from what a file is known to hold. So a failed write may take effect until the
// audit, and no later.
func (r *records) reset(found []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempts, r.acknowledged = nil, 0
	for _, serial := range found {
		r.attempts, r.acknowledged = append(r.attempts, attempt{serial, true}), serial
	}
	r.published = r.acknowledged
}
