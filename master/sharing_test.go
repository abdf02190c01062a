package master

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/test/harness"
)

// countingKernel caches nothing, and counts revocations.
type countingKernel struct{ revocations atomic.Int32 }

func (k *countingKernel) Revoked()                         { k.revocations.Add(1) }
func (*countingKernel) ForgetAttributes(block.Ino)         {}
func (*countingKernel) ForgetName(catalog.Key)             {}
func (*countingKernel) ReleaseDir(block.Ino)               {}
func (*countingKernel) NamesIn(block.Ino) ([]string, bool) { return nil, true }
func (*countingKernel) NamesUntil(block.Ino) time.Time     { return time.Time{} }

func (m *member) countRevocations() *atomic.Int32 {
	kernel := new(countingKernel)
	m.SetKernelCache(kernel)
	return &kernel.revocations
}

func (m *member) make(dir block.Ino, name string, mode uint32) block.Ino {
	create := &catalog.Create{At: catalog.Key{Dir: dir, Name: name}, Ino: block.Ino(m.NewID()), Mode: mode, Empty: true}
	m.change(catalog.Op{Create: create})
	return create.Ino
}

func (m *member) stat(ino block.Ino) *catalog.Entry {
	view, err := m.Names.Lookup(m.t.Context(), catalog.Self(ino))
	require.NoError(m.t, err)
	return view.Entry
}

func (m *member) list(dir block.Ino) []*catalog.Entry {
	entries, err := m.Names.List(m.t.Context(), dir)
	require.NoError(m.t, err)
	return entries
}

func TestNodesDoNotRevokeEachOthersNewNames(t *testing.T) {
	t.Parallel()
	const files = 100
	c := newCluster(t)
	members := []*member{c.join("a"), c.join("b")}
	dir := members[0].make(block.Root, "d", syscall.S_IFDIR)
	members[1].list(dir)
	revocations := members[1].countRevocations()
	var ofNames []catalog.Key
	for i := range files {
		// The reader's lookups keep it from giving up the directory as unused.
		name := fmt.Sprint(i)
		members[0].make(dir, name, syscall.S_IFREG)
		_, err := members[1].Names.Lookup(t.Context(), catalog.Key{Dir: dir, Name: name})
		require.NoError(t, err)
		ofNames = append(ofNames, catalog.Key{Dir: dir, Name: name})
	}
	require.Less(t, revocations.Load(), int32(files/4))
	for _, at := range ofNames {
		members[0].change(catalog.Op{Remove: &catalog.Remove{At: at}})
		_, err := members[1].Names.Lookup(t.Context(), at)
		require.ErrorIs(t, err, block.ErrNotFound)
	}
}

func TestRemovingATreeThatAnIdleNodeHasReadTakesFewRevocations(t *testing.T) {
	t.Parallel()
	const dirs = 200
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	var made []block.Ino
	for i := range dirs {
		made = append(made, a.make(block.Root, fmt.Sprint(i), syscall.S_IFDIR))
		a.make(made[i], "f", syscall.S_IFREG)
	}
	for _, dir := range made {
		b.list(dir)
	}
	revocations := b.countRevocations()
	for _, dir := range made {
		a.change(catalog.Op{Remove: &catalog.Remove{At: catalog.Key{Dir: dir, Name: "f"}}})
	}
	require.Less(t, revocations.Load(), int32(dirs/2))
	for _, dir := range made {
		require.Empty(t, b.list(dir))
	}
}

func TestANewDirectoryIsListedUntilAnotherNodeAddsToIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	dir := a.make(block.Root, "d", syscall.S_IFDIR)
	leader, err := c.server.leader()
	require.NoError(t, err)
	leader.term.mu.Lock()
	listed := leader.claimer.leases.OthersMayKnowAbsent(catalog.Everything(dir), b.self.ID)
	leader.term.mu.Unlock()
	require.True(t, listed)
	require.Empty(t, a.list(dir))
	b.make(dir, "f", syscall.S_IFREG)
	require.Len(t, a.list(dir), 1)
}

func TestASharedDirectorysEntryShowsEveryChangeThatHasReturned(t *testing.T) {
	t.Parallel()
	const workers, rounds = 4, 100
	c := newCluster(t)
	members := []*member{c.join("a"), c.join("b")}
	dir := members[0].make(block.Root, "d", syscall.S_IFDIR)
	require.NoError(t, harness.InParallel(workers, workers, func(worker int) error {
		for round := range rounds {
			writer, name := members[worker%2], fmt.Sprint(worker, "-", round)
			before := []*catalog.Entry{members[0].stat(dir), members[1].stat(dir)}
			writer.make(dir, name, syscall.S_IFREG)
			writer.change(catalog.Op{Rename: &catalog.Rename{From: catalog.Key{Dir: dir, Name: name}, To: catalog.Key{Dir: dir, Name: name + "x"}}})
			for i, m := range members {
				if m.stat(dir).Mtime == before[i].Mtime {
					return fmt.Errorf("node %s shows the mtime from before %s", m.self.Name, name)
				}
			}
			// One worker also changes what stays under lease in a busy directory.
			if worker == 0 && round%10 == 9 {
				writer.make(dir, name, syscall.S_IFDIR)
				if got := members[1].stat(dir).Subdirs; got != uint32(round+1)/10 {
					return fmt.Errorf("%d subdirectories in round %d", got, round)
				}
			}
		}
		return nil
	}))
	eventually(t, "both show the real time", func() bool { return members[0].stat(dir).Mtime == members[1].stat(dir).Mtime })
}
