package wal

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
)

// Contents is all that a log holds, but for the bytes of its snapshot.
type Contents struct {
	Owner    string // as given to Create
	State    raftpb.HardState
	Mark     Mark
	Snapshot Snapshot       // its index is 0 if there is none
	Entries  []raftpb.Entry // those that follow the snapshot
}

// Last returns the position at which the log ends.
func (c *Contents) Last() Position {
	if n := len(c.Entries); n > 0 {
		return Position{c.Entries[n-1].Index, c.Entries[n-1].Term}
	}
	return c.Snapshot.Position
}

// errDamagedTail marks damage in the last segment, to frames that had been synced.
var errDamagedTail = errors.New("frames that had been synced follow it")

// Salvage returns the contents of a closed log, and changes nothing. If the last segment is
// damaged, which Open refuses, it returns what comes before the damage.
func Salvage(dir Dir) (Contents, error) {
	found, err := scan(dir)
	if err != nil && !errors.Is(err, errDamagedTail) {
		return Contents{}, err
	}
	return found.contents(), nil
}

// scanner rebuilds a log's contents from its files.
type scanner struct {
	snapshot Snapshot
	segments []segmentHeader // those that the snapshot has not made obsolete
	state    logState
	base     Position // of the entry before the first; its term is 0 if that is not known
	entries  []raftpb.Entry
	end      cursor // of the last segment's good frames
}

func scan(dir Dir) (*scanner, error) {
	names, err := dir.List()
	if err != nil {
		return nil, err
	}
	s := &scanner{}
	if slices.Contains(names, snapshotName) {
		if s.snapshot, err = describeSnapshot(dir); err != nil {
			return nil, err
		}
	}
	if err := s.findSegments(dir, names); err != nil {
		return nil, err
	}
	first := s.segments[0]
	s.base, s.state = first.After, logState{raftpb.HardState{Term: first.Term, Vote: first.Vote, Commit: first.Commit}, first.Mark}
	for i := range s.segments {
		if err := s.readSegment(dir, i); err != nil {
			return s, err
		}
	}
	return s, nil
}

// findSegments goes back from the last segment to one that starts within the snapshot.
func (s *scanner) findSegments(dir Dir, names []string) error {
	var number uint64
	for _, name := range names {
		if n, isSegment := segmentNumber(name); isSegment {
			number = max(number, n)
		}
	}
	for ; slices.Contains(names, segmentName(number)); number-- {
		err := withFile(dir, segmentName(number), func(file *io.SectionReader) error {
			header, _, err := readHeader[segmentHeader](file, segmentName(number))
			s.segments = slices.Insert(s.segments, 0, header)
			return err
		})
		switch {
		case err != nil:
			return err
		case s.segments[0].Number != number:
			return errDamaged(segmentName(number), "it calls itself "+s.segments[0].name())
		case s.segments[0].After.Index <= s.snapshot.Index:
			return nil
		}
	}
	return block.ErrCorrupt.Errorf("the journal has lost a file: no segment continues its snapshot, which ends at record %d", s.snapshot.Index)
}

func (s *scanner) readSegment(dir Dir, i int) error {
	header, isLast := s.segments[i], i == len(s.segments)-1
	if header.After != s.last() {
		return errDamaged(header.name(), "it does not continue the segment before")
	}
	var data []byte
	err := withFile(dir, header.name(), func(file *io.SectionReader) error {
		_, size, err := readHeader[segmentHeader](file, header.name())
		if err == nil {
			s.end, data = header.start(size), make([]byte, file.Size())
			_, err = io.ReadFull(file, data)
		}
		return err
	})
	if err != nil {
		return err
	}
	for isLast || s.end.offset < s.segments[i+1].PreviousEnd {
		offset := s.end.offset
		body, whole := s.end.nextFrame(data)
		switch {
		case whole && s.take(body):
		case whole || !isLast:
			return errBadFrame(header, offset)
		case s.end.wasSynced(data):
			return fmt.Errorf("%w, and %w", errBadFrame(header, offset), errDamagedTail)
		default:
			return nil // the frames end here, or a power cut has torn this one
		}
	}
	return nil
}

func errBadFrame(header segmentHeader, offset int64) error {
	return errDamaged(header.name(), fmt.Sprintf("the frame at byte %d is bad", offset))
}

// take adds a frame to the contents, and reports whether it fits them.
func (s *scanner) take(body []byte) bool {
	state, entries, ok := decodeBody(body)
	for _, e := range entries {
		if e.Index == 0 || e.Index > s.last().Index+1 {
			return false
		}
		if e.Index <= s.base.Index { // it replaces an entry of an obsolete segment
			s.base = Position{Index: e.Index - 1}
		}
		s.entries = append(s.entries[:e.Index-s.base.Index-1], e)
	}
	s.state = state
	return ok && state.Commit <= s.last().Index
}

func (s *scanner) last() Position { return s.position(s.base.Index + uint64(len(s.entries))) }

func (s *scanner) position(index uint64) Position {
	if index == s.base.Index {
		return s.base
	}
	return Position{index, s.entries[index-s.base.Index-1].Term}
}

// continuesSnapshot reports whether the log has the entry at which the snapshot ends. If not,
// the snapshot came from a leader, and replaces the whole log.
func (s *scanner) continuesSnapshot() bool {
	return s.snapshot.Index <= s.last().Index && s.position(s.snapshot.Index) == s.snapshot.Position
}

func (s *scanner) contents() Contents {
	c := Contents{Owner: s.segments[0].Owner, State: stateAfter(s.snapshot.Position, s.state.HardState), Mark: s.state.Mark, Snapshot: s.snapshot}
	if s.continuesSnapshot() {
		c.Entries = slices.Clone(s.entries[s.snapshot.Index-s.base.Index:])
	}
	return c
}

// stateAfter brings Raft's state up to a snapshot, which holds only committed entries.
func stateAfter(snapshot Position, state raftpb.HardState) raftpb.HardState {
	if state.Term < snapshot.Term {
		state.Term, state.Vote = snapshot.Term, 0
	}
	state.Commit = max(state.Commit, snapshot.Index)
	return state
}
