package store

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/blockfs/blockfs/internal/block"
)

// model is a store, and what it should hold. Its exported methods are the steps
// of the test.
type model struct {
	f        *fixture
	copies   map[block.VersionID]*modelCopy
	drafts   []*modelDraft
	readers  []modelReader
	reported map[block.VersionID]block.Copy
}

type modelCopy struct {
	block.Version
	role block.Role
	data []byte
}

type modelDraft struct {
	*Writer
	level  block.Level
	data   []byte
	nextID block.VersionID
	sealed block.VersionID
}

type modelReader struct {
	*Reader
	of          *modelCopy
	passthrough bool
}

var (
	noise  = random(2 * block.ChunkSize)
	levels = rapid.SampledFrom([]block.Level{memoryOnly, memoryAndDisk, diskOnly})
	// spans are offsets and lengths: mostly small, and else at the edge of a chunk.
	spans = rapid.OneOf(rapid.IntRange(0, 3*page), rapid.SampledFrom([]int{0, 1, page, page + 1, 2 * page, 5 * page, block.ChunkSize}))
)

func drawBytes(t *rapid.T) []byte {
	return noise[rapid.IntRange(0, page).Draw(t, "noise"):][:spans.Draw(t, "length")]
}

func pick[T any](t *rapid.T, from []T, suits func(T) bool) T {
	from = slices.DeleteFunc(slices.Clone(from), func(item T) bool { return !suits(item) })
	if len(from) == 0 {
		t.Skip("nothing to pick")
	}
	return from[rapid.IntRange(0, len(from)-1).Draw(t, "pick")]
}

func (m *model) pickDraft(t *rapid.T, sealed bool) *modelDraft {
	return pick(t, m.drafts, func(d *modelDraft) bool { return (d.sealed != 0) == sealed })
}

// pickCopy picks one whose draft has ended.
func (m *model) pickCopy(t *rapid.T) *modelCopy {
	return m.copies[pick(t, slices.Sorted(maps.Keys(m.copies)), func(id block.VersionID) bool { return !m.drafted(id) })]
}

func (m *model) drafted(id block.VersionID) bool {
	return slices.ContainsFunc(m.drafts, func(d *modelDraft) bool { return d.sealed == id })
}

// accepted allows no error but a lack of room.
func accepted(t *rapid.T, err error) bool {
	if err != nil {
		require.ErrorIs(t, err, block.ErrNoSpace)
	}
	return err == nil
}

func (m *model) drawSpec(t *rapid.T) Spec {
	rdd := block.RDD{Dir: block.Ino(rapid.IntRange(0, 2).Draw(t, "rdd"))}
	return Spec{Version: m.f.newID(), Level: levels.Draw(t, "level"), RDD: rdd, Incoming: rapid.Bool().Draw(t, "incoming")}
}

func (m *model) Put(t *rapid.T) {
	spec, data := m.drawSpec(t), drawBytes(t)
	spec.Role = rapid.SampledFrom([]block.Role{block.Replica, block.Cached}).Draw(t, "role")
	if v, err := m.f.tryPut(spec, data); accepted(t, err) {
		m.copies[v.ID] = &modelCopy{v, spec.Role, data}
	}
}

// limitDrafts keeps the steps on few drafts, so that each goes through many.
func (m *model) limitDrafts(t *rapid.T) {
	if len(m.drafts) == 2 {
		t.Skip("enough drafts")
	}
}

func (m *model) Create(t *rapid.T) {
	m.limitDrafts(t)
	spec := m.drawSpec(t)
	if d, err := m.f.Create(spec); accepted(t, err) {
		m.drafts = append(m.drafts, &modelDraft{Writer: d, level: spec.Level, nextID: spec.Version})
	}
}

func (m *model) Extend(t *rapid.T) {
	m.limitDrafts(t)
	c, spec := m.pickCopy(t), m.drawSpec(t)
	if spec.Replaces = c.ID; !rapid.Bool().Draw(t, "at another level") {
		spec.Level = c.Level
	}
	base := m.f.reader(c.Version)
	defer base.Close()
	if d, err := m.f.Extend(base, c.Version, spec); accepted(t, err) {
		m.drafts = append(m.drafts, &modelDraft{Writer: d, level: spec.Level, data: slices.Clone(c.data), nextID: spec.Version})
		m.drafts[len(m.drafts)-1].append(t)
	}
}

func (d *modelDraft) resize(size int) {
	d.data = append(d.data, make([]byte, max(size-len(d.data), 0))...)[:size]
}

func (m *model) Append(t *rapid.T) { m.pickDraft(t, false).append(t) }

func (d *modelDraft) append(t *rapid.T) {
	if data := drawBytes(t); accepted(t, d.WriteAt(data, AtEnd)) {
		d.data = append(d.data, data...)
	}
}

func (m *model) Write(t *rapid.T) {
	d, data, offset := m.pickDraft(t, false), drawBytes(t), spans.Draw(t, "offset")
	if len(data) > 0 && accepted(t, d.WriteAt(data, int64(offset))) {
		d.resize(max(len(d.data), offset+len(data)))
		copy(d.data[offset:], data)
	}
}

func (m *model) Truncate(t *rapid.T) {
	if d, size := m.pickDraft(t, false), spans.Draw(t, "size"); accepted(t, d.Truncate(int64(size))) {
		d.resize(size)
	}
}

func (m *model) Seal(t *rapid.T) {
	d := m.pickDraft(t, false)
	v := versionOf(d.nextID, d.level, d.data)
	d.nextID = m.f.newID()
	size, sums, err := d.Sum()
	require.NoError(t, err)
	require.Equal(t, v, block.Version{ID: v.ID, Size: size, Level: d.level, Sums: sums})
	if accepted(t, d.Seal(v.ID)) {
		d.sealed, m.copies[v.ID] = v.ID, &modelCopy{v, block.Replica, d.data}
	} else {
		require.False(t, d.level.Disk(), "bytes accepted on disk were refused")
	}
}

func (m *model) Unseal(t *rapid.T) {
	d := m.pickDraft(t, true)
	d.Unseal()
	delete(m.copies, d.sealed)
	d.sealed = 0
}

func (m *model) CloseDraft(t *rapid.T) {
	d := pick(t, m.drafts, func(*modelDraft) bool { return true })
	d.close(t)
	m.drafts = slices.DeleteFunc(m.drafts, func(other *modelDraft) bool { return other == d })
}

func (m *model) Open(t *rapid.T) {
	c := m.pickCopy(t)
	r := m.f.reader(c.Version)
	m.readers = append(m.readers, modelReader{r, c, rapid.Bool().Draw(t, "passthrough") && r.TryPassthrough()})
}

func (m *model) CloseReader(t *rapid.T) {
	r := pick(t, m.readers, func(modelReader) bool { return true })
	r.close(t)
	m.readers = slices.DeleteFunc(m.readers, func(other modelReader) bool { return other == r })
}

func (m *model) Drop(t *rapid.T) {
	id := m.pickCopy(t).ID
	m.f.Drop(id)
	delete(m.copies, id)
}

func (m *model) Restart(t *rapid.T) {
	if rapid.IntRange(0, 7).Draw(t, "rarely") != 7 {
		t.Skip("restarts would leave drafts no time to develop")
	}
	m.audit(t)
	m.f.restart()
	clear(m.reported)
	maps.DeleteFunc(m.copies, func(_ block.VersionID, c *modelCopy) bool { return c.evictable() })
}

func TestRandomOperationsMatchAModel(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		memory := rapid.SampledFrom([]int64{8 * page, 3 * block.ChunkSize}).Draw(rt, "memory")
		m := &model{
			f:        openFixture(rt, t.TempDir(), block.Space{Memory: memory}),
			copies:   map[block.VersionID]*modelCopy{},
			reported: map[block.VersionID]block.Copy{},
		}
		defer m.f.close()
		rt.Repeat(rapid.StateMachineActions(m))
		m.audit(rt)
		m.f.Drop(slices.Collect(maps.Keys(m.copies))...)
		m.f.requireEmpty()
	})
}
