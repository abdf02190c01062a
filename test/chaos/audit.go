package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// audit checks a whole cluster whose clients have stopped, and returns the tally
// of their calls. No call may fail now.
func (l *load) audit() (tally, error) {
	calls := l.calls
	l.calls = tally{}
	return calls, bounded("the audit", patience, func() error {
		// One node reads all. If every node did, cached copies would hide a loss.
		auditor := l.readers[l.audits%len(l.readers)]
		l.audits++
		for _, n := range l.hot {
			if err := auditName(n, l.readers...); err != nil {
				return err
			}
		}
		for _, n := range slices.Concat(l.cold, l.last) {
			if err := auditName(n, auditor); err != nil {
				return err
			}
		}
		for i, c := range l.writers {
			if err := l.auditListing(c.node); err != nil {
				return err
			}
			if err := auditPut(c, l.hot[i%len(l.hot)]); err != nil {
				return err
			}
		}
		return nil
	})
}

func auditName(n *name, readers ...*client) (err error) {
	var final contents
	for _, c := range readers {
		if final, err = c.get(n); err != nil {
			err = fmt.Errorf("a whole cluster cannot give it: %w", err)
			break
		}
	}
	if err := errors.Join(err, n.settle(final)); err != nil {
		return breach{fmt.Errorf("%s: %w", n.path, err)}
	}
	return nil
}

// auditPut shows that a node can write again, and that no dead writer keeps the name.
func auditPut(c *client, n *name) error {
	if err := putAll([]*name{n}, c); err != nil {
		return err
	}
	return auditName(n, c)
}

// auditListing wants a node to list the names that were read, and no others. It
// removes the files that failed calls have left.
func (l *load) auditListing(at *node) error {
	unlisted := map[string]bool{}
	for _, n := range slices.Concat(l.hot, l.cold, l.last) {
		if n.audited.exists {
			unlisted[n.path] = true
		}
	}
	for _, level := range levels {
		entries, err := os.ReadDir(at.path(level))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			path := filepath.Join(level, entry.Name())
			if strings.HasPrefix(entry.Name(), tempPrefix) {
				if err := os.Remove(at.path(path)); err != nil {
					return err
				}
			} else if !unlisted[path] {
				return breach{fmt.Errorf("node %v lists %s, which is not there", at, path)}
			}
			delete(unlisted, path)
		}
	}
	if len(unlisted) > 0 {
		return breach{fmt.Errorf("node %v does not list %v", at, slices.Sorted(maps.Keys(unlisted)))}
	}
	return nil
}
