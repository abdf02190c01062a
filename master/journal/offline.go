package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal/wal"
)

// Create makes a directory the journal of a lone master, which starts with a catalog. A
// journal that was there is set aside.
func Create(dir string, node block.NodeID, c *catalog.Catalog) error {
	unfinished := dir + ".new"
	if err := os.RemoveAll(unfinished); err != nil {
		return err
	}
	if err := prepareDir(unfinished, node); err != nil {
		return err
	}
	if err := seed(wal.Path(unfinished), node, c); err != nil {
		return err
	}
	if err := SetAside(dir); err != nil {
		return err
	}
	if err := os.Rename(unfinished, dir); err != nil {
		return err
	}
	return statedir.SyncDir(filepath.Dir(dir))
}

// seed writes a log that has only a snapshot. So every master that joins is sent a snapshot
// first, and learns the members from that.
func seed(dir wal.Dir, node block.NodeID, c *catalog.Catalog) error {
	id := newID(node)
	first := image{wal.Position{Index: 1, Term: 1}, members{{ID: id, Voter: true}}, c.Snapshot()}
	state := raftpb.HardState{Term: first.Term, Commit: first.Index}
	return wal.Create(dir, wal.Contents{Owner: string(id), State: state, Snapshot: first.describe()}, first.catalog.Encode)
}

// SetAside renames a closed journal's directory, if there is one.
func SetAside(dir string) error {
	if err := os.Rename(dir, fmt.Sprintf("%s.replaced-%d", dir, time.Now().UnixNano())); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Read returns the catalog of a closed journal. It applies the whole log, even records that
// the other masters had not agreed to. If the last segment is damaged, it stops there.
func Read(dir string, node block.NodeID) (*catalog.Catalog, error) {
	if err := prepareDir(dir, node); err != nil {
		return nil, err
	}
	c, err := read(wal.Path(dir), node)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return c, nil
}

func read(dir wal.Dir, node block.NodeID) (*catalog.Catalog, error) {
	if exists, err := wal.Exists(dir); !exists || err != nil {
		return catalog.New(), err
	}
	contents, err := wal.Salvage(dir)
	if err == nil {
		err = ID(contents.Owner).checkNode(node)
	}
	if err != nil {
		return nil, err
	}
	m, err := loadStateMachine(dir, contents)
	if err != nil {
		return nil, err
	}
	return m.catalog, m.replay(contents.Entries, math.MaxUint64)
}
