package journal

import (
	"sync"

	"github.com/hashicorp/go-hclog"
	wal "github.com/hashicorp/raft-wal"
	walfs "github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"
)

const segmentSize = 8 << 20

// logStore is a write-ahead log that syncs in groups, not at each append. That
// is safe for a lone voter only, who promises nothing to other voters.
type logStore struct {
	*wal.WAL
	files *lazyFiles
}

func openLog(dir string, logger hclog.Logger) (*logStore, error) {
	files := &lazyFiles{VFS: walfs.New(), unsynced: map[*lazyFile]struct{}{}}
	log, err := wal.Open(dir,
		wal.WithLogger(logger),
		wal.WithSegmentSize(segmentSize),
		wal.WithSegmentFiler(segment.NewFiler(dir, files)),
		wal.WithMetaStore(syncedMeta{&metadb.BoltMetaDB{}, files}),
	)
	return &logStore{log, files}, err
}

// syncedMeta never records a segment as sealed before its bytes are on disk.
type syncedMeta struct {
	types.MetaStore
	files *lazyFiles
}

func (m syncedMeta) CommitState(state types.PersistentState) error {
	if err := m.files.sync(); err != nil {
		return err
	}
	return m.MetaStore.CommitState(state)
}

// lazyFiles opens files whose Sync only notes that one is owed.
type lazyFiles struct {
	types.VFS
	syncing sync.Mutex // held for a whole sync; taken before mu
	failed  error      // the kernel reports a lost write once, so remember it

	mu       sync.Mutex
	unsynced map[*lazyFile]struct{}
}

func (f *lazyFiles) Create(dir, name string, size uint64) (types.WritableFile, error) {
	return f.wrap(f.VFS.Create(dir, name, size))
}

func (f *lazyFiles) OpenWriter(dir, name string) (types.WritableFile, error) {
	return f.wrap(f.VFS.OpenWriter(dir, name))
}

func (f *lazyFiles) wrap(file types.WritableFile, err error) (types.WritableFile, error) {
	if err != nil {
		return nil, err
	}
	lazy := &lazyFile{file, f}
	return lazy, lazy.Sync() // an earlier run may have left it unsynced
}

func (f *lazyFiles) sync() error {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	f.mu.Lock()
	owed := f.unsynced
	f.unsynced = map[*lazyFile]struct{}{}
	f.mu.Unlock()
	for file := range owed {
		if err := file.WritableFile.Sync(); err != nil {
			f.failed = err
		}
	}
	return f.failed
}

type lazyFile struct {
	types.WritableFile
	files *lazyFiles
}

func (f *lazyFile) Sync() error {
	f.files.mu.Lock()
	defer f.files.mu.Unlock()
	f.files.unsynced[f] = struct{}{}
	return nil
}

func (f *lazyFile) Close() error {
	_ = f.files.sync() // a failure is remembered for the next caller
	return f.WritableFile.Close()
}
