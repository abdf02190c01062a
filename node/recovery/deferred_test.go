package recovery_test

import (
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/internal/writetest"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/recovery"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/node/write"
)

var newName = catalog.Key{Dir: block.Root, Name: "a new\nfile"}

// neverSent leaves to recovery a new file whose create has not reached the master.
func neverSent(t *testing.T) (*publish.Publisher, *writetest.Master, *write.Drafts, block.Ino) {
	p, master, tasks := writetest.New(t)
	master.DeferCreates()
	drafts := write.NewDrafts(p, tasks, time.Minute)
	create := vfs.Creation(newName, block.Ino(master.NewID()), syscall.S_IFREG|0o600, vfs.Owner{})
	file, w, err := drafts.Create(t.Context(), create, vfs.Access{Write: true, Truncate: true})
	require.NoError(t, err)
	require.NoError(t, w.Append(t.Context(), []byte("written")))
	changed := new(*file.Entry)
	changed.Mode, changed.UID, changed.GID = syscall.S_IFREG|0o640, 7, 8
	drafts.NoteChange(proto.View{Entry: changed})

	master.FailNext("Prepare", block.ErrNoSpace)
	require.Error(t, w.Flush())
	w.Close()
	require.Len(t, p.Store.KeptDrafts(), 1)
	return p, master, drafts, create.Ino
}

func TestAFileThatTheMasterNeverHadIsMadeWithItsAttributes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, master, drafts, file := neverSent(t)
		recovery.New(p, drafts).Run(t.Context())
		require.Equal(t, "written", writetest.Published(t, p, file))
		view, err := master.Lookup(t.Context(), newName)
		require.NoError(t, err)
		require.Equal(t, []uint32{syscall.S_IFREG | 0o640, 7, 8}, []uint32{view.Mode, view.UID, view.GID})
	})
}

func TestANewFileWhoseNameIsTakenIsSetAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, master, drafts, _ := neverSent(t)
		other := vfs.Creation(newName, block.Ino(master.NewID()), syscall.S_IFREG, vfs.Owner{})
		_, err := master.Change(t.Context(), catalog.Op{Create: other})
		require.NoError(t, err)

		recovery.New(p, drafts).Run(t.Context())
		view, err := master.Lookup(t.Context(), newName)
		require.NoError(t, err)
		require.Equal(t, other.Ino, view.Ino)
		p.Store.Measure()
		require.Contains(t, strings.Join(p.Store.Problems(), "\n"), "conflicts")
	})
}
