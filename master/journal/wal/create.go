package wal

import (
	"errors"
	"io"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
)

// Exists reports whether a directory has a log, or a part of one.
func Exists(dir Dir) (bool, error) {
	names, err := dir.List()
	return slices.ContainsFunc(names, holdsData), err
}

func holdsData(name string) bool {
	_, isSegment := segmentNumber(name)
	return isSegment || name == snapshotName
}

// Remove deletes a closed log, and leaves the directory's other files.
func Remove(dir Dir) error {
	return removeIf(dir, func(name string) bool { return holdsData(name) || isSpare(name) || isUnfinished(name) })
}

// Create writes a durable log in a directory that has none. If the contents have a snapshot,
// encode supplies its bytes. Only a log with no snapshot and no entries is made atomically.
func Create(dir Dir, contents Contents, encode func(io.Writer) error) (err error) {
	base := contents.Snapshot.Position
	if base.Index > 0 {
		staged, err := Stage(dir, contents.Snapshot, encode)
		if err != nil {
			return err
		}
		if err := staged.publish(); err != nil {
			return err
		}
	}
	// No frame may claim more entries as committed than the log has up to there.
	early := logState{HardState: raftpb.HardState{Term: contents.State.Term, Vote: contents.State.Vote, Commit: base.Index}}
	header := newSegmentHeader(1, contents.Owner, early, base)
	l := &Log{dir: dir, owner: contents.Owner, spares: &spares{dir: dir}, segments: []segmentHeader{header}, state: early, last: base}
	if l.tail, err = createSegment(dir, l.spares, header); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	for entry := range slices.Chunk(contents.Entries, 1) {
		if err := l.Append(early.HardState, entry); err != nil {
			return err
		}
	}
	return l.Commit(contents.State.Commit)
}
