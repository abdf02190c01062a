package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// status is what this program needs of `blockfs status --json`.
type status struct {
	Nodes []struct {
		Name       string
		Goroutines int64
		Heap       int64
	}
	Masters []struct {
		Name                string
		Leader, Voter, Live bool
	}
	Away, Warnings  []string
	UnderReplicated int `json:"under_replicated"`
	Lost            int
}

func (c *cluster) status(asked *node) (s status, err error) {
	report, err := c.output(c.blockfs, "status", "--json", asked.mount)
	if err != nil {
		return s, err
	}
	return s, json.Unmarshal(report, &s)
}

func (c *cluster) leader() (leader *node, err error) {
	err = eventually(func() error {
		s, err := c.status(c.nodes[0])
		for _, m := range s.Masters {
			if m.Leader {
				leader = c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == m.Name })]
				return nil
			}
		}
		return errors.Join(errors.New("no master leads"), err)
	})
	return leader, err
}

// awaitMembers returns once each node has seen all nodes and masters at work.
func (c *cluster) awaitMembers() error {
	for _, n := range c.nodes {
		if err := n.checkRunning(); err != nil {
			return err
		}
	}
	for _, n := range c.nodes {
		if err := eventually(func() error { return c.checkMembers(n) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) checkMembers(asked *node) error {
	s, err := c.status(asked)
	if err != nil {
		return err
	}
	voters := 0
	for _, m := range s.Masters {
		if m.Voter && m.Live {
			voters++
		}
	}
	if len(s.Nodes) != len(c.nodes) || voters != c.masters {
		return fmt.Errorf("node %v misses a member: %+v", asked, s)
	}
	return nil
}

// checkReplicas wants every block to have its replicas, as far as the master knows.
func (c *cluster) checkReplicas(asked *node) error {
	s, err := c.status(asked)
	switch {
	case s.Lost > 0:
		return breach{fmt.Errorf("%d blocks are lost", s.Lost)}
	case s.UnderReplicated > 0:
		return fmt.Errorf("%d blocks are under-replicated", s.UnderReplicated)
	}
	return err
}

// checkDrafts wants no node to have a draft that it may yet publish.
func (c *cluster) checkDrafts() error {
	for _, n := range c.nodes {
		if kept, err := n.disk.keptDrafts(); err != nil || len(kept) > 0 {
			return errors.Join(fmt.Errorf("node %v still keeps the drafts %v", n, kept), err)
		}
	}
	return nil
}

// clearConflicts deletes the drafts that have been set aside, once the status warns of them.
func (c *cluster) clearConflicts() error {
	for _, n := range c.nodes {
		files, err := n.disk.conflicts()
		if err == nil && len(files) > 0 {
			err = eventually(func() error { return c.checkWarning(filepath.Dir(files[0])) })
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

func (c *cluster) checkWarning(subject string) error {
	s, err := c.status(c.nodes[0])
	if err == nil && !strings.Contains(strings.Join(s.Warnings, "\n"), subject) {
		return fmt.Errorf("the status does not warn of %s: %q", subject, s.Warnings)
	}
	return err
}

// awaitWhole returns once no draft is left, every block has its replicas, and all
// have been read and found good.
// The cluster gets no help, unless it has damage to find.
func (c *cluster) awaitWhole(damaged bool) error {
	asked := c.nodes[0]
	fsck := []string{c.blockfs, "fsck", asked.mount}
	if damaged {
		fsck = append(fsck, "--repair")
	}
	err := eventually(func() error {
		if err := errors.Join(c.checkDrafts(), c.checkReplicas(asked)); err != nil {
			return err
		}
		return c.run(fsck...)
	})
	if _, lost := errors.AsType[breach](err); lost {
		return errors.Join(err, c.run(c.blockfs, "fsck", asked.mount)) // which names the blocks
	}
	return err
}
