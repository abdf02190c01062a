package reports

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func TestABlockIsShortOnlyIfSomeNodeCouldTakeAReplica(t *testing.T) {
	s := newFixture(t)
	s.put(block.Root, "whole", 1, block.DefaultLevel, block.Disk)
	s.put(block.Root, "gone", 2, block.DefaultLevel, 0)
	s.put(block.Root, "pair", 4, block.DefaultLevel+1, block.Disk)
	want := proto.Audit{
		Census:    proto.Census{Blocks: 3, Bytes: 7, Replicated: 1, UnderReplicated: 1, Lost: 1},
		LostPaths: []string{"gone"}, ShortPaths: []string{},
	}
	require.Equal(t, want, s.Audit())
	require.Equal(t, want.Census, s.Census())

	s.nodes = 2
	want.Short, want.ShortPaths = 1, []string{"pair"}
	require.Equal(t, want, s.Audit())
}

func TestWarningsSayWhenOneMoreFailureWouldStopTheCluster(t *testing.T) {
	live, dead := proto.MasterStatus{Voter: true, Live: true}, proto.MasterStatus{Voter: true}
	warnings := func(replicated int, masters ...proto.MasterStatus) []string {
		return Warnings(proto.Status{Masters: masters}, proto.Census{Replicated: replicated})
	}
	require.Empty(t, warnings(0, live))
	require.Contains(t, warnings(1, live)[0], "depend on one master")
	require.Contains(t, warnings(0, live, live)[0], "with two masters")
	require.Empty(t, warnings(1, live, live, live))
	require.Contains(t, warnings(0, live, live, dead)[0], "2 of 3 masters are live")
}
