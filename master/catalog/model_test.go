package catalog_test

import (
	"bytes"
	"errors"
	"flag"
	"maps"
	"reflect"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.checks", "60"), flag.Set("rapid.steps", "50"), flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

// maxDrawnOps is the longest transaction that is drawn, and the step between their ids.
const maxDrawnOps = 5

// drawTxn draws a transaction. Each operation is drawn for the tree that those before it
// leave. Most that would be refused are left out, or few long transactions would succeed.
func drawTxn(t *rapid.T, model tree, id uint64, ops int) *catalog.Txn {
	txn, next := &catalog.Txn{ID: id, Time: int64(id)}, model.clone()
	for i := range uint64(ops) {
		op := drawOp(t, next, id+i)
		if next.applyOp(op) == nil || len(txn.Ops) == 0 && int(i) == ops-1 || rapid.IntRange(0, 3).Draw(t, "keep refused") == 3 {
			txn.Ops = append(txn.Ops, op)
		}
	}
	return txn
}

// drawOp draws an operation, and uses the id for whatever it makes.
func drawOp(t *rapid.T, model tree, id uint64) (op catalog.Op) {
	const missing = 1 << 40
	known := slices.Sorted(maps.Keys(model))
	ino := func() block.Ino { return rapid.SampledFrom(append(known, missing)).Draw(t, "ino") }
	flip := func(label string) bool { return rapid.Bool().Draw(t, label) }
	rarely := func(label string) bool { return rapid.IntRange(0, 3).Draw(t, label) == 3 }
	key := func() catalog.Key {
		if at := ino(); at != block.Root && at != missing && flip("taken") {
			return model[at].at
		}
		return catalog.Key{Dir: ino(), Name: rapid.SampledFrom([]string{"a", "b", "a\x01", "c", ".."}).Draw(t, "name")}
	}
	switch rapid.SampledFrom([]string{"create", "rename", "prepare", "resolve", "create", "remove", "chmod", "xattr", "level"}).Draw(t, "op") {
	case "create":
		op.Create = &catalog.Create{At: key(), Ino: block.Ino(id), Mode: rapid.SampledFrom([]uint32{syscall.S_IFDIR, syscall.S_IFREG}).Draw(t, "type")}
	case "remove":
		op.Remove = (&catalog.Remove{At: key(), Dir: flip("dir")})
		if rarely("only") {
			op.Remove.Only = &catalog.FileVersion{File: ino()}
		}
	case "rename":
		op.Rename = &catalog.Rename{From: key(), To: key(), NoReplace: rarely("no replace"), Exchange: rarely("exchange")}
	case "chmod":
		op.SetAttr = &catalog.SetAttr{Ino: ino(), Permissions: new(rapid.Uint32Range(0, 0o777).Draw(t, "mode"))}
	case "xattr":
		op.SetXattr = &catalog.SetXattr{Ino: ino(), Name: "user.x", Remove: rarely("remove"), MustExist: rarely("old"), MustBeNew: rarely("new")}
		if !op.SetXattr.Remove {
			op.SetXattr.Value = []byte{byte(id)}
		}
	case "level":
		op.SetLevel = &catalog.SetLevel{Ino: ino(), Level: block.DefaultLevel + block.Level(id%8), Own: flip("own"), UnlessOwn: flip("unless own")}
	case "prepare":
		op.Prepare = &catalog.Prepare{Ino: ino(), Pending: catalog.Pending{Version: block.Version{ID: block.VersionID(id), Level: block.DefaultLevel}}}
		if rarely("only over") {
			op.Prepare.OnlyOver = new(block.VersionID)
		}
	case "resolve":
		versions := model.versions()
		version := rapid.SampledFrom(append(slices.Sorted(maps.Keys(versions)), missing)).Draw(t, "version")
		op.Resolve = &catalog.Resolve{Ino: versions[version], Version: version, Publish: !rarely("withdraw")}
	}
	return op
}

// entries returns the entries as they are stored.
func entries(c *catalog.Catalog) map[block.Ino]catalog.Entry {
	all := map[block.Ino]catalog.Entry{}
	for e := range c.Snapshot().Entries() {
		all[e.Ino] = *e
	}
	return all
}

func encode(t require.TestingT, s *catalog.Snapshot) []byte {
	var encoded bytes.Buffer
	require.NoError(t, s.Encode(&encoded))
	return encoded.Bytes()
}

// throughRecord returns a transaction as a master would read it from the journal.
func throughRecord(t require.TestingT, txn *catalog.Txn) *catalog.Txn {
	record, err := catalog.EncodeRecord(txn)
	require.NoError(t, err)
	decoded, err := catalog.DecodeRecord(record)
	require.NoError(t, err)
	return decoded
}

func requireMatches(t *rapid.T, model tree, c *catalog.Catalog) {
	require.Len(t, entries(c), len(model))
	for ino, want := range model {
		e := c.Get(catalog.Self(ino))
		require.Equal(t, e, c.Get(want.at))
		got := file{at: e.Key(), mode: e.Mode, xattr: string(e.Xattrs["user.x"]), level: e.Level, ownLevel: e.OwnLevel, version: e.Version.ID}
		if e.Pending != nil {
			got.pending = e.Pending.Version.ID
		}
		require.Equal(t, *want, got)
		children, subdirs := model.count(ino)
		require.Equal(t, [2]uint32{children, subdirs}, [2]uint32{e.Children, e.Subdirs})

		listed := slices.Collect(c.List(ino, ""))
		require.Len(t, listed, int(children))
		for i, child := range listed {
			require.True(t, slices.EqualFunc(listed[i+1:], slices.Collect(c.List(ino, child.Name)), same), "the listing after %q", child.Name)
		}
	}
	for id, ino := range model.versions() {
		require.Equal(t, c.Get(catalog.Self(ino)), c.FileOf(id))
		require.True(t, c.Has(id))
	}
}

func same(a, b *catalog.Entry) bool { return reflect.DeepEqual(a, b) }

// requireTouched checks that each entry of one state that the other lacks was announced.
func requireTouched(t require.TestingT, txn *catalog.Txn, state, other *catalog.Snapshot) {
	others := map[block.Ino]*catalog.Entry{}
	for e := range other.Entries() {
		others[e.Ino] = e
	}
	for e := range state.Entries() {
		announced := slices.Contains(txn.Touches(), e.Key()) || slices.Contains(txn.Touches(), catalog.Self(e.Ino)) ||
			slices.Contains(txn.Touches(), catalog.Everything(e.Parent))
		require.True(t, announced || same(others[e.Ino], e), "%v changed unannounced", e.Key())
	}
}

func applyToBoth(t *rapid.T, model tree, c *catalog.Catalog, txn *catalog.Txn) error {
	before, changes := c.Snapshot(), c.Position().Changes
	encoded, prechecked := encode(t, before), c.Precheck(txn)
	refusals, versions := model.apply(txn)
	result := c.Apply(throughRecord(t, txn))
	require.Equal(t, refusals == nil, c.Applied(txn.ID))
	require.Equal(t, encoded, encode(t, before), "an entry was changed in place")
	if refusals != nil {
		require.Contains(t, refusals, block.KindOf(result.Err))
		require.Error(t, result.Err)
		require.Equal(t, encoded, encode(t, c.Snapshot()), "a failure changed something")
	} else {
		require.NoError(t, errors.Join(prechecked, result.Err))
		require.Equal(t, changes+1, c.Position().Changes)
	}
	requireTouched(t, txn, before, c.Snapshot())
	requireTouched(t, txn, c.Snapshot(), before)

	left := model.versions()
	maps.DeleteFunc(versions, func(id block.VersionID, _ block.Ino) bool { return left[id] != 0 })
	require.ElementsMatch(t, slices.Collect(maps.Keys(versions)), result.Dropped)
	for _, id := range result.Dropped {
		require.Nil(t, c.FileOf(id))
		require.False(t, c.Has(id))
	}
	for id := range block.VersionID(maxDrawnOps) {
		id += block.VersionID(txn.ID)
		require.Equal(t, left[id] != 0, c.Keeps(id), "a version that the transaction may have prepared")
	}
	return result.Err
}

func TestRandomTransactionsMatchATree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, model := founded(t), tree{block.Root: {mode: syscall.S_IFDIR | 0o755}}
		id, done := uint64(block.Root), []*catalog.Txn{}
		change := func(t *rapid.T, ops int) {
			id += maxDrawnOps
			if txn := drawTxn(t, model, id, ops); applyToBoth(t, model, c, txn) == nil {
				done = append(done, txn)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"":                   func(t *rapid.T) { requireMatches(t, model, c) },
			"single operations":  func(t *rapid.T) { change(t, 1); change(t, 1) },
			"several operations": func(t *rapid.T) { change(t, rapid.IntRange(2, maxDrawnOps).Draw(t, "ops")) },
			"repeat or restore": func(t *rapid.T) {
				if len(done) == 0 || rapid.Bool().Draw(t, "restore") {
					encoded := encode(t, c.Snapshot())
					c = catalog.New()
					require.NoError(t, c.Restore(bytes.NewReader(encoded)))
					require.Equal(t, encoded, encode(t, c.Snapshot()))
					return
				}
				txn, before := rapid.SampledFrom(done).Draw(t, "again"), entries(c)
				require.NoError(t, c.Precheck(txn))
				require.Zero(t, c.Apply(txn))
				require.Equal(t, before, entries(c))
			},
		})
	})
}
