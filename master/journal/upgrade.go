package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal/migrate"
	"github.com/blockfs/blockfs/master/journal/wal"
)

// prepareDir makes sure that a directory exists, and holds no journal of format 1. It
// converts one that it finds: the new files are written beside the old and synced, one rename
// makes them the journal, and only then are the old ones deleted. After a crash or a failure
// before that rename the old journal is whole, and the next call starts again.
func prepareDir(dir string, node block.NodeID) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := statedir.SyncDir(filepath.Dir(dir)); err != nil {
		return err
	}
	needed, err := migrate.IsNeeded(dir)
	if err != nil {
		return err
	}
	if needed {
		if err := upgrade(dir, node); err != nil {
			return fmt.Errorf("cannot convert %s from the format of an earlier blockfs, so it is left as it was: %w", dir, err)
		}
	}
	return migrate.Finish(dir)
}

func upgrade(dir string, node block.NodeID) error {
	old, err := migrate.Read(dir)
	if err != nil {
		return err
	}
	id := cmp.Or(ID(old.ID), newID(node))
	if err := id.checkNode(node); err != nil {
		return err
	}
	contents, err := convert(id, old)
	if err != nil {
		return err
	}
	if err := wal.Remove(wal.Path(dir)); err != nil { // what an earlier attempt has left
		return err
	}
	migrate.ReleaseReserve(dir)
	err = wal.Create(wal.Path(dir), contents, func(w io.Writer) error {
		return old.ReadSnapshot(func(r io.Reader) error {
			_, err := io.Copy(w, r)
			return err
		})
	})
	if err != nil {
		return errors.Join(err, wal.Remove(wal.Path(dir)))
	}
	return nil
}

// convert keeps every index, term and vote, and turns each old entry into the same new one on
// every master. So masters that are converted apart, with logs that differ, are as safe
// together as they were. It fails if this blockfs cannot replay the result.
func convert(id ID, old *migrate.Journal) (wal.Contents, error) {
	contents := wal.Contents{Owner: string(id), State: raftpb.HardState{Term: old.Term, Commit: old.Snapshot.Index}}
	if old.Vote != "" {
		contents.State.Vote = ID(old.Vote).raftID()
	}
	m := &stateMachine{catalog: catalog.New()}
	if old.Snapshot.Index > 0 {
		m.applied, m.members = wal.Position{Index: old.Snapshot.Index, Term: old.Snapshot.Term}, convertMembers(old.Snapshot.Members)
		contents.Snapshot = image{Position: m.applied, members: m.members}.describe()
		if err := old.ReadSnapshot(m.catalog.Restore); err != nil {
			return wal.Contents{}, err
		}
	}
	// The old log has no commit index. But a leader logged a change of membership only once the
	// one before was committed. The last one is provisional.
	lastChange := old.Snapshot.Index
	for _, entry := range old.Entries {
		contents.Entries = append(contents.Entries, convertEntry(entry))
		if entry.Members != nil {
			contents.State.Commit, lastChange = lastChange, entry.Index
		}
	}
	if err := m.replay(contents.Entries, math.MaxUint64); err != nil {
		return wal.Contents{}, err
	}
	if !m.members.isOnly(id) { // it had logged all that it had applied before it added another
		return contents, nil
	}
	unlogged, err := takeUnlogged(m, old.Unlogged, old.Term+1)
	if len(unlogged) > 0 { // they are in a term of their own, to which it has elected itself
		contents.State.Term, contents.State.Vote = old.Term+1, id.raftID()
		contents.Entries = append(contents.Entries, unlogged...)
	}
	return contents, err
}

func convertMembers(old []migrate.Member) (group members) {
	for _, m := range old {
		group = append(group, Member{ID(m.ID), m.Voter})
	}
	return group
}

func convertEntry(old migrate.Entry) raftpb.Entry {
	entry := raftpb.Entry{Index: old.Index, Term: old.Term}
	switch {
	case old.Members != nil:
		change := membership{Members: convertMembers(old.Members), Migrated: true}.confChange()
		entry.Type = raftpb.EntryConfChange
		entry.Data, _ = change.Marshal() // which cannot fail
	case old.Operation == nil:
	case old.AppliedAt != nil:
		entry.Data = record{appliedRecord, *old.AppliedAt, old.Operation}.encode()
	default:
		entry.Data = record{plainRecord, 0, old.Operation}.encode()
	}
	return entry
}

// takeUnlogged applies the operations that a lone master had applied but not yet logged, and
// returns entries for them.
func takeUnlogged(m *stateMachine, candidates []migrate.Entry, term uint64) (entries []raftpb.Entry, _ error) {
	var refusal error // of the candidate before, which may have been refused the first time too
	for _, old := range candidates {
		changes := m.changes()
		if refusal != nil && *old.AppliedAt == changes+1 {
			return nil, fmt.Errorf("%w: an operation that once changed the catalog now does not: %w", ErrReplay, refusal)
		}
		refusal = nil
		if *old.AppliedAt != changes {
			continue // the log has it, or a power cut has taken those before it
		}
		txn, err := catalog.DecodeRecord(old.Operation)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrReplay, err)
		}
		refusal = m.catalog.Apply(txn).Err
		if m.changes() != changes {
			old.Index, old.Term = m.applied.Index+uint64(len(entries))+1, term
			entries = append(entries, convertEntry(old))
		}
	}
	return entries, nil
}
