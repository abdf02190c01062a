package master

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

func TestMasterThatCannotReplayItsJournalStopsAndSaysWhy(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.stopMaster()
	// The first operation that a later program applied ahead of its log.
	record, stamp := append([]byte{catalog.Format}, "\x81\xa8Teleport\x80"...), []byte{0, 0}
	sum := binary.LittleEndian.AppendUint64(nil, xxh3.HashSeed(record, xxh3.Hash(stamp)))
	header := binary.LittleEndian.AppendUint32([]byte{byte(len(sum) + len(stamp))}, uint32(len(record)))
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, "ahead"), slices.Concat(header, sum, stamp, record), 0o600))
	c.startMaster()

	_, err := c.connect(block.Node{ID: "a", Name: "a"}, 0)
	require.ErrorContains(t, err, "unknown to this blockfs")
	require.ErrorContains(t, err, "blockfs recover")
}
