package index

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

const page = layout.PageSize

var (
	memoryOnly    = level("MEMORY_ONLY")
	memoryAndDisk = level("MEMORY_AND_DISK")
	diskOnly      = level("DISK_ONLY")
	plenty        = Space{Bytes: 1 << 40, Inodes: 1 << 30}
)

func level(name string) block.Level {
	l, err := block.ParseLevel(name)
	if err != nil {
		panic(err)
	}
	return l
}

type fakeDevice struct{ hung bool }

func (d *fakeDevice) Hung() bool     { return d.hung }
func (d *fakeDevice) String() string { return "device" }

// fixture is an index whose disks are all in service, and have no files behind them.
type fixture struct {
	*Index
	t        *testing.T
	tmpfs    *Volume
	volumes  []*Volume
	resident map[*File]bool
	deleted  []block.VersionID
	lastID   block.VersionID
}

func newFixture(t *testing.T, memory int64, disks ...int64) *fixture {
	f := &fixture{t: t, resident: map[*File]bool{}}
	f.Index = New(Config{Memory: memory, Disks: disks, OnResidency: func(file *File, resident bool, _ int64) { f.resident[file] = resident }})
	f.tmpfs = f.NewMemoryVolume(&fakeDevice{})
	for number := range disks {
		f.volumes = append(f.volumes, f.attach(number))
	}
	return f
}

func (f *fixture) attach(number int, found ...block.VersionID) *Volume {
	v := f.NewDiskVolume(number, &fakeDevice{}, Space{Inodes: 10})
	f.SetMeasured(v, plenty)
	var replicas []Replica
	for _, id := range found {
		replicas = append(replicas, Replica{layout.Name{Version: id}, page})
	}
	f.carryOut(f.AttachDisk(number, v, replicas))
	return v
}

func setHung(v *Volume, hung bool) { v.Device().(*fakeDevice).hung = hung }

func (f *fixture) carryOut(deletions Deletions) {
	for _, d := range deletions {
		for _, name := range d.Names {
			f.deleted = append(f.deleted, name.Version)
		}
		f.Deleted(d)
	}
}

func (f *fixture) tryStart(spec Spec, p Placement) (*Draft, error) {
	if spec.Version == 0 {
		f.lastID++
		spec.Version = f.lastID
	}
	p.Memory = f.tmpfs
	d, evictions, err := f.NewDraft(spec, p)
	f.carryOut(evictions)
	return d, err
}

func (f *fixture) start(spec Spec, p Placement) *Draft {
	d, err := f.tryStart(spec, p)
	require.NoError(f.t, err)
	return d
}

func infoOf(size int64) FileInfo { return FileInfo{Stamp{Inode: 1, Size: size}, layout.RoundUp(size)} }

func (f *fixture) sealAndClose(d *Draft, content Content) block.VersionID {
	deletions, err := f.Seal(d, d.Name().Version, content)
	require.NoError(f.t, err)
	f.carryOut(deletions)
	f.carryOut(f.CloseDraft(d))
	return d.Sealed()
}

func (f *fixture) put(spec Spec, size int64) block.VersionID {
	return f.sealAndClose(f.start(spec, Placement{Size: size}), Content{FileInfo: infoOf(size)})
}

// open acquires a copy whose file is as put left it.
func (f *fixture) open(id block.VersionID, size int64) Copy {
	c, ok := f.Acquire(id, size)
	require.True(f.t, ok)
	c.Stamp = infoOf(size).Stamp
	return c
}

func (f *fixture) tiers(id block.VersionID) string { return f.State(id).Tiers.String() }
