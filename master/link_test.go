package master

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

func TestAChangeUnderOneNameShowsUnderAllOnEveryNode(t *testing.T) {
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	file := a.put("first", "DISK_ONLY").File
	a.put("other", "DISK_ONLY")
	link := func(name string) catalog.Op { return catalog.Op{Link: &catalog.Link{Ino: file, At: inRoot(name)}} }
	a.change(link("watched"))
	for _, op := range []catalog.Op{
		link("rdd_1_1"), link("second"),
		{SetAttr: &catalog.SetAttr{Ino: file, Permissions: new(uint32(0o600))}},
		{Rename: &catalog.Rename{From: inRoot("second"), To: inRoot("third")}},
		{Rename: &catalog.Rename{From: inRoot("other"), To: inRoot("third")}},
		{Remove: &catalog.Remove{At: inRoot("first")}},
		{RemoveGroup: &catalog.RemoveGroup{Dir: block.Root, Group: block.Group{Family: block.RDDs, Number: 1}}},
	} {
		before := a.find("watched")
		require.Equal(t, before, b.find("watched"))
		a.change(op)
		after := a.find("watched")
		require.NotEqual(t, before, after)
		require.Equal(t, after, b.find("watched"))
	}
	require.False(t, b.find("watched").IsLinked())
}

func TestNoNameOfALinkedFileIsLeasedWhileAnotherIsRemoved(t *testing.T) {
	l := newBareLeader(t, "a", "b")
	a, b := l.join("a"), l.join("b")
	l.put(a, "x")
	link := catalog.Op{Link: &catalog.Link{Ino: l.term.catalog.Get(inRoot("x")).Ino, At: inRoot("y")}}
	require.NoError(t, l.term.catalog.Apply(catalog.NewTxn(0, link)).Err)
	l.fake.during = func() { require.False(t, l.lookup(b, "y").Leased) }
	require.NoError(t, l.remove(a, "x"))
	require.True(t, l.lookup(b, "y").Leased)
}

// Other nodes can see the removal as soon as it is committed, which is before its reply arrives.
func TestARemovalsNodeForgetsTheOtherNamesBeforeTheCommit(t *testing.T) {
	for _, knowsRemoved := range []bool{true, false} {
		c := newCluster(t)
		a, b := c.join("a"), c.join("b")
		file := b.put("other", "DISK_ONLY").File
		removed := catalog.Key{Dir: b.make(block.Root, "dir", syscall.S_IFDIR), Name: "removed"}
		b.change(catalog.Op{Link: &catalog.Link{Ino: file, At: removed}})
		a.put("unrelated", "DISK_ONLY") // so that nothing is left to tell the kernel
		if a.lease("other"); knowsRemoved {
			_, err := a.Names.Lookup(t.Context(), removed)
			require.NoError(t, err)
		}
		kernel := &watchingKernel{forget: func() {
			assert.NotNil(t, c.catalog().Get(removed), "the kernel is told after the commit")
		}, file: file}
		a.SetKernelCache(kernel)
		a.change(catalog.Op{Remove: &catalog.Remove{At: removed}})
		a.SetKernelCache(new(countingKernel))
		require.False(t, a.find("other").IsLinked())
		require.Equal(t, !knowsRemoved, kernel.revocations.Load() > 0, "a node that knows of the link needs no revocation")
	}
}

// watchingKernel calls forget when it is told to forget a file's attributes.
type watchingKernel struct {
	countingKernel
	file   block.Ino
	forget func()
}

func (k *watchingKernel) ForgetAttributes(file block.Ino) {
	if file == k.file {
		k.forget()
	}
}

func TestAFailedFirstPutLosesAllItsNames(t *testing.T) {
	c := newCluster(t)
	a := c.join("a")
	claim := a.beginPut("rdd_1_1")
	a.change(catalog.Op{Link: &catalog.Link{Ino: claim.File, At: inRoot("link")}})
	require.NoError(t, a.Claims.Release(t.Context(), claim, false))
	eventually(t, "both names are removed", func() bool { return a.find("rdd_1_1") == nil && a.find("link") == nil })
}
