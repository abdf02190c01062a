package write

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

func inRoot(name string) catalog.Key { return catalog.Key{Dir: block.Root, Name: name} }

func (f fixture) creation(name string) *catalog.Create {
	return vfs.Creation(inRoot(name), block.Ino(f.master.NewID()), syscall.S_IFREG|0o644, vfs.Owner{})
}

func (f fixture) entry(at catalog.Key) *catalog.Entry {
	view, err := f.master.Lookup(f.t.Context(), at)
	require.NoError(f.t, err)
	return view.Entry
}

func (f fixture) change(op catalog.Op) {
	_, err := f.master.Change(f.t.Context(), op)
	require.NoError(f.t, err)
}

func TestWhatALinkHasPublishedIsNoNews(t *testing.T) {
	f := newFixture(t)
	e := f.creation("").Entry(0)
	w, err := f.OpenUnnamed(t.Context(), e, toRewrite)
	require.NoError(t, err)
	f.append(w, "a")
	require.NoError(t, f.Name(t.Context(), e.WithName(inRoot("file"))))
	linked := f.entry(inRoot("file"))
	require.NoError(t, meet(w, routine))
	require.Equal(t, linked, f.entry(inRoot("file")))

	f.append(w, "b")
	require.NoError(t, meet(w, routine))
	f.require(w, changed, "ab")
	w.Close()
}

func TestALinkedFirstPutIsNotMadeAgainWithOneName(t *testing.T) {
	f := newFixture(t)
	create := f.creation("rdd_1_1")
	create.FirstPut = true
	_, w, err := f.Create(t.Context(), create, toRewrite)
	require.NoError(t, err)
	defer w.Close()
	f.append(w, "a")
	f.change(catalog.Op{Link: &catalog.Link{Ino: create.Ino, At: inRoot("link")}})
	view, err := f.master.Lookup(t.Context(), inRoot("link"))
	require.NoError(t, err)
	f.NoteChange(view)

	for _, name := range []string{"rdd_1_1", "link"} { // as the master does while the node counts as dead
		f.change(catalog.Op{Remove: &catalog.Remove{At: inRoot(name), Linked: catalog.LinkedFiles{create.Ino}}})
	}
	f.master.FailNext("Prepare", block.ErrClaimLost)
	require.ErrorIs(t, w.Flush(), block.ErrClaimLost)
}
