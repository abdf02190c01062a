package spark

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/internal/storetest"
	"github.com/blockfs/blockfs/node/read"
)

// fakeCatalog has files by name.
type fakeCatalog map[string]*catalog.Entry

func (c fakeCatalog) Lookup(_ context.Context, key catalog.Key) (proto.View, error) {
	if e, ok := c[key.Name]; ok {
		return proto.View{Entry: e}, nil
	}
	return proto.View{}, block.ErrNotFound
}

func TestASliceIsReadOnlyThroughTheIndexOfItsOwnAttempt(t *testing.T) {
	s, names := storetest.Open(t, 1<<20), fakeCatalog{}
	outputs := NewMapOutputs(names, read.NewReader(read.Config{Store: s, Log: storetest.Log}))
	publish := func(name string, id, pairedWith block.VersionID, data []byte) {
		v := storetest.Version(id, data)
		storetest.Put(t, s, v, block.Replica, data)
		names[name] = &catalog.Entry{Dirent: catalog.Dirent{Name: name}, Inode: catalog.Inode{Mode: 0o664, Version: v, BytesID: id, PairedWith: pairedWith}}
	}
	at := catalog.Key{Dir: block.Root, Name: "shuffle_1_2_1"}
	publish("shuffle_1_2_0.data", 1, 0, []byte("0123456789"))
	_, err := outputs.OpenSlice(t.Context(), at)
	require.ErrorIs(t, err, block.ErrNotFound)

	publish("shuffle_1_2_0.index", 2, 1, encodeIndex(t, 0, 4, 7, 10))
	v, err := outputs.OpenSlice(t.Context(), at)
	require.NoError(t, err)
	defer v.Close()
	got := make([]byte, 10)
	n, err := v.ReadAt(t.Context(), got, 0)
	require.NoError(t, err)
	require.Equal(t, "456", string(got[:n]))
	require.True(t, IsSlice(v.Entry().Ino))
	require.EqualValues(t, 0o444, v.Entry().Mode)
	partitions, err := outputs.Check(t.Context(), block.Root, block.MapOutput{Shuffle: 1, Map: 2}, true)
	require.NoError(t, err)
	require.EqualValues(t, 3, partitions)

	publish("shuffle_1_2_0.data", 3, 0, []byte("abcdefghij"))
	_, err = outputs.OpenSlice(t.Context(), at)
	require.ErrorIs(t, err, block.ErrCorrupt)
}
