package block

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGroupsHaveOnlyTheirOwnBlocks(t *testing.T) {
	members := map[Group][]string{
		{RDDs, 3}:       {"rdd_3_0", "rdd_003_7"},
		{RDDs, 30}:      {"rdd_30_3"},
		{Shuffles, 3}:   {"shuffle_3_1_2", "shuffle_3_1_2_4", "shuffle_3_1_0.data", "shuffle_3_1_0.index", "shufflePush_3_0_1_2", "shuffleMerged_3_0_1"},
		{Broadcasts, 3}: {"broadcast_3", "broadcast_3_piece0"},
		{"none", 3}:     {"rdd", "rdd_3", "rdd_3_0.tmp", "taskresult_3", "temp_shuffle_3-0-0-0-0", ""},
	}
	for group := range members {
		for owner, names := range members {
			for _, name := range names {
				require.Equal(t, group == owner && owner.Family != "none", group.Has(name), "%v and %q", group, name)
			}
		}
	}
}
