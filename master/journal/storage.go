package journal

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
)

var idKey = []byte("JournalID")

// unheard is the logger of Raft and its stores. They log every failed call, and
// those that an operator can act on are reported some other way.
var unheard = hclog.NewNullLogger()

// storage is a journal's directory.
type storage struct {
	id        ID
	log       *logStore
	snapshots *snapshotStore
}

// openStorage gives up a spare segment if it must: some filesystems need room even to
// write over a file.
func openStorage(dir string, node block.NodeID) (*storage, error) {
	spares := &spares{dir: dir}
	_ = os.Remove(filepath.Join(dir, oldReserveName)) // the spares take its place
	s, err := tryOpenStorage(dir, node, spares)
	if spares.releaseFor(err) {
		s, err = tryOpenStorage(dir, node, spares)
	}
	if err == nil {
		spares.refill()
	}
	return s, err
}

func tryOpenStorage(dir string, node block.NodeID, spares *spares) (*storage, error) {
	logDir := filepath.Join(dir, "log")
	if err := os.MkdirAll(logDir, 0o700); err != nil {
		return nil, err
	}
	snapshots, err := openSnapshots(dir)
	if err == nil {
		err = syncDirs(logDir, dir, filepath.Dir(dir))
	}
	if err != nil {
		return nil, err
	}
	s := &storage{snapshots: snapshots}
	if s.log, err = openLog(logDir, spares); err != nil {
		return nil, err
	}
	if err = s.identify(node); err == nil {
		err = s.checkLog()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), s.log.Close())
	}
	return s, nil
}

// identify gives a new journal a random id. A master that has lost its directory
// then comes back as a new member, and not as one that has forgotten its votes.
func (s *storage) identify(node block.NodeID) error {
	stored, err := s.log.Get(idKey)
	if err != nil {
		return err
	}
	used, err := raft.HasExistingState(s.log, s.log, s.snapshots)
	s.id = cmp.Or(ID(stored), ID(node))
	if s.id.Node() != node {
		return block.ErrRefused.Errorf("it belongs to another cluster or node")
	} else if used || len(stored) > 0 || err != nil {
		return err
	}
	s.id = newID(node)
	return s.log.Set(idKey, []byte(s.id))
}

// checkLog refuses a log with a record that is damaged or too new. Raft would
// panic on it.
func (s *storage) checkLog() error {
	snapshot, err := s.latestSnapshot()
	if err != nil {
		return err
	}
	first, _ := s.log.FirstIndex() // these fail only once it is closed
	last, _ := s.log.LastIndex()
	if last != 0 && last < snapshot.Index { // a crash came between installing the leader's snapshot and clearing the log
		return s.log.DeleteRange(first, last)
	}
	for record, err := range s.log.after(snapshot.Index) {
		if err == nil {
			_, err = check(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// latestSnapshot describes the latest snapshot. If there is none, its ID is empty.
func (s *storage) latestSnapshot() (*raft.SnapshotMeta, error) {
	all, err := s.snapshots.List()
	return append(all, &raft.SnapshotMeta{})[0], err
}

func syncDirs(paths ...string) error {
	for _, path := range paths {
		if err := statedir.SyncDir(path); err != nil {
			return err
		}
	}
	return nil
}
