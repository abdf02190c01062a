package catalog_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

var target, temporary = inRoot("rdd_1_1"), inRoot("temporary")

func onDisk() catalog.Pending {
	return catalog.Pending{Version: block.Version{Level: block.DefaultLevel, Size: 1, Sums: block.MakeSums(1)}}
}

// write publishes a version on disk that has not been synced.
func (f *fixture) write(at catalog.Key) block.VersionID {
	id := f.prepare(at, onDisk())
	f.publish(id)
	return id
}

// replacements are the ways to put a new version at the target.
var replacements = map[string]func(*fixture) block.VersionID{
	"by a write": func(f *fixture) block.VersionID { return f.write(target) },
	"by a rename": func(f *fixture) block.VersionID {
		id := f.write(temporary)
		f.rename(temporary, target)
		return id
	},
	"by a rename before the close": func(f *fixture) block.VersionID {
		f.create(temporary, syscall.S_IFREG)
		f.rename(temporary, target)
		return f.write(target)
	},
}

// requireKeeps checks, through a snapshot, just which versions are not garbage.
func (f *fixture) requireKeeps(want ...block.VersionID) {
	for range 2 {
		var kept []block.VersionID
		for id := range block.VersionID(f.now) {
			if f.Keeps(id) {
				kept = append(kept, id)
			}
		}
		require.ElementsMatch(f.t, want, kept)
		f.restore()
	}
}

func (f *fixture) confirm(id block.VersionID) []block.VersionID {
	return f.try(catalog.Op{ConfirmSync: &catalog.ConfirmSync{Versions: []block.VersionID{id}}}).Dropped
}

func (f *fixture) revert(id block.VersionID) catalog.Result {
	return f.try(catalog.Op{Revert: &catalog.Revert{File: f.Get(target).Ino, Version: id}})
}

func TestFallbackAdvancesWhileAFileIsReplacedAllTheTime(t *testing.T) {
	for name, replace := range replacements {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			first := f.write(target)
			skipped, second := replace(f), replace(f)
			f.requireKeeps(first, second)
			require.False(t, f.Has(first), "readers must not find a replaced version")
			require.Empty(t, f.confirm(skipped))

			f.seen.Syncing = second
			replace(f)
			last := replace(f)
			f.requireKeeps(first, second, last)
			require.Equal(t, []block.VersionID{first}, f.confirm(second))
			f.requireKeeps(second, last)
			require.Equal(t, []block.VersionID{second}, f.confirm(last))
			f.requireKeeps(last)
		})
	}
}

func TestRevertBringsBackTheOldFileWithItsRights(t *testing.T) {
	for name, replace := range replacements {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			first := f.write(target)
			f.do(catalog.Op{SetAttr: &catalog.SetAttr{Ino: f.Get(target).Ino, Permissions: new(uint32(0o600)), UID: new(uint32(7))}})
			want := *f.Get(target)
			stale, lost := replace(f), replace(f)
			f.restore()
			want.Ino = f.Get(target).Ino

			require.ErrorIs(t, f.revert(stale).Err, block.ErrNotFound)
			require.Equal(t, catalog.Result{Dropped: []block.VersionID{lost}}, f.revert(lost))
			want.Ctime = f.now
			require.Equal(t, &want, f.FileOf(first))
			f.requireKeeps(first)
		})
	}
}

func TestRevertWaitsForNewerBytes(t *testing.T) {
	f := newFixture(t)
	f.do(catalog.Op{Start: &catalog.Start{Node: "writer"}})
	f.write(target)
	lost, file := f.write(target), f.Get(target).Ino
	f.do(catalog.Op{MarkDraft: &catalog.MarkDraft{File: file, Node: "writer"}})
	require.ErrorIs(t, f.revert(lost).Err, block.ErrBusy)
	f.do(catalog.Op{MarkDraft: &catalog.MarkDraft{File: file, Node: "writer", Clear: true}})
	f.prepare(target, onDisk())
	require.ErrorIs(t, f.revert(lost).Err, block.ErrBusy)
}

func TestFallbackIsDroppedWhenItIsOfNoUse(t *testing.T) {
	publish := func(pending catalog.Pending) func(*fixture) catalog.Op {
		return func(f *fixture) catalog.Op {
			return catalog.Op{Resolve: &catalog.Resolve{Ino: f.Get(target).Ino, Version: f.prepare(target, pending), Publish: true, Observed: f.seen}}
		}
	}
	synced, inMemory := onDisk(), onDisk()
	synced.Synced = true
	var err error
	inMemory.Version.Level, err = block.ParseLevel("MEMORY_ONLY")
	require.NoError(t, err)
	for name, next := range map[string]func(*fixture) catalog.Op{
		"a removal": func(*fixture) catalog.Op { return catalog.Op{Remove: &catalog.Remove{At: target}} },
		"a group's removal": func(*fixture) catalog.Op {
			return catalog.Op{RemoveGroup: &catalog.RemoveGroup{Dir: block.Root, Group: block.Group{Family: block.RDDs, Number: 1}}}
		},
		"an fsync": func(f *fixture) catalog.Op {
			return catalog.Op{MarkSynced: &catalog.MarkSynced{File: f.Get(target).Ino, Version: f.Get(target).Version.ID}}
		},
		"a symlink in its place": func(f *fixture) catalog.Op {
			f.create(temporary, syscall.S_IFLNK)
			return catalog.Op{Rename: &catalog.Rename{From: temporary, To: target, Observed: f.seen}}
		},
		"a synced version":    publish(synced),
		"a version in memory": publish(inMemory),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			first := f.write(target)
			f.write(target)
			require.Contains(t, f.try(next(f)).Dropped, first)
			require.False(t, f.Keeps(first))
			require.Empty(t, f.Fallbacks())
		})
	}
}

func TestRenamedFileKeepsItsOwnFallbackUnlessThatIsEmpty(t *testing.T) {
	f := newFixture(t)
	first := f.write(target)
	f.publish(f.prepare(temporary, catalog.Pending{Version: block.Version{Level: block.DefaultLevel}}))
	second := f.write(temporary)
	f.rename(temporary, target)
	f.requireKeeps(first, second)

	log, appended := f.write(temporary), f.write(temporary)
	f.rename(temporary, target)
	f.requireKeeps(log, appended)
}

func TestOperationsOfFormat1KeepNoFallback(t *testing.T) {
	for _, replace := range replacements {
		f := newFixture(t)
		f.seen = nil
		f.write(target)
		f.requireKeeps(replace(f))
	}
}
