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
	// These count the successful calls on files that are kept open. Failures are not counted, since
	// many of those reads are meant to fail.
	openWrites, openReads int64
	undone                int // entries of the ledger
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
	t.openWrites, t.openReads = t.openWrites+more.openWrites, t.openReads+more.openReads
	t.undone += more.undone
	if more.slowest > t.slowest {
		t.slowest, t.slowestOn = more.slowest, more.slowestOn
	}
}

func (t tally) String() string {
	text := fmt.Sprintf("%4d calls, %2d failed, slowest %4.1f s on %v", t.calls, t.failed, t.slowest.Seconds(), t.slowestOn)
	if t.openWrites+t.openReads > 0 {
		text += fmt.Sprintf("; open files: %d writes, %d reads", t.openWrites, t.openReads)
	}
	if t.undone > 0 {
		text += fmt.Sprintf("; %d unsynced entries of the ledger undone", t.undone)
	}
	return text
}
