package catalog

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestFilesOnlyInLeavesOutDirectoriesThatChangeInOtherWays(t *testing.T) {
	in := func(dir block.Ino) Key { return Key{dir, "x"} }
	txn := NewTxn(0,
		Op{Create: &Create{At: in(1), Mode: syscall.S_IFREG}}, Op{Remove: &Remove{At: in(1)}},
		Op{Rename: &Rename{From: in(2), To: in(3), NotDir: true}},
		Op{Remove: &Remove{At: in(4)}}, Op{SetAttr: &SetAttr{Ino: 4}},
		Op{Create: &Create{At: in(5), Mode: syscall.S_IFDIR}}, Op{Remove: &Remove{At: in(6), Dir: true}},
		Op{Rename: &Rename{From: in(7), To: in(8)}},
	)
	require.ElementsMatch(t, []block.Ino{1, 2, 3}, txn.FilesOnlyIn())
}

func TestARenameThatExpectsNoDirectoryMovesNone(t *testing.T) {
	c, from, to := New(), Key{block.Root, "from"}, Key{block.Root, "to"}
	c.Apply(NewTxn(0, Op{Start: &Start{Node: "a", Name: "a"}}))
	require.NoError(t, c.Apply(NewTxn(0, Op{Create: &Create{At: from, Ino: 1 << RunShift, Mode: syscall.S_IFDIR}})).Err)
	require.ErrorIs(t, c.Apply(NewTxn(0, Op{Rename: &Rename{From: from, To: to, NotDir: true}})).Err, block.ErrBusy)
	require.Nil(t, c.Get(to))
}
