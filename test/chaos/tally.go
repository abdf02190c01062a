package main

import (
	"cmp"
	"fmt"
	"time"
)

// tally counts calls.
type tally struct {
	calls, failed int
	slowest       time.Duration
	slowestOn     *node
	failure       error // the first
	// These count the calls that succeeded on files that are held open. Many reads of those are meant to fail.
	heldWrites, heldReads int64
}

func (t *tally) count(on *node, took time.Duration, err error) {
	one := tally{calls: 1, slowest: took, slowestOn: on, failure: err}
	if err != nil {
		one.failed = 1
	}
	t.add(one)
}

func (t *tally) add(more tally) {
	t.calls, t.failed, t.failure = t.calls+more.calls, t.failed+more.failed, cmp.Or(t.failure, more.failure)
	t.heldWrites, t.heldReads = t.heldWrites+more.heldWrites, t.heldReads+more.heldReads
	if more.slowest > t.slowest {
		t.slowest, t.slowestOn = more.slowest, more.slowestOn
	}
}

func (t tally) String() string {
	text := fmt.Sprintf("%4d calls, %2d failed, slowest %4.1f s on %v", t.calls, t.failed, t.slowest.Seconds(), t.slowestOn)
	if t.heldWrites+t.heldReads > 0 {
		text += fmt.Sprintf("; open files: %d writes, %d reads", t.heldWrites, t.heldReads)
	}
	return text
}
