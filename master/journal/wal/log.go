// Package wal is the write-ahead log in which a master keeps Raft's entries, its vote and
// its latest snapshot. It owns these files of one directory:
//
//	snapshot          the state up to some entry, which replaces the entries before it
//	segment-N         a header, then frames; a frame is one Append
//	spare-N           space set aside for segments, in case the filesystem fills up
//	unfinished-*      a snapshot or a segment that is being made
//
// Invariants:
//   - The log is only appended to. An entry replaces any earlier one with the same index,
//     and all that followed that one.
//   - Append makes one write and no sync, unless it starts a segment. When to Sync is the
//     caller's choice. A power cut leaves all frames up to the last Sync, and perhaps some
//     of those that follow, in order. A frame survives whole or not at all.
//   - A segment is synced before the next one is started, and a segment or a snapshot is
//     synced before it gets its name. So only the last segment can be torn.
//   - After a write or a sync has failed, every later one fails. The kernel reports a lost
//     write only once, so a later success would prove nothing.
//
// Lock order: Log.publishing, Log.appending, Log.syncing, spares.mu. Each is held across
// calls to the disk.
package wal

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"go.etcd.io/raft/v3/raftpb"
)

// Position names an entry.
type Position struct{ Index, Term uint64 }

// Before reports whether a log that ends at another position is more recent, as Raft judges it.
func (p Position) Before(other Position) bool {
	return p.Term < other.Term || p.Term == other.Term && p.Index < other.Index
}

// Mark is what the log's owner needs in order to tell, after a crash, whether it has lost
// entries. The log only keeps it.
type Mark struct{ Boot, Led uint64 }

// logState is what each frame records beside its entries.
type logState struct {
	raftpb.HardState
	Mark
}

// Log is an open log. It is safe for concurrent use, and a Sync holds up an Append only if
// that must start a segment.
type Log struct {
	dir      Dir
	owner    string
	spares   *spares
	failure  atomic.Pointer[error]
	snapshot atomic.Pointer[Snapshot] // the latest that is durable

	publishing sync.Mutex // held while a snapshot is given its name

	appending sync.Mutex
	segments  []segmentHeader // oldest first
	state     logState
	last      Position

	syncing sync.Mutex
	tail    *segmentWriter // the last segment; replaced only under both appending and syncing
}

// Open returns the log in a directory, ready for Append, and all that it holds. What it
// returns is durable, even if the last run had not synced it.
func Open(dir Dir) (*Log, Contents, error) {
	spares := &spares{dir: dir}
	l, contents, err := open(dir, spares)
	if spares.releaseFor(err) { // some filesystems need room even to write over a file
		l, contents, err = open(dir, spares)
	}
	if err != nil {
		return nil, Contents{}, err
	}
	spares.refill()
	return l, contents, nil
}

func open(dir Dir, spares *spares) (*Log, Contents, error) {
	// The last run may have been killed between naming a file and syncing the directory.
	if err := errors.Join(removeIf(dir, isUnfinished), dir.Sync()); err != nil {
		return nil, Contents{}, err
	}
	found, err := scan(dir)
	if err != nil {
		return nil, Contents{}, err
	}
	contents := found.contents()
	l := &Log{dir: dir, owner: contents.Owner, spares: spares, segments: found.segments, state: logState{contents.State, contents.Mark}, last: found.last()}
	l.snapshot.Store(&contents.Snapshot)
	if l.tail, err = reopenSegment(dir, found.segments[len(found.segments)-1].name(), found.end); err != nil {
		return nil, Contents{}, err
	}
	if !found.continuesSnapshot() { // a crash interrupted Install
		err = l.restartAfter(contents.Snapshot.Position)
	}
	if err == nil {
		err = l.removeObsolete()
	}
	if err != nil {
		return nil, Contents{}, errors.Join(err, l.tail.file.Close())
	}
	return l, contents, nil
}

// Append writes Raft's state and some entries, as one frame. The commit index never falls.
func (l *Log) Append(state raftpb.HardState, entries []raftpb.Entry) error {
	l.appending.Lock()
	defer l.appending.Unlock()
	return l.append(logState{state, l.state.Mark}, entries)
}

// Commit records that the entries up to an index are committed.
func (l *Log) Commit(index uint64) error {
	l.appending.Lock()
	defer l.appending.Unlock()
	state := l.state
	state.Commit = index
	return l.append(state, nil)
}

// SetMark records a mark and syncs the log, unless the log has that mark already. A power cut
// that leaves the mark leaves all that was appended before it.
func (l *Log) SetMark(mark Mark) error {
	l.appending.Lock()
	defer l.appending.Unlock()
	if mark == l.state.Mark {
		return nil
	}
	if err := l.append(logState{l.state.HardState, mark}, nil); err != nil {
		return err
	}
	return l.Sync()
}

func (l *Log) append(state logState, entries []raftpb.Entry) error {
	if err := l.err(); err != nil {
		return err
	}
	state.Commit = max(state.Commit, l.state.Commit)
	if len(entries) == 0 && state == l.state {
		return nil
	}
	if !l.tail.hasRoomFor(entries) {
		if err := l.startSegment(l.last); err != nil {
			return err
		}
	}
	err := l.tail.write(state, entries)
	for l.spares.releaseFor(err) { // only a frame that is larger than a segment needs free space
		err = l.tail.write(state, entries)
	}
	if err != nil {
		return l.fail(err)
	}
	l.state = state
	if n := len(entries); n > 0 {
		l.last = Position{entries[n-1].Index, entries[n-1].Term}
	}
	return nil
}

// Sync makes all that has been appended survive a power cut. It costs nothing if that is
// already so.
func (l *Log) Sync() error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	return l.sync()
}

func (l *Log) sync() error {
	if err := l.err(); err != nil {
		return err
	}
	return l.fail(l.tail.sync())
}

// startSegment syncs the last segment, and starts one whose entries follow a position. It
// needs l.appending.
func (l *Log) startSegment(after Position) error {
	defer l.spares.refill()
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if err := l.sync(); err != nil {
		return err
	}
	header := newSegmentHeader(l.segments[len(l.segments)-1].Number+1, l.owner, l.state, after)
	header.PreviousEnd = l.tail.written.Load()
	next, err := createSegment(l.dir, l.spares, header)
	if err != nil {
		return l.fail(err)
	}
	_ = l.tail.file.Close() // it has been synced
	l.tail, l.segments, l.last = next, append(l.segments, header), after
	return nil
}

// Size returns the bytes that have been written to the segments.
func (l *Log) Size() int64 {
	l.appending.Lock()
	defer l.appending.Unlock()
	size := l.tail.written.Load()
	for _, header := range l.segments[1:] {
		size += header.PreviousEnd
	}
	return size
}

// Refill sets space aside again, if some has been used and the filesystem has room.
func (l *Log) Refill() { l.spares.refill() }

// Exhausted reports whether the log has nothing left but the rest of its last segment.
func (l *Log) Exhausted() bool { return l.spares.exhausted.Load() }

// Close syncs the log, unless it has failed.
func (l *Log) Close() error {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.syncing.Lock()
	defer l.syncing.Unlock()
	var err error
	if l.err() == nil {
		if err = l.sync(); err == nil {
			l.tail.markSynced(l.state)
		}
	}
	l.failure.Store(&fs.ErrClosed)
	return errors.Join(err, l.tail.file.Close())
}

// fail remembers an error, unless it is nil, and returns it.
func (l *Log) fail(err error) error {
	if err != nil {
		l.failure.CompareAndSwap(nil, new(err))
	}
	return err
}

func (l *Log) err() error {
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
