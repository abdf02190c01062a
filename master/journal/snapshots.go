package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/block"
)

// These are raft.FileSnapshotStore's names.
const (
	snapshotsDir     = "snapshots"
	unfinishedSuffix = ".tmp"
	snapshotLayout   = "%d-%d-" // its term and index
)

// snapshotStore is Raft's own store, made safe from a failing disk. It keeps only
// the latest snapshot, since the log does not reach back to the one before.
type snapshotStore struct {
	*raft.FileSnapshotStore
	dir string
}

func openSnapshots(parent string) (*snapshotStore, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(parent, 1, unheard)
	if err != nil {
		if strings.HasSuffix(err.Error(), syscall.ENOSPC.Error()) { // Raft keeps only the text of its cause
			err = block.ErrNoSpace.Errorf("%v", err)
		}
		return nil, err
	}
	s := &snapshotStore{files, filepath.Join(parent, snapshotsDir)}
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), unfinishedSuffix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, entry.Name())))
		}
	}
	return s, errors.Join(err, syncDirs(s.dir)) // the last run may have been killed before it did
}

// List fails if it cannot read the latest snapshot. Raft's store would pass over
// it, and Raft then panic at the gap in the log.
func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	entries, err := os.ReadDir(s.dir) // first, since a snapshot may be finished meanwhile
	if err != nil {
		return nil, err
	}
	listed, err := s.FileSnapshotStore.List()
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		var term, index uint64
		if _, err := fmt.Sscanf(entry.Name(), snapshotLayout, &term, &index); err != nil || strings.HasSuffix(entry.Name(), unfinishedSuffix) {
			continue
		}
		if len(listed) == 0 || index > listed[0].Index {
			return nil, fmt.Errorf("cannot read the snapshot %s", filepath.Join(s.dir, entry.Name()))
		}
	}
	return listed, nil
}

// Create syncs the names of the snapshot's files, which Raft's store never does.
func (s *snapshotStore) Create(
	version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	if err := syncDirs(filepath.Join(s.dir, sink.ID()+unfinishedSuffix)); err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return sink, nil
}
