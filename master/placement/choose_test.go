package placement

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

// nodeAt makes a node from a name such as "x2b": rack x, its host 2, node b there.
func nodeAt(name string) block.Node { return block.Node{Name: name, Rack: name[:1], Host: name[:2]} }

func TestReplicasGoAsFarApartAsTheyCan(t *testing.T) {
	at := func(name string) Candidate { return Candidate{Node: nodeAt(name)} }
	for name, best := range map[string][]Candidate{
		"rack, then host":                  {at("y1a"), at("x2a"), at("x1b")},
		"apart from each other too":        {{Node: nodeAt("y1a"), HasBytes: true}, at("x2a"), at("y1b")},
		"an unreliable node is the last":   {at("x1b"), {Node: nodeAt("y1a"), Unreliable: true}},
		"distance before room":             {{Node: nodeAt("y1a"), Full: true}, at("x2a")},
		"room before having the last copy": {at("y1a"), {Node: nodeAt("z1a"), Full: true, HasBytes: true}},
	} {
		t.Run(name, func(t *testing.T) {
			var want []block.Node
			for _, c := range best {
				want = append(want, c.Node)
			}
			have := []block.Node{nodeAt("x1a")}
			candidates := slices.Clone(best)
			slices.Reverse(candidates)
			require.Equal(t, want[:1], Choose(slices.Clone(candidates), have, 1))
			require.Equal(t, want, Choose(candidates, have, block.MaxCopies))
		})
	}
}
