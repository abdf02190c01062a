package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// Create makes a directory the journal of a lone master, which starts with a
// catalog. A journal that was there is set aside.
func Create(dir string, node block.NodeID, c *catalog.Catalog) error {
	unfinished := dir + ".new"
	if err := os.RemoveAll(unfinished); err != nil {
		return err
	}
	s, err := openStorage(unfinished, node)
	if err != nil {
		return err
	}
	if err := errors.Join(s.seed(c), s.log.Close()); err != nil {
		return err
	}
	if err := SetAside(dir); err != nil {
		return err
	}
	if err := os.Rename(unfinished, dir); err != nil {
		return err
	}
	return syncDirs(filepath.Dir(dir))
}

// SetAside renames a closed journal's directory, if there is one.
func SetAside(dir string) error {
	if err := os.Rename(dir, fmt.Sprintf("%s.replaced-%d", dir, time.Now().UnixNano())); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *storage) seed(c *catalog.Catalog) error {
	const index, term = 1, 1
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(s.id), Address: raft.ServerAddress(s.id)}}}
	_, addresses := raft.NewInmemTransport("")
	sink, err := s.snapshots.Create(raft.SnapshotVersionMax, index, term, alone, index, addresses)
	if err != nil {
		return err
	}
	return snapshot{c.Snapshot(), s.log.sync}.Persist(sink)
}

// Read returns the catalog of a closed journal. It applies the whole log, even
// records that the other masters had not agreed to.
func Read(dir string, node block.NodeID) (_ *catalog.Catalog, err error) {
	s, err := openStorage(dir, node)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.log.Close()) }()
	m := &machine{catalog.New(), s.log, s.log.sync}
	latest, err := s.latestSnapshot()
	if err == nil && latest.ID != "" {
		var saved io.ReadCloser
		if _, saved, err = s.snapshots.Open(latest.ID); err == nil {
			err = errors.Join(m.Restore(saved), saved.Close())
		}
	}
	if err != nil {
		return nil, err
	}
	for record, err := range s.log.after(latest.Index) {
		if err != nil {
			return nil, err
		}
		if record.Type == raft.LogCommand {
			m.Apply(record)
		}
	}
	unlogged, err := openAhead(dir, m.catalog, s.log)
	if err != nil {
		return nil, err
	}
	defer unlogged.file.Close()
	return m.catalog, s.log.attempt(unlogged.replay)
}
