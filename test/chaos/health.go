package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// leader waits until a master leads, and returns its node.
func (tb *testbed) leader() (leader *node, err error) {
	err = eventually(func() error {
		s, err := tb.nodes[0].Status()
		for _, m := range s.Masters {
			if m.Leader {
				leader = tb.nodes[slices.IndexFunc(tb.nodes, func(n *node) bool { return n.Name == m.Name })]
				return nil
			}
		}
		return errors.Join(errors.New("no master leads"), err)
	})
	return leader, err
}

// awaitMembers returns once each node has seen all the nodes live, and all the masters voting.
func (tb *testbed) awaitMembers() error {
	for _, n := range tb.nodes {
		if err := n.CheckRunning(); err != nil {
			return err
		}
	}
	for _, n := range tb.nodes {
		if err := eventually(func() error { return tb.checkMembers(n) }); err != nil {
			return err
		}
	}
	return nil
}

func (tb *testbed) checkMembers(asked *node) error {
	s, err := asked.Status()
	if err != nil {
		return err
	}
	voters := 0
	for _, m := range s.Masters {
		if m.Voter && m.Live {
			voters++
		}
	}
	if len(s.Nodes) != len(tb.nodes) || voters != tb.masters {
		return fmt.Errorf("node %v sees %d nodes, with %v away, and the masters %+v", asked, len(s.Nodes), s.Away, s.Masters)
	}
	return nil
}

// awaitHealthy returns once no draft is left, every block has its replicas, and fsck
// has found them all good. The cluster must get there by itself, unless copies have
// been corrupted: it cannot know of that, so fsck is then told to repair them.
func (tb *testbed) awaitHealthy(corrupted bool) error {
	asked := tb.nodes[0]
	fsck := func(repair bool) error {
		_, err := asked.Run("fsck", asked.Mount, fmt.Sprint("--repair=", repair))
		return err
	}
	err := eventually(func() error {
		if err := errors.Join(tb.checkNoDrafts(), checkReplicas(asked)); err != nil {
			return err
		}
		return fsck(corrupted)
	})
	if isViolation(err) {
		return errors.Join(err, fsck(false)) // which names the lost blocks
	}
	return err
}

// checkReplicas checks that every block has its replicas, as far as the master knows.
func checkReplicas(asked *node) error {
	s, err := asked.Status()
	switch {
	case s.Lost > 0:
		return violation{fmt.Errorf("%d blocks are lost", s.Lost)}
	case s.UnderReplicated > 0:
		return fmt.Errorf("%d blocks are under-replicated", s.UnderReplicated)
	}
	return err
}

// checkNoDrafts checks that no node has a draft that it may yet publish.
func (tb *testbed) checkNoDrafts() error {
	for _, n := range tb.nodes {
		if kept := n.disk.files().KeptDrafts(); len(kept) > 0 {
			return fmt.Errorf("node %v still keeps the drafts %v", n, kept)
		}
	}
	return nil
}

// clearConflicts deletes the drafts that have been set aside, once the status warns of them.
func (tb *testbed) clearConflicts() (err error) {
	for _, n := range tb.nodes {
		files := n.disk.files().Conflicts()
		if len(files) > 0 {
			err = eventually(func() error { return tb.checkWarning(filepath.Dir(files[0])) })
		}
		for _, file := range files {
			err = errors.Join(err, os.Remove(file))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (tb *testbed) checkWarning(subject string) error {
	s, err := tb.nodes[0].Status()
	if err == nil && !strings.Contains(strings.Join(s.Warnings, "\n"), subject) {
		return fmt.Errorf("the status does not warn of %s: %q", subject, s.Warnings)
	}
	return err
}
