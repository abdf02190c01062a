package journal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	walfs "github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/types"

	"github.com/blockfs/blockfs/internal/block"
)

// files is raft-wal's access to the log's segments. With other masters every
// append is synced. A lone master leaves them all to the next Sync.
type files struct {
	types.VFS
	alone  atomic.Bool     // this is the group's only member
	intact context.Context // ends with the first failure
	fail   context.CancelCauseFunc
	watch  diskWatch
	spares *spares
	grown  atomic.Bool // a segment has been added since the log was last measured

	syncing  sync.Mutex // held for a whole sync; taken before mu
	mu       sync.Mutex
	unsynced map[*segmentFile]struct{}
}

func newFiles(spares *spares) *files {
	f := &files{VFS: walfs.New(), spares: spares, unsynced: map[*segmentFile]struct{}{}}
	f.intact, f.fail = context.WithCancelCause(context.Background())
	f.grown.Store(true)
	return f
}

// attempt makes a change on disk, unless an earlier one has failed. The kernel
// reports a lost write only once, so a later success would prove nothing.
func (f *files) attempt(change func() error) error {
	if f.intact.Err() == nil {
		if err := f.watch.during(change); err != nil {
			f.fail(err)
			f.spares.releaseFor(err) // so that the journal can open again
		}
	}
	return context.Cause(f.intact)
}

// Create makes a segment, from a spare if the filesystem is full.
func (f *files) Create(dir, name string, _ uint64) (types.WritableFile, error) {
	defer f.spares.refill()
	f.grown.Store(true)
	file, err := f.create(dir, name)
	if f.spares.releaseFor(err) { // XFS needs room even to rename
		file, err = f.create(dir, name)
	}
	if err != nil {
		f.fail(err)
		return nil, err
	}
	return &segmentFile{file, f}, nil
}

func (f *files) create(dir, name string) (types.WritableFile, error) {
	file, err := f.VFS.Create(dir, name, segmentFileSize)
	if err == nil || block.KindOf(err) != block.ErrNoSpace {
		return file, err
	}
	path := filepath.Join(dir, name)
	found, renaming := f.spares.useAs(path)
	if found && renaming == nil {
		return f.VFS.OpenWriter(dir, name)
	}
	_ = os.Remove(path) // it is empty, and the next open would take it for a segment with room
	return nil, cmp.Or(renaming, err)
}

// OpenWriter opens the segment that the last run was appending to.
func (f *files) OpenWriter(dir, name string) (types.WritableFile, error) {
	preallocate(filepath.Join(dir, name), segmentFileSize)
	if err := mendTail(filepath.Join(dir, name)); err != nil {
		return nil, err
	}
	file, err := f.VFS.OpenWriter(dir, name)
	if err != nil {
		return nil, err
	}
	return &segmentFile{file, f}, nil
}

func (f *files) sync() error {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	f.mu.Lock()
	owed := slices.Collect(maps.Keys(f.unsynced))
	clear(f.unsynced)
	f.mu.Unlock()
	return f.attempt(func() (err error) {
		for _, file := range owed {
			err = errors.Join(err, file.WritableFile.Sync())
		}
		return err
	})
}

type segmentFile struct {
	types.WritableFile
	files *files
}

// WriteAt needs free space only for a large batch that runs past the segment's end.
func (s *segmentFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := s.WritableFile.WriteAt(p, offset)
	for s.files.spares.releaseFor(err) {
		n, err = s.WritableFile.WriteAt(p, offset)
	}
	return n, err
}

func (s *segmentFile) Sync() error {
	f := s.files
	f.mu.Lock()
	f.unsynced[s] = struct{}{}
	f.mu.Unlock()
	if f.alone.Load() {
		return nil
	}
	return f.sync()
}

func (s *segmentFile) Close() error {
	_ = s.files.sync() // a failure is remembered for the next caller
	return s.WritableFile.Close()
}
