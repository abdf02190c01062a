package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/blockfs/blockfs/internal/block"
)

const page = 4096

var (
	memoryOnly    = level("MEMORY_ONLY")
	memoryAndDisk = level("MEMORY_AND_DISK")
	diskOnly      = level("DISK_ONLY")
)

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.checks", "60"), flag.Set("rapid.steps", "100"), flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

func level(name string) block.Level {
	l, err := block.ParseLevel(name)
	if err != nil {
		panic(err)
	}
	return l
}

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

// versionOf describes some bytes without the store's help.
func versionOf(id block.VersionID, l block.Level, data []byte) block.Version {
	size := int64(len(data))
	v := block.Version{ID: id, Size: size, Level: l, Sums: block.MakeSums(size)}
	for chunk := range block.Chunks(size) {
		offset, length := block.ChunkSpan(size, chunk)
		v.Sums.Set(chunk, block.SumOf(data[offset:][:length]))
	}
	return v
}

// fixture is a store with one disk.
type fixture struct {
	*Store
	t      require.TestingT
	cfg    Config
	lastID block.VersionID
	roots  []*os.File // of the volumes in memory, for the paths that files returns
}

func openFixture(t require.TestingT, dir string, budget block.Space) *fixture {
	f := &fixture{t: t, cfg: Config{
		Cluster: "cluster", Node: block.NodeID(rand.Text()), Log: slog.New(slog.DiscardHandler),
		State: dir, Memory: budget.Memory, Disks: []Disk{{Dir: dir, Budget: cmp.Or(budget.Disk, 64<<20)}},
	}}
	f.open()
	return f
}

func newFixture(t *testing.T, budget block.Space) *fixture {
	f := openFixture(t, t.TempDir(), budget)
	t.Cleanup(f.close)
	return f
}

func (f *fixture) open() {
	var err error
	f.Store, err = Open(f.cfg)
	require.NoError(f.t, err)
}

func (f *fixture) close() {
	for _, root := range f.roots {
		root.Close()
	}
	f.roots = nil
	if f.Store != nil {
		require.NoError(f.t, f.Close())
		f.Store = nil
	}
}

func (f *fixture) restart() {
	f.close()
	f.open()
}

func (f *fixture) newID() block.VersionID {
	f.lastID++
	return f.lastID
}

func (f *fixture) tryPut(spec Spec, data []byte) (block.Version, error) {
	spec.Version = cmp.Or(spec.Version, f.newID())
	if spec.Role == block.Cached {
		spec.Incoming, spec.Size = true, int64(len(data))
	}
	v := versionOf(spec.Version, spec.Level, data)
	d, err := f.Create(spec)
	if err != nil {
		return v, err
	}
	defer d.Close()
	if err := d.WriteAt(data, 0); err != nil {
		return v, err
	}
	return v, d.Seal(v.ID)
}

func (f *fixture) put(spec Spec, data []byte) block.Version {
	v, err := f.tryPut(spec, data)
	require.NoError(f.t, err)
	return v
}

// extend starts a draft from a version, and returns the id to seal it as.
func (f *fixture) extend(v block.Version) (*Writer, block.VersionID) {
	base, id := f.reader(v), f.newID()
	defer base.Close()
	d, err := f.Extend(base, v, Spec{Version: id, Level: v.Level})
	require.NoError(f.t, err)
	return d, id
}

func (f *fixture) reader(v block.Version) *Reader {
	r, err := f.Open(v, block.RDD{})
	require.NoError(f.t, err)
	return r
}

// requireCopy checks the bytes of a copy, and does not count as a promotion.
func (f *fixture) requireCopy(id block.VersionID, want []byte) {
	r, err := f.OpenUnchecked(id, int64(len(want)))
	require.NoError(f.t, err)
	defer r.Close()
	requireStartsWith(f.t, r.File, want)
}

func requireStartsWith(t require.TestingT, file *os.File, want []byte) {
	got := make([]byte, len(want))
	_, err := file.ReadAt(got, 0)
	require.NoError(t, err)
	require.True(t, string(want) == string(got), "%s has the wrong bytes", file.Name())
}

func (f *fixture) diskDir() string { return filepath.Join(f.cfg.Disks[0].Dir, "blocks") }

// files lists the files of copies and drafts in a tier.
func (f *fixture) files(tier block.Tiers) []string {
	if tier == block.Disk {
		return f.filesIn(f.diskDir())
	}
	var names []string
	for _, v := range f.memory.all() {
		root, err := v.Path(".").Open(os.O_RDONLY)
		require.NoError(f.t, err)
		f.roots = append(f.roots, root)
		names = append(names, f.filesIn(fmt.Sprintf("/proc/self/fd/%d", root.Fd()))...) // a tmpfs has no other path
	}
	return names
}

func (f *fixture) filesIn(dir string) []string {
	names, err := fs.Glob(os.DirFS(dir), "*/*")
	require.NoError(f.t, err)
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}

func (f *fixture) requireEmpty() {
	require.Zero(f.t, f.Usage().Used)
	require.Empty(f.t, f.files(block.Memory))
	require.Empty(f.t, f.files(block.Disk))
}
