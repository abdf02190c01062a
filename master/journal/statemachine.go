package journal

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal/wal"
)

// ErrReplay marks the failure of a journal that has a record which it cannot understand or
// apply. Opening it again would meet the same record. Going on without it would make live
// versions look like garbage.
var ErrReplay = errors.New("cannot replay the catalog's journal")

// stateMachine is what the log's entries make: the catalog, and the group's members.
type stateMachine struct {
	catalog *catalog.Catalog

	mu      sync.Mutex // held while the catalog changes
	applied wal.Position
	members members
}

// image is a stateMachine at one moment.
type image struct {
	wal.Position
	members members
	catalog *catalog.Snapshot
}

// loadStateMachine starts from a log's snapshot. It refuses a log that has an entry of a
// later format, committed or not.
func loadStateMachine(dir wal.Dir, contents wal.Contents) (*stateMachine, error) {
	for _, entry := range contents.Entries {
		if entry.Type == raftpb.EntryNormal && len(entry.Data) > 0 {
			if _, err := decodeRecord(entry.Data); err != nil {
				return nil, err
			}
		}
	}
	m := &stateMachine{catalog: catalog.New()}
	if contents.Snapshot.Index == 0 {
		return m, nil
	}
	return m, m.restore(dir, contents.Snapshot)
}

// restore replaces the state with the snapshot in a directory.
func (m *stateMachine) restore(dir wal.Dir, snapshot wal.Snapshot) error {
	group, err := decodeMembership(snapshot.Members)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := wal.ReadSnapshot(dir, m.catalog.Restore); err != nil {
		return err
	}
	m.applied, m.members = snapshot.Position, group.Members
	return nil
}

// capture is cheap: it does not copy the catalog's entries.
func (m *stateMachine) capture() image {
	m.mu.Lock()
	defer m.mu.Unlock()
	return image{m.applied, m.members, m.catalog.Snapshot()}
}

func (m *stateMachine) appliedIndex() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.applied.Index
}

// replay applies entries up to an index.
func (m *stateMachine) replay(entries []raftpb.Entry, last uint64) error {
	for i := 0; i < len(entries) && entries[i].Index <= last; i++ {
		if _, err := m.apply(&entries[i], nil); err != nil {
			return err
		}
	}
	return nil
}

// apply takes the next entry, and its transaction if the caller has that decoded already. It
// fails with ErrReplay if the catalog cannot become what the entry's author meant. A
// transaction that is merely refused has that in its result.
func (m *stateMachine) apply(entry *raftpb.Entry, txn *catalog.Txn) (result catalog.Result, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case entry.Index <= m.applied.Index: // a new leader's snapshot has overtaken it
		return catalog.Result{Err: errNotServed(errNotLeader)}, nil
	case entry.Type == raftpb.EntryConfChange:
		var change membership
		if change, err = decodeMembershipEntry(entry.Data); err == nil {
			m.members = change.Members
		}
	case entry.Type != raftpb.EntryNormal:
		err = block.ErrRefused.Errorf("an entry of type %d is unknown to this blockfs", entry.Type)
	case len(entry.Data) > 0:
		result, err = m.applyRecord(entry.Data, txn)
	}
	if err != nil {
		return catalog.Result{}, fmt.Errorf("%w: record %d: %w", ErrReplay, entry.Index, err)
	}
	m.applied = wal.Position{Index: entry.Index, Term: entry.Term}
	return result, nil
}

func (m *stateMachine) applyRecord(data []byte, txn *catalog.Txn) (none catalog.Result, _ error) {
	r, err := decodeRecord(data)
	if err != nil {
		return none, err
	}
	switch changes := m.changes(); {
	case changes < r.changes:
		return none, block.ErrCorrupt.Errorf("it follows change %d, and the catalog has only %d: an operation that once changed the catalog now does not", r.changes, changes)
	case len(r.txn) == 0, r.kind == appliedRecord && changes > r.changes:
		return none, nil
	}
	if txn == nil {
		if txn, err = catalog.DecodeRecord(r.txn); err != nil {
			return none, err
		}
	}
	result := m.catalog.Apply(txn)
	if r.kind == appliedRecord && m.changes() == r.changes {
		return none, block.ErrCorrupt.Errorf("its operation once changed the catalog, and now does not: %v", cmp.Or(result.Err, errors.New("it is a repeat")))
	}
	return result, nil
}

// changes returns how many transactions have changed the catalog.
func (m *stateMachine) changes() uint64 { return m.catalog.Position().Changes }

// describe returns what the log keeps about a snapshot of the image.
func (i image) describe() wal.Snapshot {
	return wal.Snapshot{Position: i.Position, Members: membership{Members: i.members}.encode()}
}
