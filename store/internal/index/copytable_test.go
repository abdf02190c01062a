package index

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestCopyTableReportsEachChangedCopyOnce(t *testing.T) {
	table, f := newCopyTable(), &File{volume: &Volume{account: &account{tier: block.Disk}}}
	table.add(1, entry{file: f})
	table.add(2, entry{file: f})
	require.Len(t, table.changed, 1)
	changes, _ := table.reportChanges()
	require.ElementsMatch(t, []block.Copy{{Version: 1, Tiers: block.Disk}, {Version: 2, Tiers: block.Disk}}, changes)

	table.willChange(f.versions.all()...)
	f.resident = true
	table.untrimmed[1] = page
	require.Same(t, f, table.remove(1))
	require.Empty(t, table.untrimmed)
	require.Equal(t, []block.VersionID{2}, f.versions.all())

	left := block.Copy{Version: 2, Tiers: block.Disk | block.Memory}
	changes, digest := table.reportChanges()
	require.ElementsMatch(t, []block.Copy{{Version: 1}, left}, changes)
	changes, _ = table.reportChanges()
	require.Empty(t, changes)

	all, digestOfAll := table.reportAll()
	require.Equal(t, []block.Copy{left}, all)
	require.Equal(t, digest, digestOfAll)
}
