package recovery_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/internal/writetest"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/recovery"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/node/write"
)

// leftOpen publishes "old", and then leaves an append of " new" to recovery.
func leftOpen(t *testing.T) (*publish.Publisher, *writetest.Master, *write.Drafts, block.Ino) {
	p, master, tasks := writetest.New(t)
	drafts := write.NewDrafts(p, tasks, time.Minute)
	create := vfs.Creation(catalog.Key{Dir: block.Root, Name: "log"}, block.Ino(master.NewID()), syscall.S_IFREG|0o644, vfs.Owner{})
	_, w, err := drafts.Create(t.Context(), create, vfs.Access{Write: true, Truncate: true})
	require.NoError(t, err)
	require.NoError(t, w.Append(t.Context(), []byte("old")))
	w.Close()

	w, err = drafts.Open(t.Context(), create.Ino, vfs.Access{Write: true})
	require.NoError(t, err)
	require.NoError(t, w.Append(t.Context(), []byte(" new")))
	master.FailNext("Prepare", block.ErrNoSpace)
	require.Error(t, w.Flush())
	w.Close()
	require.Len(t, p.Store.KeptDrafts(), 1)
	return p, master, drafts, create.Ino
}

func TestKeptDraftIsPublished(t *testing.T) {
	p, _, drafts, file := leftOpen(t)
	recovery.New(p, drafts).Run(t.Context())
	require.Equal(t, "old new", writetest.Published(t, p, file))
	require.Empty(t, p.Store.KeptDrafts())
}

func TestKeptDraftStaysWhileItCannotBePublished(t *testing.T) {
	for method, err := range map[string]error{"Test": block.ErrLocked, "Lookup": block.ErrUnreachable, "Prepare": block.ErrNoSpace} {
		p, master, drafts, file := leftOpen(t)
		master.FailNext(method, err)
		recovery.New(p, drafts).Run(t.Context())
		require.Equal(t, "old", writetest.Published(t, p, file))
		recovery.New(p, drafts).Run(t.Context())
		require.Equal(t, "old new", writetest.Published(t, p, file))
	}
}

func TestKeptDraftOfARewrittenFileIsSetAside(t *testing.T) {
	p, _, drafts, file := leftOpen(t)
	w, err := drafts.Open(t.Context(), file, vfs.Access{Write: true, Truncate: true})
	require.NoError(t, err)
	require.NoError(t, w.Append(t.Context(), []byte("later")))
	w.Close()

	recovery.New(p, drafts).Run(t.Context())
	require.Equal(t, "later", writetest.Published(t, p, file))
	require.Empty(t, p.Store.KeptDrafts())
	p.Store.Measure()
	require.Contains(t, strings.Join(p.Store.Problems(), "\n"), "conflicts")
}
