package catalog_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

func (f *fixture) setTTL(ino block.Ino, ttl *block.TTL) {
	f.do(catalog.Op{SetTTL: &catalog.SetTTL{Ino: ino, TTL: ttl}})
}

func TestTTLIsInheritedByNewAndMovedBlocks(t *testing.T) {
	f, hour, day := newFixture(t), &block.TTL{Span: time.Hour}, &block.TTL{Span: 24 * time.Hour}
	dir := f.create(inRoot("dir"), syscall.S_IFDIR)
	old := f.put(catalog.Key{Dir: dir, Name: "old"})
	f.setTTL(dir, hour)
	require.Nil(t, f.put(old.Key()).TTL)

	inside := catalog.Key{Dir: f.create(catalog.Key{Dir: dir, Name: "sub"}, syscall.S_IFDIR), Name: "new"}
	file := f.put(inside)
	require.Equal(t, hour, file.TTL)
	f.rename(inside, inRoot("out"))
	require.Nil(t, f.Get(inRoot("out")).TTL)
	f.setTTL(file.Ino, day)
	f.rename(inRoot("out"), inside)
	require.Equal(t, day, f.Get(inside).TTL)
	f.setTTL(file.Ino, nil)
	require.Equal(t, hour, f.Get(inside).TTL)
}

func TestOnlyAWritePutsOffExpiry(t *testing.T) {
	f, at := newFixture(t), inRoot("x")
	f.setTTL(block.Root, &block.TTL{Span: 100})
	expire := catalog.Op{Remove: &catalog.Remove{At: at, IfExpired: true}}
	f.put(at)
	f.now += 100
	f.put(at)
	require.ErrorIs(t, f.try(expire).Err, block.ErrNotFound)
	f.now += 100
	f.changeLevel(at)
	f.do(expire)
}

// requireIndexesMatch compares them with a walk over every entry.
func (f *fixture) requireIndexesMatch() {
	all, anyPinned := entries(f.Catalog), false
	var expired []block.Ino
	for ino, e := range all {
		pinned := false
		for above := ino; above != 0; above = all[above].Parent {
			pinned = pinned || all[above].Pinned
		}
		require.Equal(f.t, pinned, f.Pinned(ino))
		anyPinned = anyPinned || pinned
		if e.IsFile() && e.TTL != nil && e.Written+int64(e.TTL.Span) <= f.now {
			expired = append(expired, ino)
		}
	}
	require.Equal(f.t, anyPinned, f.HasPins())
	require.ElementsMatch(f.t, expired, slices.Collect(f.Expired(time.Unix(0, f.now))))
}

func TestPinsAndDeadlinesFollowRandomOperations(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t)
		dirs := []block.Ino{block.Root, f.create(inRoot("dir"), syscall.S_IFDIR)}
		key := func(t *rapid.T) catalog.Key {
			return catalog.Key{Dir: rapid.SampledFrom(dirs).Draw(t, "dir"), Name: rapid.SampledFrom([]string{"rdd_3_0", "rdd_3_1", "x"}).Draw(t, "name")}
		}
		ino := func(t *rapid.T) block.Ino {
			return rapid.SampledFrom(slices.Collect(f.Snapshot().Entries())).Draw(t, "entry").Ino
		}
		t.Repeat(map[string]func(*rapid.T){
			"":        func(*rapid.T) { f.requireIndexesMatch() },
			"restore": func(*rapid.T) { f.restore() },
			"put":     func(t *rapid.T) { f.put(key(t)) },
			"remove":  func(t *rapid.T) { f.try(catalog.Op{Remove: &catalog.Remove{At: key(t)}}) },
			"remove group": func(t *rapid.T) {
				f.do(catalog.Op{RemoveGroup: &catalog.RemoveGroup{Dir: key(t).Dir, Group: rdd3}})
			},
			"rename": func(t *rapid.T) {
				f.try(catalog.Op{Rename: &catalog.Rename{From: key(t), To: key(t), Exchange: rapid.Bool().Draw(t, "exchange")}})
			},
			"pin": func(t *rapid.T) {
				f.do(catalog.Op{SetPin: &catalog.SetPin{Ino: ino(t), Pinned: rapid.Bool().Draw(t, "pinned")}})
			},
			"ttl": func(t *rapid.T) {
				f.setTTL(ino(t), rapid.SampledFrom([]*block.TTL{{Span: 1}, {Span: 10}, nil}).Draw(t, "ttl"))
			},
		})
	})
}
