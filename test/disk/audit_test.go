//go:build mount

package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/stretchr/testify/require"
)

// audit follows a power cut.
func (u *user) audit() {
	u.failed.Store(false)
	u.powerCut.Store(false)
	u.auditReplicas()
	u.boot()
	for name := range u.ledger {
		u.read(u.a, name)
		u.read(u.b, name)
	}
	u.auditWithFsck()
	u.put(u.b, "afterwards")
	u.read(u.a, "afterwards")
	require.NoError(u.t, filepath.WalkDir(u.a.mount, func(file string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		if name, _ := filepath.Rel(u.a.mount, file); len(u.ledger[name].contents) == 0 {
			return fmt.Errorf("%s should not be listed", name)
		}
		return os.Remove(file)
	}))
	require.NoError(u.t, eventually(func() error { return errors.Join(u.a.isEmpty(), u.b.isEmpty()) }))
}

// auditReplicas looks at the disk itself, since one good replica would satisfy a read.
func (u *user) auditReplicas() {
	for name, p := range u.ledger {
		if p.replicas == 0 || path.Dir(name) == "packed" {
			continue
		}
		holders := 0
		for _, n := range []*node{u.a, u.b} {
			if n.holds(p.contents[0].data) {
				holders++
			}
		}
		require.GreaterOrEqual(u.t, holders, p.replicas, "replicas of %s", name)
	}
}

// auditWithFsck first removes what was never promised, which may have no good copy.
func (u *user) auditWithFsck() {
	for name, p := range u.ledger {
		if p.lost {
			err := os.Remove(u.a.path(name))
			require.True(u.t, err == nil || os.IsNotExist(err), "%v", err)
		}
	}
	// Reading an empty version needs no copy, and so does not hurry the leader's check of it.
	u.reclaim(u.a)
	u.reclaim(u.b)
	output, err := u.a.command("fsck", "--repair")
	require.NoError(u.t, err, "%s", output)
}

func (n *node) files(dirs string) []string {
	files, _ := filepath.Glob(filepath.Join(n.state, "blocks", dirs, "*")) // fails only for a bad pattern
	return files
}

func (n *node) holds(data []byte) bool {
	for _, file := range n.files("??") {
		if stored, _ := os.ReadFile(file); path.Ext(file) == "" && bytes.HasPrefix(stored, data) {
			return true
		}
	}
	return false
}

// isEmpty allows only for synced drafts that have been set aside.
func (n *node) isEmpty() error {
	var status struct {
		Nodes []struct {
			Name   string
			Copies int
			Used   struct{ Memory, Disk int64 }
		}
	}
	output, err := n.command("status", "--json")
	if err := errors.Join(err, json.Unmarshal(output, &status)); err != nil {
		return err
	}
	aside := len(n.files("conflicts"))
	if files := n.files("*"); len(files) > aside {
		return fmt.Errorf("left on node %s: %v", n.name, files)
	}
	for _, s := range status.Nodes {
		if s.Name == n.name && s.Copies == 0 && s.Used.Memory == 0 && (s.Used.Disk > 0) == (aside > 0) {
			return nil
		}
	}
	return fmt.Errorf("node %s does not count itself empty: %s", n.name, output)
}
