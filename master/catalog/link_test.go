package catalog_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

func (f *fixture) link(from, to catalog.Key) {
	f.do(catalog.Op{Link: &catalog.Link{Ino: f.Get(from).Ino, At: to, Observed: f.seen}})
}

func removal(at catalog.Key) catalog.Op { return catalog.Op{Remove: &catalog.Remove{At: at}} }

// nameTable is a model of the files in the root.
type nameTable map[catalog.Key]block.Ino

// draw returns an operation, and applies it to the model. It reports whether the operation must succeed.
func (names nameTable) draw(t *rapid.T, newIno block.Ino) (op catalog.Op, succeeds bool) {
	key := rapid.Map(rapid.SampledFrom([]string{"a", "b", "c", "rdd_1_0", "rdd_1_1"}), inRoot)
	from, to := key.Draw(t, "from"), key.Draw(t, "to")
	moved, other := names[from], names[to]
	// Any file may have been linked by an earlier operation of the same transaction.
	linked := catalog.LinkedFiles(slices.Sorted(maps.Values(names)))
	defer maps.DeleteFunc(names, func(_ catalog.Key, ino block.Ino) bool { return ino == 0 })
	switch kind := rapid.IntRange(0, 7).Draw(t, "op"); {
	case kind < 6 && moved == 0:
		names[from] = newIno
		return catalog.Op{Create: &catalog.Create{At: from, Ino: newIno, Mode: syscall.S_IFREG}}, true
	case kind < 3:
		names[to] = moved
		return catalog.Op{Link: &catalog.Link{Ino: moved, At: to}}, other == 0
	case kind == 3:
		if moved != other {
			names[from], names[to] = 0, moved
		}
		return catalog.Op{Rename: &catalog.Rename{From: from, To: to, Linked: linked}}, true
	case kind == 4:
		names[from], names[to] = other, moved
		return catalog.Op{Rename: &catalog.Rename{From: from, To: to, Exchange: true, Linked: linked}}, other != 0
	case kind < 7:
		names[from] = 0
		return catalog.Op{Remove: &catalog.Remove{At: from, Linked: linked}}, moved != 0
	}
	names[inRoot("rdd_1_0")], names[inRoot("rdd_1_1")] = 0, 0
	group := block.Group{Family: block.RDDs, Number: 1}
	return catalog.Op{RemoveGroup: &catalog.RemoveGroup{Dir: block.Root, Group: group, Linked: linked}}, true
}

func (names nameTable) requireMatches(t *rapid.T, c *catalog.Catalog) {
	listed, byIno := nameTable{}, map[block.Ino][]catalog.Key{}
	for _, e := range slices.Collect(c.List(block.Root, "")) {
		listed[e.Key()], byIno[e.Ino] = e.Ino, append(byIno[e.Ino], e.Key())
		require.Equal(t, e, c.Get(e.Key()))
		require.Equal(t, e.Inode, c.Get(catalog.Self(e.Ino)).Inode)
	}
	require.Equal(t, names, listed)
	var firstNames []*catalog.Entry
	for e := range c.List(block.Root, "") {
		if byIno[e.Ino][0] == e.Key() {
			firstNames = append(firstNames, e)
		}
	}
	require.Equal(t, firstNames, slices.Collect(c.Under(block.Root)))
	for ino, keys := range byIno {
		require.ElementsMatch(t, keys, c.Names(ino))
		require.EqualValues(t, len(keys), c.Get(catalog.Self(ino)).Links())
	}
	require.Len(t, slices.Collect(c.Snapshot().Entries()), 1+len(byIno))
	require.Len(t, slices.Collect(c.All()), 1+len(names))
	require.NoError(t, c.Snapshot().Check())
}

// The twin is restored from a snapshot before each transaction, as a master may have been.
func TestRandomLinksMatchATable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, names, id := founded(t), nameTable{}, block.Ino(100)
		t.Repeat(map[string]func(*rapid.T){"change": func(t *rapid.T) {
			txn, next, succeeds := &catalog.Txn{Time: int64(id)}, maps.Clone(names), true
			for ops := rapid.IntRange(1, 4).Draw(t, "ops"); ops > 0 && succeeds; ops-- {
				var op catalog.Op
				id++
				op, succeeds = next.draw(t, id)
				txn.Ops = append(txn.Ops, op)
			}
			before, twin := encode(t, c.Snapshot()), catalog.New()
			require.NoError(t, twin.Restore(bytes.NewReader(before)))
			require.Equal(t, succeeds, c.Apply(txn).Err == nil)
			twin.Apply(throughRecord(t, txn))
			require.Equal(t, encode(t, c.Snapshot()), encode(t, twin.Snapshot()))
			if succeeds {
				names = next
			} else {
				require.Equal(t, before, encode(t, c.Snapshot()))
			}
			names.requireMatches(t, c)
		}})
	})
}

func TestAFilesVersionsGoWithItsLastName(t *testing.T) {
	f := newFixture(t)
	id := f.write(inRoot("a"))
	f.link(inRoot("a"), inRoot("b"))
	require.Equal(t, f.now, f.Get(inRoot("a")).Ctime)
	f.link(inRoot("a"), inRoot("c"))
	require.Empty(t, f.try(removal(inRoot("a"))).Dropped)
	require.Equal(t, f.now, f.Get(inRoot("c")).Ctime)

	replacement := f.write(temporary)
	f.rename(temporary, inRoot("b"))
	f.requireKeeps(id, replacement)
	require.Empty(t, f.Fallbacks())
	require.Equal(t, inRoot("c"), f.FileOf(id).Key())
	require.Equal(t, []block.VersionID{id}, f.try(removal(inRoot("c"))).Dropped)
}

func TestLinksThatAreRefused(t *testing.T) {
	f := newFixture(t)
	file, dir := f.create(inRoot("file"), syscall.S_IFIFO), f.create(inRoot("dir"), syscall.S_IFDIR)
	link := func(ino block.Ino, at catalog.Key) error {
		return f.Apply(catalog.NewTxn(0, catalog.Op{Link: &catalog.Link{Ino: ino, At: at}})).Err
	}
	require.ErrorIs(t, link(dir, inRoot("new")), block.ErrIsDir)
	require.ErrorIs(t, link(1<<40, inRoot("new")), block.ErrNotFound)
	require.ErrorIs(t, link(file, inRoot("dir")), block.ErrExists)
	require.ErrorIs(t, link(file, catalog.Key{Dir: file, Name: "new"}), block.ErrNotDir)
	for i := range catalog.MaxLinks - 1 {
		require.NoError(t, link(file, inRoot(fmt.Sprint(i))))
	}
	require.ErrorIs(t, link(file, inRoot("new")), block.ErrTooManyLinks)
	f.rename(inRoot("file"), inRoot("new"))
	require.EqualValues(t, catalog.MaxLinks, f.Get(inRoot("new")).Links())
}

func TestAChangeToALinkedFileThatWasNotListedIsRefused(t *testing.T) {
	f := newFixture(t)
	f.write(target)
	f.write(temporary)
	f.link(target, inRoot("link"))
	for _, op := range []catalog.Op{
		removal(target),
		{Rename: &catalog.Rename{From: target, To: inRoot("new")}},
		{Rename: &catalog.Rename{From: temporary, To: target}},
		{RemoveGroup: &catalog.RemoveGroup{Dir: block.Root, Group: block.Group{Family: block.RDDs, Number: 1}}},
	} {
		require.ErrorIs(t, f.Apply(catalog.NewTxn(0, op)).Err, block.ErrBusy)
	}
}

func TestALinkedFileKeepsItsTimeToLiveAndItsKind(t *testing.T) {
	f := newFixture(t)
	dir := f.create(inRoot("dir"), syscall.S_IFDIR)
	f.do(catalog.Op{SetTTL: &catalog.SetTTL{Ino: dir, TTL: &block.TTL{Text: "1s", Span: time.Second}}})
	inDir, plain := catalog.Key{Dir: dir, Name: "plain"}, inRoot("plain")
	f.write(target)
	f.link(target, plain)
	f.rename(plain, inDir)
	f.setAtomicity(f.Get(inDir).Ino, catalog.AtomicityUnset)
	f.do(removal(target))
	f.restore()
	require.Nil(t, f.Get(inDir).TTL)
	require.True(t, f.isAtomic(inDir))
	require.False(t, catalog.HasAtomicity(f.Get(inDir)), "nobody has set it")

	f.rename(inDir, plain)
	require.False(t, f.isAtomic(plain), "a file with one name follows that")
	f.link(plain, target)
	require.False(t, f.isAtomic(target))
}

func TestAPinAboveAnyNameCoversALinkedFile(t *testing.T) {
	f := newFixture(t)
	dir, file := f.create(inRoot("dir"), syscall.S_IFDIR), f.put(target).Ino
	f.do(catalog.Op{SetPin: &catalog.SetPin{Ino: dir, Pinned: true}})
	f.link(target, catalog.Key{Dir: dir, Name: "link"})
	require.True(t, f.Pinned(file))
	f.do(removal(catalog.Key{Dir: dir, Name: "link"}))
	require.False(t, f.Pinned(file))
}

func TestARevertKeepsAFilesNames(t *testing.T) {
	f := newFixture(t)
	old, lost := f.write(target), f.write(target)
	f.link(target, inRoot("link"))
	require.NoError(t, f.revert(lost).Err)
	f.restore()
	require.Equal(t, old, f.Get(inRoot("link")).Version.ID)
	require.True(t, f.isAtomic(inRoot("link")))
}

func TestAMapOutputCanBeLinkedIntoPlace(t *testing.T) {
	f := newFixture(t)
	data, index := inRoot("shuffle_1_1_0.data"), inRoot("shuffle_1_1_0.index")
	for _, at := range []catalog.Key{data, index} {
		f.write(temporary)
		f.link(temporary, at)
		f.do(removal(temporary))
	}
	require.True(t, catalog.Paired(f.Get(data), f.Get(index)))
}

func TestAMapOutputCanBeLinkedIntoPlaceBeforeItIsPublished(t *testing.T) {
	f := newFixture(t)
	for _, at := range []catalog.Key{index, data} {
		id := f.prepare(temporary, catalog.Pending{})
		f.link(temporary, at)
		f.publish(id)
		f.do(removal(temporary))
	}
	require.True(t, f.paired())
}

func TestASnapshotWhoseLinkCountIsWrongIsRefused(t *testing.T) {
	f := newFixture(t)
	f.create(inRoot("a"), syscall.S_IFREG)
	f.link(inRoot("a"), inRoot("z"))
	encoded := encode(t, f.Snapshot())
	encoded[len(encoded)-1]++ // the last byte is of the inode number in the further name
	require.ErrorContains(t, catalog.New().Restore(bytes.NewReader(encoded)), "does not match its names")
}
