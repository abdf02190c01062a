package journal

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/journal/wal"
)

// storage is a journal's open log. Appends and syncs go through attempt, which times them,
// and breaks the journal at the first that fails.
type storage struct {
	dir    wal.Dir
	log    *wal.Log
	health *health
}

// openStorage opens a node's log. In an empty directory it makes one with a new, random id. A
// master that has lost its directory then comes back as a new member, and not as one that
// has forgotten its votes.
func openStorage(dir wal.Dir, node block.NodeID, h *health) (*storage, wal.Contents, error) {
	exists, err := wal.Exists(dir)
	if err == nil && !exists {
		err = wal.Create(dir, wal.Contents{Owner: string(newID(node))}, nil)
	}
	if err != nil {
		return nil, wal.Contents{}, err
	}
	log, contents, err := wal.Open(dir)
	if err != nil {
		return nil, wal.Contents{}, err
	}
	if err := ID(contents.Owner).checkNode(node); err != nil {
		return nil, wal.Contents{}, errors.Join(err, log.Close())
	}
	return &storage{dir: dir, log: log, health: h}, contents, nil
}

// attempt makes a change to the log, unless the journal has broken.
func (s *storage) attempt(change func() error) error {
	if s.health.intact.Err() == nil {
		if err := s.health.disk.during(change); err != nil {
			s.health.fail(err)
		}
	}
	return context.Cause(s.health.intact)
}

func (s *storage) sync() error { return s.attempt(s.log.Sync) }

// commitDurably syncs the log, with the fact that it is committed up to an index.
func (s *storage) commitDurably(index uint64) error {
	if err := s.attempt(func() error { return s.log.Commit(index) }); err != nil {
		return err
	}
	return s.sync()
}
