package wal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	segmentPrefix    = "segment-"
	unfinishedPrefix = "unfinished-"
	// maxKeptBuffer bounds the memory that a segmentWriter keeps between frames.
	maxKeptBuffer = 512 << 10
)

// segmentHeader has all that is needed to read the log from this segment on.
type segmentHeader struct {
	Number             uint64
	Salt               uint64 // random, so that no entry's data can pass for a frame
	Owner              string
	Term, Vote, Commit uint64   // Raft's state when the segment was started
	Mark               Mark     // the mark then
	After              Position // the log's last entry then
	PreviousEnd        int64    // where the frames of the segment before end
}

func newSegmentHeader(number uint64, owner string, state logState, after Position) segmentHeader {
	return segmentHeader{Number: number, Salt: rand.Uint64(), Owner: owner, Term: state.Term, Vote: state.Vote, Commit: state.Commit, Mark: state.Mark, After: after}
}

func (h segmentHeader) name() string { return segmentName(h.Number) }

// start returns the cursor of the first frame, given the size of the encoded header.
func (h segmentHeader) start(size int64) cursor {
	return cursor{salt: h.Salt, chain: h.Salt, offset: size, synced: size}
}

func segmentName(number uint64) string { return fmt.Sprintf("%s%010d", segmentPrefix, number) }

func segmentNumber(name string) (number uint64, isSegment bool) {
	digits, found := strings.CutPrefix(name, segmentPrefix)
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, found && err == nil
}

func isUnfinished(name string) bool { return strings.HasPrefix(name, unfinishedPrefix) }

// segmentWriter appends to the last segment. One write and one sync may run at the same time.
type segmentWriter struct {
	file            File
	capacity        int64
	next            cursor
	buffer          []byte
	written, synced atomic.Int64
}

func newSegmentWriter(dir Dir, file File, next cursor) *segmentWriter {
	w := &segmentWriter{file: file, capacity: dir.SegmentSize(), next: next}
	w.written.Store(next.offset)
	w.synced.Store(next.offset)
	return w
}

// createSegment makes a durable, empty segment, from a spare if the filesystem is full.
func createSegment(dir Dir, spares *spares, header segmentHeader) (*segmentWriter, error) {
	w, err := tryCreateSegment(dir, spares, header)
	if spares.releaseFor(err) { // XFS needs room even to rename
		return tryCreateSegment(dir, spares, header)
	}
	return w, err
}

func tryCreateSegment(dir Dir, spares *spares, header segmentHeader) (*segmentWriter, error) {
	const fresh = unfinishedPrefix + "segment"
	w, err := initializeSegment(dir, fresh, header)
	if !isFull(err) {
		return w, err
	}
	_ = dir.Remove(fresh) // it may hold part of the space
	found, failure := spares.use(func(spare string) (err error) {
		w, err = initializeSegment(dir, spare, header)
		return err
	})
	if !found {
		return nil, err
	}
	return w, failure
}

// initializeSegment turns a new file or a spare into a segment.
func initializeSegment(dir Dir, name string, header segmentHeader) (_ *segmentWriter, err error) {
	encoded, err := encodeHeader(header)
	if err != nil {
		return nil, err
	}
	file, err := dir.Open(name, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = file.Close() // nothing depends on it
		}
	}()
	if !isSpare(name) { // XFS refuses on a full disk, even if the space is already allocated
		if err := file.Allocate(dir.SegmentSize()); err != nil {
			return nil, err
		}
	}
	if err := writeAndSync(file, encoded, 0); err != nil {
		return nil, err
	}
	if err := dir.Rename(name, header.name()); err != nil {
		return nil, err
	}
	if err := dir.Sync(); err != nil {
		return nil, err
	}
	return newSegmentWriter(dir, file, header.start(int64(len(encoded)))), nil
}

// reopenSegment opens the segment that the last run was appending to, and makes its good
// frames durable. It writes them again, since after a failed sync the kernel marks pages as
// clean that never reached the disk.
func reopenSegment(dir Dir, name string, end cursor) (*segmentWriter, error) {
	file, err := dir.Open(name, os.O_RDWR)
	if err != nil {
		return nil, err
	}
	_ = file.Allocate(dir.SegmentSize()) // a copy of the file may be sparse, and works without this
	unsynced := make([]byte, end.offset-end.synced)
	if _, err = file.ReadAt(unsynced, end.synced); err == nil {
		err = writeAndSync(file, unsynced, end.synced)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return newSegmentWriter(dir, file, end), nil
}

func writeAndSync(file File, data []byte, offset int64) error {
	if _, err := file.WriteAt(data, offset); err != nil {
		return err
	}
	return file.Sync()
}

// hasRoomFor reports whether a frame belongs in this segment. One that is larger than any
// segment has one to itself, and extends it.
func (w *segmentWriter) hasRoomFor(entries []raftpb.Entry) bool {
	return w.next.offset+maxFrameSize(entries) <= w.capacity
}

// write appends a frame. After a failure it can be called again with the same one.
func (w *segmentWriter) write(state logState, entries []raftpb.Entry) error {
	w.next.synced = w.synced.Load()
	frame, next := encodeFrame(w.buffer, w.next, state, entries)
	if cap(frame) <= maxKeptBuffer {
		w.buffer = frame
	}
	if _, err := w.file.WriteAt(frame, w.next.offset); err != nil {
		return err
	}
	w.next = next
	w.written.Store(next.offset)
	return nil
}

func (w *segmentWriter) sync() error {
	written := w.written.Load()
	if written == w.synced.Load() {
		return nil
	}
	if err := w.file.Sync(); err != nil {
		return err
	}
	w.synced.Store(written)
	return nil
}

// markSynced follows the last sync with an empty frame, so that damage to the frames before
// it is not taken for a torn tail. The log is whole without it, so a failure is ignored.
func (w *segmentWriter) markSynced(state logState) {
	if w.hasRoomFor(nil) {
		_ = w.write(state, nil)
	}
}

func isFull(err error) bool { return err != nil && block.KindOf(err) == block.ErrNoSpace }
