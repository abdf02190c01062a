package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
)

// audit checks a healthy cluster whose clients have stopped, and returns the tally of their calls.
// No call may fail during an audit.
func (l *load) audit() (tally, error) {
	calls := l.calls
	l.calls = tally{}
	err := unlessHung("the audit", func() (err error) {
		// Just one node reads the cold names. If every node did, their cached copies would hide a
		// later loss.
		auditor := l.readers[l.audits%len(l.readers)]
		l.audits++
		if calls.undone, err = l.ledger.audit(auditor.node); err != nil {
			return err
		}
		if err := l.newFiles.audit(auditor.node); err != nil {
			return err
		}
		for _, n := range l.hot {
			if err := auditName(n, l.readers...); err != nil {
				return err
			}
		}
		for _, n := range l.quietNames() {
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
	return calls, err
}

func auditName(n *name, readers ...*client) (err error) {
	var final contents
	for _, c := range readers {
		if final, err = c.get(n); err != nil {
			err = fmt.Errorf("a healthy cluster cannot give it: %w", err)
			break
		}
	}
	if err := errors.Join(err, n.checkAndReset(final)); err != nil {
		return violation{fmt.Errorf("%s: %w", n.path, err)}
	}
	return nil
}

// auditPut checks that a node can write again, and that no dead writer still has a claim on the
// name.
func auditPut(c *client, n *name) error {
	if err := putAll([]*name{n}, c); err != nil {
		return err
	}
	return auditName(n, c)
}

// auditListing checks that a node lists exactly the names that the audit has read. It removes the
// temporary files that failed calls have left.
func (l *load) auditListing(at *node) error {
	unlisted := map[string]bool{}
	for _, n := range slices.Concat(l.hot, l.quietNames()) {
		if n.audited.exists {
			unlisted[n.path] = true
		}
	}
	visit := func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return err
		case strings.HasPrefix(entry.Name(), tempPrefix):
			return os.Remove(at.Path(path))
		case !unlisted[path]:
			return violation{fmt.Errorf("node %v lists %s, which is not there", at, path)}
		}
		delete(unlisted, path)
		return nil
	}
	for _, level := range levels {
		if err := fs.WalkDir(os.DirFS(at.Mount), level, visit); err != nil {
			return err
		}
	}
	if len(unlisted) > 0 {
		return violation{fmt.Errorf("node %v does not list %v", at, slices.Sorted(maps.Keys(unlisted)))}
	}
	return nil
}
