package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/blockfs/blockfs/test/internal/history"
)

// Each name is a register. A call that fails reveals no inode, so unlike the
// histories of test/mount these do not follow files from name to name.

// contents is what a name leads to. The zero value is no file.
type contents struct {
	exists bool
	value  history.Value
	part   bool   // only the start of the value, which a refused write can leave under a plain name
	lines  string // appended to the value
}

var (
	absent = contents{}
	empty  = contents{exists: true}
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

// created is the open of a put under a plain name, which exists from then on.
type created struct{}

func (created) Apply(c contents) (contents, bool) {
	if c == absent {
		return empty, true
	}
	return c, true
}

// appended is an append of a line that no other has.
type appended string

func (s appended) Apply(c contents) (contents, bool) {
	c.lines += string(s)
	return c, c.exists
}

// saw is a read, or another call that found nothing.
type saw struct{ contents }

func (s saw) Apply(c contents) (contents, bool) { return c, c == s.contents }

// ledger is the history of one name since its last audit.
type ledger struct {
	mu       sync.Mutex
	audited  contents
	certain  []history.Event[contents]
	doubtful []history.Event[contents]
}

// record notes a call's step. If the call failed, the step may have been taken or not.
func (l *ledger) record(span history.Span, s step, failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if event := (history.Event[contents]{Span: span, Step: s}); failure == nil {
		l.certain = append(l.certain, event)
	} else {
		l.doubtful = append(l.doubtful, event)
	}
}

// noticed reports whether a call may have met what a step would leave.
func (l *ledger) noticed(s step) bool {
	result, _ := s.Apply(absent)
	return slices.ContainsFunc(l.certain, func(e history.Event[contents]) bool {
		switch met := e.Step.(type) {
		case appended:
			return result.exists
		case saw:
			if result.lines != "" {
				return strings.Contains(met.lines, result.lines)
			}
			return met.exists == result.exists && met.value == result.value
		}
		return false
	})
}

// settle checks the history, which must end with a read of final, and starts the
// next from there. So a failed call has until the audit to take effect, and no longer.
func (l *ledger) settle(final contents) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	events, end := l.certain, time.Now()
	for _, e := range l.doubtful {
		if l.noticed(e.Step) { // any other need not have happened, and would only double the search
			e.Return = end // it can come after the last read, which is as good as never
			events = append(events, e)
		}
	}
	if err := history.Check(l.audited, events); err != nil {
		return fmt.Errorf("%w\nfailed calls: %v", err, l.doubtful)
	}
	l.audited, l.certain, l.doubtful = final, nil, nil
	return nil
}
