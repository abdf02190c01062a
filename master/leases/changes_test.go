package leases

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

func TestANameIsUnstableWhileAnyChangeCoversIt(t *testing.T) {
	const dir, file = 1, 7
	x := catalog.Key{Dir: dir, Name: "x"}
	for _, key := range []catalog.Key{x, catalog.Self(file), catalog.Everything(dir)} {
		table, change := New(), Change{Keys: []catalog.Key{key}}
		table.BeginChange(change)
		table.BeginChange(change)
		table.EndChange(change, time.Time{})
		require.False(t, table.Stable(x, file))
		require.True(t, table.Stable(catalog.Key{Dir: 2, Name: "x"}, 0))
		require.Equal(t, key == x, slices.Equal(table.ChangingIn(dir), []string{"x"}))
		table.EndChange(change, time.Time{})
		require.True(t, table.Stable(x, file))
		require.Empty(t, table.changing)
	}
}

const writer, reader proto.Epoch = 1, 2

// sharedDir is a directory in which writer adds files.
type sharedDir struct {
	*Table
	entry *catalog.Entry
	add   Change
	now   time.Time
}

func newSharedDir() *sharedDir {
	entry := &catalog.Entry{Dirent: catalog.Dirent{Parent: 1, Name: "d", Ino: 7}, Inode: catalog.Inode{Mode: syscall.S_IFDIR}}
	return &sharedDir{Table: New(), entry: entry, add: Change{By: writer, Dirs: []block.Ino{7}}, now: time.Unix(1, 0)}
}

func (d *sharedDir) leasable(to proto.Epoch) Parts { return d.Leasable(d.entry, to, d.now) }

// addFiles makes some changes, each after a pause.
func (d *sharedDir) addFiles(count int, pause time.Duration, meanwhile func()) {
	for range count {
		d.now = d.now.Add(pause)
		d.BeginChange(d.add)
		meanwhile()
		d.EndChange(d.add, d.now)
	}
}

func TestChangingTimesAreLeasedOnlyToTheNodeThatChangesThem(t *testing.T) {
	d := newSharedDir()
	d.addFiles(1, 0, func() {
		require.Equal(t, Whole, d.leasable(writer))
		require.Zero(t, d.leasable(reader))
	})
	require.Equal(t, Whole, d.leasable(reader))
	require.Empty(t, d.times.underWay)
	require.Empty(t, d.times.underWayBy)
}

func TestOnlyASteadyRunOfConflictsMakesADirectoryBusy(t *testing.T) {
	d := newSharedDir()
	ask := func() { d.leasable(reader) }
	d.addFiles(10*busyConflicts, 0, func() { d.RevokeTimes(nil, d.entry, "writer") })
	require.Equal(t, Whole, d.leasable(reader), "nobody else was using it")
	d.addFiles(10*busyConflicts, calmAfter+1, ask)
	require.Equal(t, Whole, d.leasable(reader))
	d.addFiles(busyConflicts, calmAfter, ask)
	require.Equal(t, Whole&^Times, d.leasable(reader))
	require.Equal(t, Whole, d.leasable(writer))
}

func TestABusyDirectoryIsLeasedWithoutItsTimesOnlyWhileOthersChangeThem(t *testing.T) {
	d := newSharedDir()
	d.Grant("reader", d.entry.Key(), Whole)
	d.addFiles(busyConflicts, 0, func() { d.RevokeTimes(nil, d.entry, "writer") })
	require.Equal(t, Whole&^Times, d.leasable(reader))
	d.now = d.now.Add(proto.BusyFor)
	require.Equal(t, Whole, d.leasable(reader))
	d.addFiles(1, 0, func() { require.Equal(t, Whole&^Times, d.leasable(reader)) })

	d.add.By = reader
	d.addFiles(2, 0, func() {})
	require.Equal(t, Whole&^Times, d.leasable(reader))
	require.Equal(t, Whole&^Times, d.leasable(writer))

	d.entry.Mtime++
	require.Equal(t, Whole, d.leasable(reader), "a program has set the time")
	d.BeginChange(Change{Keys: []catalog.Key{catalog.Self(d.entry.Ino)}})
	require.Zero(t, d.leasable(reader))
}

func TestOnlySoManyDirectoriesHaveTheirConflictsCounted(t *testing.T) {
	times := newDirTimes()
	for dir := range block.Ino(maxContended + 1) {
		times.noteWanted(dir)
	}
	require.Len(t, times.contended, 1)
}
