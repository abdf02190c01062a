package store

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

// flip changes a byte of a file, and leaves it with a time so much later.
func (f *fixture) flip(path string, offset int, later time.Duration) {
	info, err := os.Stat(path)
	require.NoError(f.t, err)
	data, err := os.ReadFile(path)
	require.NoError(f.t, err)
	data[offset] ^= 1
	require.NoError(f.t, os.WriteFile(path, data, 0o600))
	require.NoError(f.t, os.Chtimes(path, time.Time{}, info.ModTime().Add(later)))
}

func (f *fixture) requireRejected(v block.Version) {
	_, err := f.Open(v, block.RDD{})
	require.ErrorIs(f.t, err, block.ErrCorrupt)
	require.Zero(f.t, f.State(v.ID).Tiers)
}

func (f *fixture) appendTo(base block.Version, data []byte) block.Version {
	d, id := f.extend(base)
	defer d.Close()
	require.NoError(f.t, d.WriteAt(data[base.Size:], AtEnd))
	require.NoError(f.t, d.Seal(id))
	return versionOf(id, base.Level, data)
}

func unpaced(int) error { return nil }

func TestChangedFileIsVerifiedAgain(t *testing.T) {
	f := newFixture(t, block.Space{})
	v := f.put(Spec{Level: diskOnly}, random(page))
	path := f.pathOf(v)
	require.NoError(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
	f.reader(v).Close()
	f.flip(path, 7, time.Nanosecond)
	f.requireRejected(v)
}

func TestReplacedFileIsVerifiedAgain(t *testing.T) {
	f := newFixture(t, block.Space{})
	v := f.put(Spec{Level: diskOnly}, random(page))
	path, other := f.pathOf(v), filepath.Join(f.cfg.State, "other")
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.NoError(t, errors.Join(os.WriteFile(other, random(page), 0o600), os.Chtimes(other, time.Time{}, info.ModTime()), os.Rename(other, path)))
	f.requireRejected(v)
}

func TestCheckOfABaseDoesNotCoverItsExtension(t *testing.T) {
	f := newFixture(t, block.Space{})
	data := random(2 * page)
	base := f.put(Spec{Level: diskOnly}, data[:page])
	longer := f.appendTo(base, data)
	f.flip(f.pathOf(longer), page+7, time.Second)
	f.reader(base).Close()
	f.requireRejected(longer)
}

func TestSealOfAnExtensionDoesNotCoverAChangedBase(t *testing.T) {
	f := newFixture(t, block.Space{})
	data := random(block.ChunkSize + 1)
	base := f.put(Spec{Level: diskOnly}, data[:block.ChunkSize])
	r := f.reader(base)
	defer r.Close()
	f.flip(r.Path(), 7, time.Second)
	d, err := f.Extend(r, base, Spec{Version: f.newID(), Level: diskOnly})
	require.NoError(t, err)
	require.NoError(t, errors.Join(d.WriteAt(data[base.Size:], AtEnd), d.Seal(f.lastID)))
	d.Close()
	f.requireRejected(versionOf(f.lastID, diskOnly, data))
}

// Checksums that nothing matches show whether an open reads the copy.
func TestOwnChangesCostNoCheck(t *testing.T) {
	f := newFixture(t, block.Space{})
	requireUnread := func(v block.Version) {
		v.Sums = block.MakeSums(v.Size)
		f.reader(v).Close()
	}
	data := random(2 * page)
	base := f.put(Spec{Level: diskOnly, Incoming: true}, data[:page])
	requireUnread(base)
	abandoned, _ := f.extend(base)
	require.NoError(t, abandoned.WriteAt(data, AtEnd))
	requireUnread(base)
	abandoned.Close()
	requireUnread(base)
	longer := f.appendTo(base, data)
	requireUnread(base)
	f.Drop(base.ID)
	requireUnread(longer)

	f.restart()
	f.reader(longer).Close()
	requireUnread(longer)
}

func TestScrubFindsWhatNoStampShows(t *testing.T) {
	f := newFixture(t, block.Space{})
	v := f.put(Spec{Level: diskOnly}, random(2*block.ChunkSize+7))
	paced := 0
	require.NoError(t, f.Scrub(v, func(bytes int) error { paced += bytes; return nil }))
	require.EqualValues(t, v.Size, paced)

	f.flip(f.pathOf(v), int(v.Size-1), 0)
	require.ErrorIs(t, f.Scrub(v, func(int) error { return block.ErrInterrupted }), block.ErrInterrupted)
	require.NotZero(t, f.State(v.ID).Tiers)
	require.ErrorIs(t, f.Scrub(v, unpaced), block.ErrCorrupt)
	require.Zero(t, f.State(v.ID).Tiers)
	require.ErrorIs(t, f.Scrub(v, unpaced), block.ErrNotFound)
}

func TestDamagedFileCountsUntilItIsNeedless(t *testing.T) {
	data := random(page)
	for name, end := range map[string]func(*fixture, block.Version){
		"dropped":  func(f *fixture, v block.Version) { f.Drop(v.ID) },
		"needless": func(f *fixture, v block.Version) { f.DropQuarantined(v.ID) },
		"replaced on another disk": func(f *fixture, v block.Version) {
			f.put(Spec{Version: v.ID, Level: diskOnly, Incoming: true}, data)
			require.Empty(f.t, f.files(block.Disk))
			f.Drop(v.ID)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, first, _ := twoDisks(t, 2*page+1, 2*page)
			v := f.putOn(first, data)
			f.flip(f.pathOf(v), 7, time.Second)
			f.requireRejected(v)
			f.RestoreQuarantined(v.ID)
			require.Zero(t, f.State(v.ID).Tiers)
			require.Len(t, f.files(block.Disk), 1)
			require.EqualValues(t, page, f.Usage().Used.Disk)
			end(f, v)
			require.Empty(t, f.Quarantined())
			f.requireEmpty()
		})
	}
}

func TestDropDoesNotDeleteTheCopyThatFollowsIt(t *testing.T) {
	f := newFixture(t, block.Space{})
	var ids []block.VersionID
	for range 500 { // the last is deleted long after it is unlisted
		ids = append(ids, f.put(Spec{Level: diskOnly}, []byte("x")).ID)
	}
	again, err := f.Create(Spec{Version: f.lastID, Level: diskOnly, Incoming: true})
	require.NoError(t, err)
	defer again.Close()
	require.NoError(t, again.WriteAt([]byte("x"), 0))
	var dropping sync.WaitGroup
	dropping.Go(func() { f.Drop(ids...) })
	for f.State(f.lastID).Tiers != 0 {
		time.Sleep(time.Microsecond)
	}
	require.NoError(t, again.Seal(f.lastID))
	dropping.Wait()
	f.requireCopy(f.lastID, []byte("x"))
}

func TestWhatIsSetAsideCountsUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, block.Space{Disk: 4 * page, Memory: page})
	data := random(2 * page)
	lost, inMemory := f.put(Spec{Level: diskOnly}, data), f.put(Spec{Level: memoryOnly}, random(1))
	d, err := f.Create(Spec{Version: f.newID(), Level: diskOnly})
	require.NoError(t, err)
	require.NoError(t, errors.Join(d.WriteAt(data, 0), d.LinkForRecovery(Provenance{File: 7})))
	d.KeepAfterClose()
	d.Close()
	keptName := filepath.Base(f.KeptDrafts()[0].Path().Name)
	_, err = f.SetKeptAside(f.KeptDrafts()[0])
	require.NoError(t, err)
	require.NoError(t, f.SetAside(lost.ID, inMemory.ID, 99))

	for range 2 {
		all, _ := f.All()
		require.Empty(t, all)
		require.Empty(t, f.KeptDrafts())
		require.Equal(t, block.Space{Disk: 4 * page}, f.Usage().Used)
		_, err = f.tryPut(Spec{Level: diskOnly}, random(1))
		require.ErrorIs(t, err, block.ErrNoSpace)
		f.restart()
	}
	for _, name := range []string{"lost+found/0000000000000001", "conflicts/" + keptName} {
		path := filepath.Join(f.diskDir(), name)
		aside, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, data, aside)
		require.NoError(t, os.Remove(path))
	}
	f.eventually(func() bool { return f.Usage().Used.Disk == 0 })
}
