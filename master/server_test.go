package master

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal/wal"
)

func TestMasterThatCannotReplayItsJournalStopsAndSaysWhy(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.stopMaster()
	// A later program has logged an operation that this one does not know.
	log, contents, err := wal.Open(wal.Path(c.dir))
	require.NoError(t, err)
	const plainRecord, changes = 1, 0
	unknown := raftpb.Entry{
		Index: contents.Snapshot.Index + uint64(len(contents.Entries)) + 1, Term: contents.State.Term,
		Data: append([]byte{plainRecord, changes, catalog.Format}, "\x81\xa8Teleport\x80"...),
	}
	require.NoError(t, errors.Join(log.Append(contents.State, []raftpb.Entry{unknown}), log.Close()))
	c.startMaster()

	_, err = c.connect(block.Node{ID: "a", Name: "a"}, 0)
	require.ErrorContains(t, err, "unknown to this blockfs")
	require.ErrorContains(t, err, "blockfs recover")
}
