package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

const (
	aheadName = "ahead"
	// maxAhead bounds the file. Past it, a flush holds up new operations, so that
	// the file is sure to start again.
	maxAhead = 4 << 20
	// minAhead is the size that the file keeps, so that it needs no room on a full disk.
	minAhead = 256 << 10
	// A frame in the file is a stamp's length, a record's length, the stamp and the record.
	aheadHeaderSize = 1 + 4
)

// ahead is the fast path of a lone master, which needs nobody's vote. It applies
// an operation at once, and hands it to Raft later, in a batch. Meanwhile one
// write to a file keeps the operation from being lost with the process.
//
// Such a record is stamped with the catalog's count of changes, and takes effect
// only at that count. So replaying it twice, from the file and from Raft's log, is
// harmless, and the file can be written over without being emptied.
type ahead struct {
	file    *os.File
	catalog *catalog.Catalog
	log     *logStore

	flushing sync.Mutex // taken before mu
	mu       sync.Mutex
	end      int64
	frame    []byte
	owed     []raft.Log // applied, but not yet handed to Raft
}

func openAhead(dir string, c *catalog.Catalog, log *logStore) (*ahead, error) {
	file, err := os.OpenFile(filepath.Join(dir, aheadName), os.O_RDWR|os.O_CREATE, 0o600)
	return &ahead{file: file, catalog: c, log: log}, err
}

// apply fails, having changed nothing, if the file has no room for the record.
func (a *ahead) apply(op *catalog.Txn, record []byte) (_ catalog.Result, full error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry := raft.Log{Data: record, Extensions: stamp{Changes: new(a.catalog.Mark().Changes)}.on(record)}
	a.frame = binary.LittleEndian.AppendUint32(append(a.frame[:0], byte(len(entry.Extensions))), uint32(len(record)))
	a.frame = append(append(a.frame, entry.Extensions...), record...)
	err := a.log.attempt(func() error {
		_, err := a.file.WriteAt(a.frame, a.end)
		if err != nil && block.KindOf(err) == block.ErrNoSpace {
			full, err = err, nil // nothing is lost: part of a frame fails its checksum
		}
		return err
	})
	if err != nil {
		return catalog.Result{Err: errNotServed(err)}, nil
	} else if full != nil {
		return catalog.Result{Err: block.ErrNoSpace.Errorf("the catalog's disk is full: %v", full)}, full
	}
	a.end += int64(len(a.frame))
	return a.take(op, entry), nil
}

// take applies an operation. Only one that changes the catalog is passed on to
// Raft: one that failed now might succeed when Raft applied it later.
func (a *ahead) take(op *catalog.Txn, entry raft.Log) catalog.Result {
	before := a.catalog.Mark()
	result := a.catalog.Apply(op)
	if a.catalog.Mark() != before {
		a.owed = append(a.owed, entry)
	}
	return result
}

// replay applies the records that the last run had not handed to Raft. The catalog
// must have had all of the log first.
func (a *ahead) replay() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	frames, err := io.ReadAll(io.NewSectionReader(a.file, 0, math.MaxInt64))
	if err != nil {
		return err
	}
	var refusal error // of the frame before, which may have been refused the first time too
	for len(frames) > aheadHeaderSize {
		stampEnd := aheadHeaderSize + int(frames[0])
		end := stampEnd + int(binary.LittleEndian.Uint32(frames[1:]))
		if end > len(frames) {
			break
		}
		entry := raft.Log{Extensions: frames[aheadHeaderSize:stampEnd], Data: frames[stampEnd:end]}
		stamped, err := check(&entry)
		// With no stamp there is no checksum, so even the format number means nothing.
		if len(entry.Extensions) == 0 || errors.Is(err, block.ErrCorrupt) || err == nil && stamped.Changes == nil {
			break // the rest is left over from an earlier pass over the file
		} else if err != nil {
			return a.errReplay(err)
		}
		frames = frames[end:]
		changes := a.catalog.Mark().Changes
		if refusal != nil && *stamped.Changes == changes+1 {
			return a.errReplay(errNoLongerApplies(refusal))
		}
		if refusal = nil; *stamped.Changes != changes {
			continue // the log had it, or a power cut has taken those before it
		}
		op, err := catalog.DecodeRecord(entry.Data)
		if err != nil {
			return a.errReplay(err)
		}
		refusal = a.take(op, entry).Err
	}
	return nil
}

func (a *ahead) errReplay(cause error) error {
	return fmt.Errorf("%w: a record in %s: %w", ErrReplay, a.file.Name(), cause)
}

// flush hands what is owed to Raft, and then reuses the file if it can.
func (a *ahead) flush(to *raft.Raft) error {
	a.flushing.Lock()
	defer a.flushing.Unlock()
	return a.log.attempt(func() error {
		a.mu.Lock()
		owed, crowded := a.owed, a.end > maxAhead
		a.owed = nil
		if !crowded {
			a.mu.Unlock()
		}
		err := submit(to, owed)
		if !crowded {
			a.mu.Lock()
		}
		defer a.mu.Unlock()
		if err == nil && len(a.owed) == 0 {
			a.end = 0
		}
		return err
	})
}

func submit(to *raft.Raft, entries []raft.Log) error {
	futures := make([]raft.ApplyFuture, len(entries))
	for i, entry := range entries {
		futures[i] = to.ApplyLog(entry, 0)
	}
	for _, future := range futures {
		if err := future.Error(); err != nil {
			return err
		}
	}
	return nil
}

// erase empties the file, once the log is synced. After a power cut the file may
// have records beyond a gap. The count of changes will reach their stamps again,
// and they must not take effect then.
func (a *ahead) erase() error {
	return a.log.attempt(func() error {
		if err := a.file.Truncate(minAhead); err != nil {
			return err
		}
		if _, err := a.file.WriteAt(make([]byte, minAhead), 0); err != nil && block.KindOf(err) == block.ErrNoSpace {
			if err := a.file.Truncate(0); err != nil {
				return err
			}
		} else if err != nil {
			return err
		}
		return a.file.Sync()
	})
}
