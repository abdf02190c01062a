package journal

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal/migrate"
	"github.com/blockfs/blockfs/master/journal/wal"
	"github.com/blockfs/blockfs/master/journal/wal/waltest"
)

// released returns a cluster that the first release wrote: see testdata/record_test.go.
func released(t *testing.T, name string) *cluster {
	t.Parallel()
	g := &cluster{t: t, dir: t.TempDir()}
	packed, err := os.ReadFile("testdata/format1.tar.gz")
	require.NoError(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	for archive := tar.NewReader(unpacked); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return g
		}
		require.NoError(t, err)
		if path, found := strings.CutPrefix(header.Name, "./"+name+"/"); found && header.Typeflag == tar.TypeReg {
			data, err := io.ReadAll(archive)
			path = filepath.Join(g.dir, path)
			require.NoError(t, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)))
		}
	}
}

// files returns the size of each file under a directory.
func files(t *testing.T, dir string) map[string]int64 {
	sizes := map[string]int64{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		info, err := e.Info()
		sizes[path] = info.Size()
		return err
	}))
	return sizes
}

func TestReleasedLoneMasterOpensWhole(t *testing.T) {
	g := released(t, "lone")
	require.Equal(t, entriesAfter(30), g.alone(func(term *Term) { require.Len(t, term.Members(), 1) }))
	require.Equal(t, entriesAfter(35), g.alone(func(term *Term) { applyAll(t, term, history(0, 35)) }))

	for path := range files(t, g.path("a")) {
		require.Regexp(t, `^(segment-\d+|spare-\d|snapshot|log/wal-meta.db)$`, path)
	}
	_, err := bbolt.Open(filepath.Join(g.path("a"), "log/wal-meta.db"), 0o600, nil)
	require.Error(t, err, "the release must not be able to open it")
}

func TestReleasedJournalIsReadOffline(t *testing.T) {
	c, err := Read(released(t, "lone").path("a"), "a")
	require.NoError(t, err)
	require.Equal(t, entriesAfter(30), entries(c))
}

func TestReleasedMastersWithDifferingTailsAgree(t *testing.T) {
	// Only a has the last transaction. It is kept if a is elected, and may be dropped otherwise.
	for _, c := range []struct {
		first, second, late block.NodeID
		length              int
	}{{"b", "c", "a", 20}, {"a", "c", "b", 21}} {
		t.Run(string(c.late)+" is late", func(t *testing.T) {
			g := released(t, "tails")
			first, _ := g.open(c.first)
			second, _ := g.open(c.second)
			require.Same(t, first, g.leader(first, second).Journal, "the other lacks committed records")
			late, _ := g.open(c.late)
			g.awaitHistory(c.length, first, second, late)
			g.apply([]*Journal{first, second, late}, history(0, 25)...)
			g.awaitHistory(25, first, second, late)
		})
	}
}

func TestConversionKeepsIndexesTermsAndVotes(t *testing.T) {
	g := released(t, "tails")
	old, err := migrate.Read(g.path("a"))
	require.NoError(t, err)
	require.NoError(t, prepareDir(g.path("a"), "a"))
	contents, err := wal.Salvage(wal.Path(g.path("a")))
	require.NoError(t, err)

	require.Equal(t, old.ID, contents.Owner)
	require.Equal(t, old.ID, old.Vote)
	require.Equal(t, [2]uint64{old.Term, ID(old.ID).raftID()}, [2]uint64{contents.State.Term, contents.State.Vote})
	require.Len(t, contents.Entries, len(old.Entries))
	for i, entry := range contents.Entries {
		require.Equal(t, [2]uint64{old.Entries[i].Index, old.Entries[i].Term}, [2]uint64{entry.Index, entry.Term})
	}
}

func TestInterruptedMigrationIsDoneAgainOrFinished(t *testing.T) {
	for name, interrupt := range map[string]func(t *testing.T, dir string){
		"while writing": func(t *testing.T, dir string) {
			require.NoError(t, upgrade(dir, "a"))
			require.NoError(t, os.Truncate(filepath.Join(dir, "segment-0000000001"), 500))
		},
		"while deleting": func(t *testing.T, dir string) {
			require.NoError(t, os.CopyFS(dir+".old", os.DirFS(dir)))
			require.NoError(t, prepareDir(dir, "a"))
			require.NoError(t, os.Rename(filepath.Join(dir+".old", "snapshots"), filepath.Join(dir, "snapshots")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := released(t, "lone")
			interrupt(t, g.path("a"))
			require.Equal(t, entriesAfter(30), g.alone(func(*Term) {}))
			require.NoDirExists(t, filepath.Join(g.path("a"), "snapshots"))
		})
	}
}

func TestReleasedJournalThatCannotBeConvertedIsLeftAsItIs(t *testing.T) {
	for name, pattern := range map[string]string{
		"snapshot": "snapshots/*/state.bin", "description": "snapshots/*/meta.json", "segment": "log/*2.wal", "database": "log/*.db",
	} {
		t.Run(name, func(t *testing.T) {
			g := released(t, "lone")
			paths, err := filepath.Glob(filepath.Join(g.path("a"), pattern))
			require.NoError(t, errors.Join(err, os.Truncate(paths[0], 100)))
			before := files(t, g.path("a"))
			_, _, err = g.tryOpen("a")
			require.ErrorContains(t, err, filepath.Base(paths[0]))
			require.Equal(t, before, files(t, g.path("a")))
		})
	}
}

func TestUnloggedOperationsEndAtAGapAndAreNeverSkipped(t *testing.T) {
	at := func(changes uint64, encoded []byte) migrate.Entry {
		return migrate.Entry{Operation: encoded, AppliedAt: &changes}
	}
	txns := history(0, 4)
	take := func(candidates ...migrate.Entry) ([]raftpb.Entry, error) {
		m, err := loadStateMachine(nil, wal.Contents{})
		require.NoError(t, err)
		return takeUnlogged(m, append([]migrate.Entry{at(0, mustEncode(t, txns[0]))}, candidates...), 1)
	}
	taken, err := take(at(2, mustEncode(t, txns[2])), at(3, mustEncode(t, txns[3])))
	require.NoError(t, err)
	require.Len(t, taken, 1)
	_, err = take(at(1, mustEncode(t, removalOf("missing"))), at(2, mustEncode(t, txns[2])))
	require.ErrorIs(t, err, ErrReplay)
}

// Master a had logged the removal of c when all were killed, and nobody else has that entry.
func TestMigratedChangeOfMembersIsUndoneWithItsEntry(t *testing.T) {
	g := newClusterInMemory(t)
	all := members{{"a/1", true}, {"b/1", true}, {"c/1", true}}
	for _, m := range all {
		first := image{wal.Position{Index: 1, Term: 1}, all, catalog.New().Snapshot()}
		contents := wal.Contents{Owner: string(m.ID), State: raftpb.HardState{Term: 1, Commit: 1}, Snapshot: first.describe()}
		if m.ID == "a/1" {
			removal := migrate.Entry{Index: 2, Term: 1, Members: []migrate.Member{{ID: "a/1", Voter: true}, {ID: "b/1", Voter: true}}}
			contents.Entries = []raftpb.Entry{convertEntry(removal)}
		}
		g.disks[m.ID.Node()] = waltest.New(g.disks["a"].SegmentSize())
		require.NoError(t, wal.Create(g.disks[m.ID.Node()], contents, first.catalog.Encode))
	}
	a, stopA := g.open("a")
	require.Len(t, a.Members(), 2)
	stopA()

	b, _ := g.open("b")
	c, _ := g.open("c")
	g.apply([]*Journal{b, c}, history(0, 1)...)
	a, _ = g.open("a")
	g.awaitHistory(1, a)
	require.Equal(t, []Member(all), a.Members())
}
