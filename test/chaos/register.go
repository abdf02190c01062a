package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/blockfs/blockfs/test/history"
)

// The model of each name is a register. A call that fails reveals no inode number, so unlike the
// histories of test/mount, these do not follow a file from name to name.

// contents is what a name leads to. The zero value is no file.
type contents struct {
	exists bool
	value  history.Value
	part   bool   // only a prefix of the value, which a refused write can leave in an ordinary file
	lines  string // appended to the value
}

var (
	absent = contents{}
	empty  = contents{exists: true}
	unread = contents{exists: true, value: math.MaxUint64} // stands for any bytes that no read has found
)

func (c contents) String() string {
	switch {
	case c == absent:
		return "absent"
	case c == empty:
		return "empty"
	case c.part:
		return "part of " + c.value.String()
	}
	return strings.TrimSpace(c.value.String() + " " + strings.ReplaceAll(c.lines, "\n", " "))
}

type step = history.Step[contents]

// wrote is a put, a rename over the name, or a removal.
type wrote struct{ contents }

func (s wrote) Apply(contents) (contents, bool) { return s.contents, true }

// created is the open that begins the rewrite of an ordinary file, which exists from then on.
type created struct{}

func (created) Apply(c contents) (contents, bool) {
	if c == absent {
		return empty, true
	}
	return c, true
}

// exclusive is a step that needs the name to be absent, as an open with O_EXCL does.
type exclusive struct{ step }

func (s exclusive) Apply(c contents) (contents, bool) {
	next, possible := s.step.Apply(c)
	return next, possible && c == absent
}

// appended is an append of a line that is unique in the run.
type appended string

func (s appended) Apply(c contents) (contents, bool) {
	c.lines += string(s)
	return c, c.exists
}

// saw is a read, or another call that found nothing.
type saw struct{ contents }

func (s saw) Apply(c contents) (contents, bool) { return c, c == s.contents }

// present is a call that found the name, and did not read it.
type present struct{}

func (present) Apply(c contents) (contents, bool) { return c, c.exists }

func isChange(s step) bool {
	switch s.(type) {
	case saw, present:
		return false
	}
	return true
}

// register is the history of one name since its last audit.
type register struct {
	mu        sync.Mutex
	audited   contents // what the last audit found
	succeeded []history.Event[contents]
	failed    []history.Event[contents] // each may or may not have taken effect
	outage    *outage                   // nil unless changes may have been undone
}

func (r *register) noteOutage(o outage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outage = &o
}

// record adds a call's step to the history.
func (r *register) record(span history.Span, s step, failure error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if event := (history.Event[contents]{Span: span, Step: s}); failure == nil {
		r.succeeded = append(r.succeeded, event)
	} else {
		r.failed = append(r.failed, event)
	}
}

// wasObserved reports whether a successful call may have seen the effect of a step.
func (r *register) wasObserved(s step) bool {
	result, _ := s.Apply(absent)
	return slices.ContainsFunc(r.succeeded, func(e history.Event[contents]) bool {
		switch met := e.Step.(type) {
		case appended, present:
			return result.exists
		case exclusive:
			return !result.exists
		case saw:
			if result.lines != "" {
				return strings.Contains(met.lines, result.lines)
			}
			return met.exists == result.exists && met.value == result.value
		}
		return false
	})
}

// simplify makes one step of all the writes whose bytes nobody has read, so that the search need
// not tell them apart.
func (r *register) simplify(s step) step {
	write, ok := s.(wrote)
	if !ok || write.value == 0 || slices.ContainsFunc(r.succeeded, func(e history.Event[contents]) bool {
		read, ok := e.Step.(saw)
		return ok && read.value == write.value
	}) {
		return s
	}
	return wrote{unread}
}

// checkAndReset checks the history, which must end with a read of final, and starts the next one
// from there. So a failed call may take effect until the audit, and no later.
func (r *register) checkAndReset(final contents) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	events, end := r.succeeded, time.Now()
	for _, e := range r.failed {
		if r.wasObserved(e.Step) { // any other can be taken not to have happened, and would only double the search
			e.Return = end // it may come after the last read, which is the same as never
			e.Step = r.simplify(e.Step)
			events = append(events, e)
		}
	}
	var err error
	if r.outage == nil {
		err = history.Check(r.audited, events)
	} else {
		err = r.outage.check(r.audited, events, r.wasObserved, end)
	}
	if err != nil {
		return fmt.Errorf("%w\nfailed calls: %v", err, r.failed)
	}
	r.audited, r.succeeded, r.failed, r.outage = final, nil, nil, nil
	return nil
}
