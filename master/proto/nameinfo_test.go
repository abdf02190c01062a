package proto

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
	"github.com/blockfs/blockfs/master/catalog"
)

func TestNamesCrossTheWireWholeOrNotAtAll(t *testing.T) {
	inRoot := func(name string) catalog.Key { return catalog.Key{Dir: block.Root, Name: name} }
	held := NameInfo{Key: inRoot("a"), Entry: &catalog.Entry{Dirent: catalog.Dirent{Ino: 2, Parent: block.Root, Name: "a"}}, Holders: []block.NodeID{"one", "two"}, Leased: true}
	sent := NamesReply{Names: []NameInfo{held, {Key: inRoot("absent"), Leased: true}, {Key: inRoot("changing")}, {Key: inRoot("d"), Busy: true, Order: 1 << 40}, {Key: inRoot("e"), NewDir: true}}}
	data, err := codec.Marshal(sent)
	require.NoError(t, err)
	received, err := codec.Unmarshal[NamesReply](data)
	require.NoError(t, err)
	require.Equal(t, sent, received)

	packed, err := held.MarshalBinary()
	require.NoError(t, err)
	for length := range packed {
		require.Error(t, new(NameInfo).UnmarshalBinary(packed[:length]), "cut to %d bytes", length)
	}
}
