package publish_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/internal/writetest"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/store"
)

// begun is content for a new file, with its claim.
type begun struct {
	*publish.Publisher
	master  *writetest.Master
	claim   *publish.Claim
	content *publish.Content
	target  publish.Target
}

func begin(t *testing.T, text string) begun {
	p, master, _ := writetest.New(t)
	create := vfs.Creation(catalog.Key{Dir: block.Root, Name: "file"}, block.Ino(master.NewID()), syscall.S_IFREG|0o644, vfs.Owner{})
	claim := p.NewClaim(create.Ino)
	view, err := claim.Create(t.Context(), create)
	require.NoError(t, err)
	b := begun{Publisher: p, master: master, claim: &claim, target: publish.Target{File: view.Entry, Level: block.DefaultLevel}}
	b.content, err = p.NewContent(&claim, b.target)
	require.NoError(t, err)
	t.Cleanup(b.content.Close)
	b.write(t, text)
	return b
}

func (b begun) write(t *testing.T, text string) {
	edit := publish.Edit{Apply: func(copied *store.Writer) error { return copied.WriteAt([]byte(text), 0) }}
	require.NoError(t, b.content.Edit(t.Context(), edit))
}

func (b begun) prepare(t *testing.T, opts publish.Options) *publish.Pending {
	opts.Target = b.target
	pending, err := b.Prepare(b.claim, b.content, opts)
	require.NoError(t, err)
	return pending
}

func (b begun) published(t *testing.T) string {
	return writetest.Published(t, b.Publisher, b.target.File.Ino)
}

func TestVersionIsVisibleOnlyOncePublished(t *testing.T) {
	b := begin(t, "bytes")
	pending := b.prepare(t, publish.Options{})
	require.NoError(t, pending.Err)
	require.Empty(t, b.published(t))
	b.Publish(b.claim, pending)
	require.Equal(t, "bytes", b.published(t))
	require.Zero(t, b.master.Claims())
}

func TestVersionIDIsNeverUsedTwice(t *testing.T) {
	b := begin(t, "first")
	used := []block.VersionID{b.claim.Version()}
	b.master.FailNext("Prepare", block.ErrClaimLost)
	for range 2 {
		pending := b.prepare(t, publish.Options{})
		require.NotContains(t, used, pending.Version.ID)
		used = append(used, pending.Version.ID)
		require.NoError(t, b.Withdraw(b.claim, b.content, pending, b.target, 0))
		require.Empty(t, b.Store.Versions())
	}
}

func TestVersionThatTheCatalogMayHaveKeepsItsCopy(t *testing.T) {
	for method, want := range map[string]publish.Status{"Prepare": publish.Unconfirmed, "Sync": publish.Unsynced} {
		b := begin(t, "bytes")
		b.master.FailNext(method, block.ErrUnreachable)
		pending := b.prepare(t, publish.Options{Durable: true})
		require.Equal(t, want, pending.Status)
		require.ErrorIs(t, pending.Err, block.ErrUnreachable)
		require.Equal(t, []block.VersionID{pending.Version.ID}, b.Store.Versions())
	}
}

func TestVersionThatTheMasterPublishedOutlastsFurtherWrites(t *testing.T) {
	b := begin(t, "first")
	pending := b.prepare(t, publish.Options{})
	b.master.PublishPending()
	require.NoError(t, b.Withdraw(b.claim, b.content, pending, b.target, 0))
	b.write(t, "later")
	require.Equal(t, "first", b.published(t))
}

func TestLevelChangeKeepsTheBytesAndTheirTime(t *testing.T) {
	text := strings.Repeat("this shrinks well ", 10_000)
	b := begin(t, text)
	b.Publish(b.claim, b.prepare(t, publish.Options{}))
	file := catalog.Self(b.target.File.Ino)
	before, err := b.master.Lookup(t.Context(), file)
	require.NoError(t, err)

	level, err := block.ParseLevel("MEMORY_ONLY_SER")
	require.NoError(t, err)
	require.NoError(t, b.ChangeLevel(t.Context(), catalog.SetLevel{Ino: before.Ino, Level: level}))
	after, err := b.master.Lookup(t.Context(), file)
	require.NoError(t, err)
	require.Less(t, after.Version.Size, before.Version.Size)
	require.Equal(t, []any{level, before.BytesID, before.Mtime}, []any{after.Version.Level, after.BytesID, after.Mtime})
	require.Equal(t, text, b.published(t))
	require.Zero(t, b.master.Claims())
}
