//go:build mount

package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/test/cluster"
)

// audit checks the machine after a power cut. The nodes must start, give what is expected of each
// name, pass fsck and take a new put. Once every file has been removed, they must have nothing left.
func (u *user) audit() {
	u.failed.Store(false)
	u.powerCut.Store(false)
	u.auditReplicas()
	u.boot()
	for name := range u.expected {
		u.read(u.a, name)
		u.read(u.b, name)
	}
	u.auditWithFsck()
	u.put(u.b, "afterwards")
	u.read(u.a, "afterwards")
	require.NoError(u.t, filepath.WalkDir(u.a.Mount, func(file string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		if name, _ := filepath.Rel(u.a.Mount, file); len(u.expected[name].contents) == 0 {
			return fmt.Errorf("%s should not be listed", name)
		}
		return os.Remove(file)
	}))
	require.NoError(u.t, eventually(func() error { return errors.Join(checkEmpty(u.a), checkEmpty(u.b)) }))
}

// auditReplicas counts the replicas of each synced block in the disk's own files, since a read would
// succeed with just one. It skips compressed blocks, whose files have other bytes.
func (u *user) auditReplicas() {
	for name, want := range u.expected {
		if want.replicas == 0 || path.Dir(name) == "packed" {
			continue
		}
		holders := 0
		for _, n := range []*cluster.Node{u.a, u.b} {
			if hasCopyOf(n, want.contents[0].data) {
				holders++
			}
		}
		require.GreaterOrEqual(u.t, holders, want.replicas, "replicas of %s", name)
	}
}

// auditWithFsck first removes the files that were never synced, since they may rightly have no good
// copy.
func (u *user) auditWithFsck() {
	for name, want := range u.expected {
		if want.lost {
			err := os.Remove(u.a.Path(name))
			require.True(u.t, err == nil || os.IsNotExist(err), "%v", err)
		}
	}
	// The leader checks a version that replaced another when it is first read. An empty version is
	// read without a copy, so its check has to be brought on.
	u.reclaim(u.a)
	u.reclaim(u.b)
	_, err := u.a.Run("fsck", "--repair", u.a.Mount)
	require.NoError(u.t, err)
}

// hasCopyOf reports whether a finished copy on the node's disk starts with some bytes.
func hasCopyOf(n *cluster.Node, data []byte) bool {
	for _, file := range cluster.Disk(n.StateDir).Copies() {
		if stored, _ := os.ReadFile(file); path.Ext(file) == "" && bytes.HasPrefix(stored, data) {
			return true
		}
	}
	return false
}

// checkEmpty checks that a node has no file and is charged for no space, but for
// synced drafts that it has set aside.
func checkEmpty(n *cluster.Node) error {
	status, err := n.Status()
	if err != nil {
		return err
	}
	disk := cluster.Disk(n.StateDir)
	setAside := len(disk.Conflicts())
	if files := disk.All(); len(files) > setAside {
		return fmt.Errorf("left on node %v: %v", n, files)
	}
	own, err := n.OwnStatus(status)
	if err == nil && (own.Copies != 0 || own.Used.Memory != 0 || (own.Used.Disk > 0) != (setAside > 0)) {
		return fmt.Errorf("node %v does not count itself empty: %+v", n, own)
	}
	return err
}
