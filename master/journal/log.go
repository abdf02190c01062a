package journal

import (
	"errors"
	"fmt"
	"iter"
	"path/filepath"

	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"
)

const (
	segmentSize = 4 << 20
	// segmentFileSize leaves room for the batch that fills a segment, and its index.
	segmentFileSize = segmentSize + 512<<10
	// metaFileSize is set aside for the list of segments and the votes, so that an
	// election needs no free space.
	metaFileSize = 256 << 10
)

// logStore is the write-ahead log. Its first failure breaks it.
type logStore struct {
	*wal.WAL
	*files
	dir string
}

func openLog(dir string, spares *spares) (*logStore, error) {
	segments, meta := newFiles(spares), &metadb.BoltMetaDB{}
	log, err := wal.Open(dir,
		wal.WithLogger(unheard),
		wal.WithSegmentSize(segmentSize),
		wal.WithSegmentFiler(segment.NewFiler(dir, segments)),
		wal.WithMetaStore(syncedMeta{meta, segments}),
	)
	if err != nil {
		return nil, errors.Join(err, meta.Close())
	}
	preallocate(filepath.Join(dir, metadb.FileName), metaFileSize)
	return &logStore{log, segments, dir}, nil
}

func (l *logStore) StoreLog(record *raft.Log) error { return l.StoreLogs([]*raft.Log{record}) }

func (l *logStore) StoreLogs(records []*raft.Log) error {
	return l.attempt(func() error { return l.WAL.StoreLogs(records) })
}

func (l *logStore) DeleteRange(first, last uint64) error {
	return l.attempt(func() error { return l.WAL.DeleteRange(first, last) })
}

func (l *logStore) Set(key, value []byte) error {
	return l.attempt(func() error { return l.WAL.Set(key, value) })
}

// SetUint64 and GetLog hide their failures from Raft, which would panic. That is
// safe, since the failure breaks the journal, which then stores and sends nothing.
func (l *logStore) SetUint64(key []byte, value uint64) error {
	_ = l.attempt(func() error { return l.WAL.SetUint64(key, value) })
	return nil
}

func (l *logStore) GetLog(index uint64, record *raft.Log) error {
	err := l.watch.during(func() error { return l.WAL.GetLog(index, record) })
	if err == nil || errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	l.fail(err)
	*record = raft.Log{Index: index, Type: raft.LogNoop}
	return nil
}

// after yields the records that follow an index.
func (l *logStore) after(index uint64) iter.Seq2[*raft.Log, error] {
	return func(yield func(*raft.Log, error) bool) {
		last, _ := l.LastIndex() // it fails only once closed
		for index++; index <= last; index++ {
			record := new(raft.Log)
			err := l.WAL.GetLog(index, record)
			if err != nil {
				err = fmt.Errorf("record %d: %w", index, err)
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

// Close syncs the log, unless it is broken.
func (l *logStore) Close() error {
	if l.intact.Err() != nil {
		return l.WAL.Close() // its failure is known
	}
	return errors.Join(l.sync(), l.WAL.Close())
}

// syncedMeta never records a segment as sealed before its bytes are on disk.
type syncedMeta struct {
	types.MetaStore
	files *files
}

func (m syncedMeta) CommitState(state types.PersistentState) error {
	if err := m.files.sync(); err != nil {
		return err
	}
	return m.files.attempt(func() error { return m.MetaStore.CommitState(state) })
}
