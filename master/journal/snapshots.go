package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/block"
)

// These are raft.FileSnapshotStore's names.
const (
	snapshotsDir     = "snapshots"
	unfinishedSuffix = ".tmp"
	snapshotLayout   = "%d-%d-" // its term and index
	metaName         = "meta.json"
	stateName        = "state.bin"
)

// snapshotMeta is what the file metaName holds.
type snapshotMeta struct {
	raft.SnapshotMeta
	CRC []byte // of the file stateName, by CRC-64/ECMA
}

// snapshotStore writes snapshots with Raft's own store, and reads them itself. Raft's
// creates a file as it opens, which a full disk refuses. It also passes over a snapshot
// that it cannot read, and Raft then panics at the gap in the log. Only the latest
// snapshot is kept, since the log does not reach back to the one before.
type snapshotStore struct{ dir string }

func openSnapshots(parent string) (*snapshotStore, error) {
	s := &snapshotStore{filepath.Join(parent, snapshotsDir)}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), unfinishedSuffix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, entry.Name())))
		}
	}
	return s, errors.Join(err, syncDirs(s.dir)) // the last run may have been killed before it did
}

// List returns the latest snapshot, if there is one.
func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	listed, err := s.list()
	if errors.Is(err, fs.ErrNotExist) { // a later one may have just replaced it
		return s.list()
	}
	return listed, err
}

func (s *snapshotStore) list() ([]*raft.SnapshotMeta, error) {
	entries, err := os.ReadDir(s.dir)
	var found []raft.SnapshotMeta
	for _, entry := range entries {
		named := raft.SnapshotMeta{ID: entry.Name()}
		if _, err := fmt.Sscanf(named.ID, snapshotLayout, &named.Term, &named.Index); err == nil && !strings.HasSuffix(named.ID, unfinishedSuffix) {
			found = append(found, named)
		}
	}
	if err != nil || len(found) == 0 {
		return nil, err
	}
	latest := slices.MaxFunc(found, func(a, b raft.SnapshotMeta) int {
		return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Index, b.Index), cmp.Compare(a.ID, b.ID))
	})
	meta, err := s.readMeta(latest.ID)
	if err != nil {
		return nil, err
	}
	return []*raft.SnapshotMeta{&meta.SnapshotMeta}, nil
}

func (s *snapshotStore) readMeta(id string) (meta snapshotMeta, _ error) {
	text, err := os.ReadFile(filepath.Join(s.dir, id, metaName))
	if err == nil {
		err = json.Unmarshal(text, &meta)
	}
	if err == nil && (meta.ID != id || meta.Version != raft.SnapshotVersionMax) {
		err = block.ErrCorrupt.Errorf("it calls itself %q, of version %d", meta.ID, meta.Version)
	}
	if err != nil {
		return meta, fmt.Errorf("cannot read the snapshot %s: %w", filepath.Join(s.dir, id), err)
	}
	return meta, nil
}

// Open checks a snapshot against its checksum, and returns it from its start.
func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, err := s.readMeta(id)
	if err != nil {
		return nil, nil, err
	}
	state, err := os.Open(filepath.Join(s.dir, id, stateName))
	if err != nil {
		return nil, nil, err
	}
	sum := crc64.New(crc64.MakeTable(crc64.ECMA))
	if _, err = io.Copy(sum, state); err == nil && !bytes.Equal(sum.Sum(nil), meta.CRC) {
		err = block.ErrCorrupt.Errorf("the snapshot %s is damaged", state.Name())
	}
	if err == nil {
		_, err = state.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, nil, errors.Join(err, state.Close())
	}
	return &meta.SnapshotMeta, state, nil
}

// Create syncs the names of the snapshot's files, which Raft's store never does.
func (s *snapshotStore) Create(
	version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(filepath.Dir(s.dir), 1, unheard)
	if err != nil {
		return nil, err
	}
	sink, err := files.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, errors.Join(err, s.removeUnfinished(term, index))
	}
	if err := syncDirs(filepath.Join(s.dir, sink.ID()+unfinishedSuffix)); err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return tidySink{sink, s, term, index}, nil
}

// removeUnfinished removes what a failed attempt at a snapshot has left. Raft's store
// does not on a full disk, where it would keep all the room that there was.
func (s *snapshotStore) removeUnfinished(term, index uint64) error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, fmt.Sprintf(snapshotLayout, term, index)) && strings.HasSuffix(name, unfinishedSuffix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, name)))
		}
	}
	return err
}

// tidySink is a snapshot that leaves nothing behind if it fails.
type tidySink struct {
	raft.SnapshotSink
	store       *snapshotStore
	term, index uint64
}

func (t tidySink) Close() error  { return t.tidyAfter(t.SnapshotSink.Close()) }
func (t tidySink) Cancel() error { return t.tidyAfter(t.SnapshotSink.Cancel()) }

func (t tidySink) tidyAfter(err error) error {
	if err != nil {
		return errors.Join(err, t.store.removeUnfinished(t.term, t.index))
	}
	return nil
}
