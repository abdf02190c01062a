package journal

import (
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/master/journal/wal"
)

// entryOverhead is about what an entry takes in memory beside its data.
const entryOverhead = 64

// recentEntries is the end of the written log, in memory. It is all that Raft can read, so
// Raft never waits for the disk. A follower that needs an earlier entry is sent a snapshot.
// It is not safe for concurrent use.
type recentEntries struct {
	base    wal.Position // of the entry before the first
	entries []raftpb.Entry
	bytes   int64

	// Raft reads these once, as it starts.
	initialState   raftpb.HardState
	initialMembers raftpb.ConfState
}

func sizeOf(entries ...raftpb.Entry) (bytes int64) {
	for i := range entries {
		bytes += int64(entryOverhead + len(entries[i].Data))
	}
	return bytes
}

// append adds entries, which replace any with the same or a later index.
func (r *recentEntries) append(entries []raftpb.Entry) {
	if len(entries) == 0 {
		return
	}
	kept := entries[0].Index - r.base.Index - 1
	r.bytes += sizeOf(entries...) - sizeOf(r.entries[kept:]...)
	r.entries = append(r.entries[:kept], entries...)
}

// restartAfter drops all entries, so that the next one follows a snapshot.
func (r *recentEntries) restartAfter(snapshot wal.Position) {
	r.base, r.entries, r.bytes = snapshot, nil, 0
}

// trim drops the oldest entries until the rest fit in some bytes, but none after an index.
func (r *recentEntries) trim(bytes int64, last uint64) {
	for len(r.entries) > 0 && r.bytes > bytes && r.entries[0].Index <= last {
		oldest := r.entries[0]
		r.entries[0] = raftpb.Entry{} // frees its data
		r.base, r.entries, r.bytes = wal.Position{Index: oldest.Index, Term: oldest.Term}, r.entries[1:], r.bytes-sizeOf(oldest)
	}
	if len(r.entries) == 0 {
		r.entries = nil // frees the array
	}
}

func (r *recentEntries) lastIndex() uint64 { return r.base.Index + uint64(len(r.entries)) }

func (r *recentEntries) last() wal.Position {
	if n := len(r.entries); n > 0 {
		return wal.Position{Index: r.entries[n-1].Index, Term: r.entries[n-1].Term}
	}
	return r.base
}

// The methods below implement raft.Storage.

func (r *recentEntries) InitialState() (raftpb.HardState, raftpb.ConfState, error) {
	return r.initialState, r.initialMembers, nil
}

func (r *recentEntries) FirstIndex() (uint64, error) { return r.base.Index + 1, nil }

func (r *recentEntries) LastIndex() (uint64, error) { return r.lastIndex(), nil }

func (r *recentEntries) Term(index uint64) (uint64, error) {
	switch {
	case index < r.base.Index:
		return 0, raft.ErrCompacted
	case index > r.lastIndex():
		return 0, raft.ErrUnavailable
	case index == r.base.Index:
		return r.base.Term, nil
	}
	return r.entries[index-r.base.Index-1].Term, nil
}

// Entries returns a copy, since other goroutines go on reading it.
func (r *recentEntries) Entries(from, to, maxBytes uint64) ([]raftpb.Entry, error) {
	if from <= r.base.Index {
		return nil, raft.ErrCompacted
	} else if to > r.lastIndex()+1 {
		return nil, raft.ErrUnavailable
	}
	wanted := r.entries[from-r.base.Index-1 : to-r.base.Index-1]
	var bytes uint64
	for i := range wanted {
		if bytes += uint64(wanted[i].Size()); bytes > maxBytes && i > 0 {
			return slices.Clone(wanted[:i]), nil
		}
	}
	return slices.Clone(wanted), nil
}

// Snapshot returns a placeholder. The sender replaces it with the catalog as it is by then,
// which is at least as recent, and has the follower among its members, as Raft requires.
func (r *recentEntries) Snapshot() (raftpb.Snapshot, error) {
	return raftpb.Snapshot{Metadata: raftpb.SnapshotMetadata{Index: r.base.Index, Term: r.base.Term}}, nil
}
