package store

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

// If this fails, disks written by earlier releases can no longer be read.
func TestFormat3IsPinned(t *testing.T) {
	f := newFixture(t, block.Space{})
	data := append(make([]byte, 1<<20), "blockfs"...)
	const id = 0x0000_0300_0000_002a
	d, err := f.Create(Spec{Version: id, Level: diskOnly})
	require.NoError(t, err)
	defer d.Close()
	require.NoError(t, d.WriteAt(data, 0))
	_, err = d.SyncForRecovery(Provenance{File: 0x11, Base: 0x22, Version: id})
	require.NoError(t, err)
	require.NoError(t, d.Seal(id))

	_, sums, err := d.Sum()
	require.NoError(t, err)
	require.Equal(t, "34bf5005b9808791a6317f42e4bf9445", hex.EncodeToString(sums), "XXH3-64 of each MiB, little-endian")

	want := []string{f.diskDir() + "/0f/000003000000002a", f.diskDir() + "/kept/0000000000000011-0000000000000022-000003000000002a-0-synced"}
	require.Equal(t, want, f.files(block.Disk))
	stored, err := os.ReadFile(want[0])
	require.NoError(t, err)
	require.True(t, string(data) == string(stored), "a copy is its bytes and nothing else")

	marker, err := os.ReadFile(filepath.Join(f.diskDir(), "disk.json"))
	require.NoError(t, err)
	require.JSONEq(t, `{"format": 3, "value": {"cluster": "cluster", "node": "`+string(f.cfg.Node)+`"}}`, string(marker))
}

// The release that wrote format 2 upgraded older disks without moving their replicas, and
// left the old number in the marker of a disk that was full.
func TestWhatFormat2LeftOpensWhole(t *testing.T) {
	for name, format := range map[string]int{"upgraded": 2, "too full to be upgraded": 1} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, block.Space{})
			f.close()
			marker := func(format int) string {
				return fmt.Sprintf(`{"format": %d, "value": {"cluster": "cluster", "node": %q}}`, format, f.cfg.Node)
			}
			data := []byte("head")
			unmoved, written := versionOf(0x0000_0300_0000_002a, diskOnly, data), versionOf(0x0000_0300_0000_002b, diskOnly, data)
			markerPath, unmovedPath := filepath.Join(f.diskDir(), "disk.json"), filepath.Join(f.diskDir(), "6e/000003000000002a")
			require.NoError(t, os.WriteFile(markerPath, []byte(marker(format)), 0o600))
			for _, path := range []string{unmovedPath, f.diskDir() + "/0f/000003000000002b", f.diskDir() + "/kept/0000000000000011-0000000000000022"} {
				require.NoError(t, os.Mkdir(filepath.Dir(path), 0o700))
				require.NoError(t, os.WriteFile(path, data, 0o600))
			}

			f.open()
			stored, err := os.ReadFile(markerPath)
			require.NoError(t, err)
			require.JSONEq(t, marker(3), string(stored))
			f.requireCopy(unmoved.ID, data)
			f.requireCopy(written.ID, data)
			require.Len(t, f.KeptDrafts(), 1)
			require.NoError(t, f.DeleteKept(f.KeptDrafts()[0]))

			d, extended := f.extend(unmoved)
			require.NoError(t, d.WriteAt([]byte("tail"), AtEnd))
			require.NoError(t, d.Seal(extended))
			d.Close()
			f.restart()
			f.reader(unmoved).Close() // checks its bytes
			f.requireCopy(extended, []byte("headtail"))

			f.put(Spec{Version: unmoved.ID, Level: diskOnly, Incoming: true}, data)
			require.NoFileExists(t, unmovedPath)
			f.requireCopy(unmoved.ID, data)
			f.Drop(unmoved.ID, written.ID, extended)
			f.requireEmpty()
		})
	}
}

func TestForeignAndNewerDisksAreRefusedUntouched(t *testing.T) {
	for cause, alter := range map[string]func(*fixture){
		"another cluster": func(f *fixture) { f.cfg.Cluster = "other" },
		"another node":    func(f *fixture) { f.cfg.Node += "2" },
		"format 4": func(f *fixture) {
			require.NoError(f.t, os.WriteFile(filepath.Join(f.diskDir(), "disk.json"), []byte(`{"format": 4, "value": []}`), 0o600))
		},
	} {
		t.Run(cause, func(t *testing.T) {
			f := newFixture(t, block.Space{})
			f.put(Spec{Level: diskOnly}, random(1))
			f.put(Spec{Level: diskOnly, Role: block.Cached}, random(1))
			f.close()
			alter(f)
			for range 2 { // the first refusal must not leave the disk locked
				_, err := Open(f.cfg)
				require.ErrorIs(t, err, block.ErrRefused)
				require.ErrorContains(t, err, cause)
			}
			require.Len(t, f.files(block.Disk), 2)
		})
	}
}

func TestBadCopyIsUnlistedAndKeptUntilReplaced(t *testing.T) {
	data := random(block.ChunkSize + 10)
	for name, damage := range map[string]func(*os.File) error{
		"changed": func(file *os.File) error { _, err := file.WriteAt([]byte{^data[5]}, 5); return err },
		"short":   func(file *os.File) error { return file.Truncate(block.ChunkSize) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, block.Space{})
			v := f.put(Spec{Level: diskOnly}, data)
			files := f.files(block.Disk)
			file, err := os.OpenFile(files[0], os.O_WRONLY, 0)
			require.NoError(t, err)
			defer file.Close()
			require.NoError(t, damage(file))
			f.restart()

			_, err = f.Open(v, block.RDD{})
			require.ErrorIs(t, err, block.ErrCorrupt)
			require.Zero(t, f.State(v.ID).Tiers)
			require.Equal(t, files, f.files(block.Disk))

			f.put(Spec{Version: v.ID, Level: diskOnly, Incoming: true}, data)
			f.requireCopy(v.ID, data)
			f.Drop(v.ID)
			f.requireEmpty()
		})
	}
}

func TestKeptDraftSurvivesARestart(t *testing.T) {
	for name, offset := range map[string]int64{"HEADtail": 0, "headtailHEAD": AtEnd} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, block.Space{})
			base := f.put(Spec{Level: diskOnly}, []byte("head"))
			d, _ := f.extend(base)
			require.NoError(t, d.WriteAt([]byte("tail"), AtEnd))
			require.NoError(t, d.LinkForRecovery(Provenance{File: 7, Base: base.ID}))
			require.NoError(t, d.WriteAt([]byte("HEAD"), offset))
			f.restart()

			f.reader(base).Close() // checks its bytes
			kept := f.KeptDrafts()
			require.Len(t, kept, 1)
			require.EqualValues(t, 7, kept[0].File)
			require.Equal(t, base.ID, kept[0].Base)
			resumed, err := f.ResumeKept(kept[0], Spec{Version: f.newID(), Level: diskOnly})
			require.NoError(t, err)
			defer resumed.Close()
			require.NoError(t, f.DeleteKept(kept[0]))
			require.Empty(t, f.KeptDrafts())
			requireStartsWith(t, resumed.File(), []byte(name))
		})
	}
}

func TestClosedDraftIsNoLongerKept(t *testing.T) {
	f := newFixture(t, block.Space{})
	d, err := f.Create(Spec{Version: f.newID(), Level: diskOnly})
	require.NoError(t, err)
	for _, base := range []block.VersionID{0, 0, 9} {
		require.NoError(t, d.LinkForRecovery(Provenance{File: 7, Base: base}))
	}
	d.Close()
	f.requireEmpty()
}
