// Package storetest gives the tests of a node's parts a real store, and versions to put in it.
package storetest

import (
	"crypto/rand"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store"
)

// Log discards everything.
var Log = slog.New(slog.DiscardHandler)

// Open returns a store with so many bytes in each tier, which is closed with the test.
func Open(t testing.TB, budget int64) *store.Store {
	t.Helper()
	dir := t.TempDir()
	s, err := store.Open(store.Config{
		Cluster: "test", Node: block.NodeID(rand.Text()), Memory: budget, Disks: []store.Disk{{Dir: dir, Budget: budget}}, State: dir, Log: Log,
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// Random returns bytes with no holes in them.
func Random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

// Version describes some bytes, at the level DISK_ONLY.
func Version(id block.VersionID, data []byte) block.Version {
	size := int64(len(data))
	v := block.Version{ID: id, Level: block.DefaultLevel.DiskOnly(), Size: size, Sums: block.MakeSums(size)}
	for chunk := range block.Chunks(size) {
		offset, length := block.ChunkSpan(size, chunk)
		v.Sums.Set(chunk, block.SumOf(data[offset:][:length]))
	}
	return v
}

// Write starts a copy with some bytes. It is closed with the test.
func Write(t testing.TB, s *store.Store, spec store.Spec, data []byte) *store.Writer {
	t.Helper()
	w, err := s.Create(spec)
	require.NoError(t, err)
	t.Cleanup(w.Close)
	require.NoError(t, w.WriteAt(data, 0))
	return w
}

// Put stores a copy of a version with some bytes, which need not be the version's.
func Put(t testing.TB, s *store.Store, v block.Version, role block.Role, data []byte) {
	t.Helper()
	w, err := s.Create(store.Spec{Version: v.ID, Level: v.Level, Role: role, Incoming: true, Size: v.Size})
	require.NoError(t, err)
	defer w.Close()
	require.NoError(t, w.WriteAt(data, 0))
	require.NoError(t, w.Seal(v.ID))
}

// RequireCopy checks that a store has a good copy of a version, in a role.
func RequireCopy(t testing.TB, s *store.Store, v block.Version, role block.Role) {
	t.Helper()
	r, err := s.OpenUnchecked(v.ID, v.Size)
	require.NoError(t, err)
	defer r.Close()
	require.NoError(t, r.Verify(v))
	require.Equal(t, role, s.State(v.ID).Role)
}
