package upkeep

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/internal/storetest"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/store"
)

// fakePeers has one version's bytes.
type fakePeers struct {
	data      []byte
	downloads int
}

func (p *fakePeers) Download(_ context.Context, to *store.Writer, _ block.Version, _ []block.NodeID, _ func(int) error) error {
	p.downloads++
	return to.WriteAt(p.data, 0)
}

func TestAReplicaIsDownloadedOnlyIfThereIsNoGoodCopyHere(t *testing.T) {
	good, bad := storetest.Random(5000), storetest.Random(5000)
	for name, test := range map[string]struct {
		role      block.Role
		here      []byte
		downloads int
	}{
		"no copy":          {downloads: 1},
		"good replica":     {block.Replica, good, 0},
		"bad replica":      {block.Replica, bad, 1},
		"good cached copy": {block.Cached, good, 0},
		"bad cached copy":  {block.Cached, bad, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, v, peers := storetest.Open(t, 8<<20), storetest.Version(1, good), &fakePeers{data: good}
			if test.here != nil {
				storetest.Put(t, s, v, test.role, test.here)
			}
			r := NewRepairer(t.Context(), s, local.New(t.Context(), s, nil), peers, 0)
			require.NoError(t, r.AddReplica(proto.ReplicaRequest{Version: v}))
			storetest.RequireCopy(t, s, v, block.Replica)
			require.Equal(t, test.downloads, peers.downloads)
		})
	}
}
