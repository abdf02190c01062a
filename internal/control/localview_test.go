package control

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

func TestALargeViewKeepsItsFirstNodesAndLatestFailures(t *testing.T) {
	view := LocalView{LiveNodes: 5000}
	for n := range view.LiveNodes {
		view.Nodes = append(view.Nodes, block.Node{Name: fmt.Sprint(n)})
	}
	for n := range 200 {
		view.Failures = append(view.Failures, Failure{Count: n, Cause: strings.Repeat("x", 512)})
	}
	encoded, err := view.Encode()
	require.NoError(t, err)
	require.LessOrEqual(t, len(encoded), maxAttributeSize)
	got, err := codec.Unmarshal[LocalView](encoded)
	require.NoError(t, err)
	require.Equal(t, 5000, got.LiveNodes)
	require.Equal(t, view.Nodes[:10], got.Nodes[:10])
	require.Equal(t, 199, got.Failures[len(got.Failures)-1].Count)
}
