package store

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"syscall"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/blockfs/blockfs/internal/block"
)

func (c *modelCopy) evictable() bool { return c.role == block.Cached || !c.Level.Disk() }

// Check runs after every step.
func (m *model) Check(t *rapid.T) {
	used, budget := m.f.Usage().Used, m.f.Capacity()
	require.LessOrEqual(t, used.Memory, budget.Memory)
	require.LessOrEqual(t, used.Disk, budget.Disk)

	changes, digest := m.f.Changes()
	for _, c := range changes {
		if m.reported[c.Version] = c; c.Tiers == 0 {
			delete(m.reported, c.Version)
		}
	}
	for id, c := range m.reported {
		digest.Toggle(c)
		require.Equal(t, m.f.State(id), c)
	}
	require.Zero(t, digest, "the digest is not that of what was reported")

	for id, c := range m.copies {
		if state, held := m.reported[id]; held {
			require.Equal(t, c.role, state.Role)
			require.True(t, c.evictable() || state.Tiers&block.Disk != 0, "a replica is not on disk")
			continue
		}
		require.True(t, c.evictable(), "a replica on disk was lost")
		open := m.drafted(id) || slices.ContainsFunc(m.readers, func(r modelReader) bool { return r.of == c })
		require.False(t, open, "an open copy was evicted")
		delete(m.copies, id)
	}
	require.Len(t, m.reported, len(m.copies))
}

func (d *modelDraft) close(t *rapid.T) {
	size, _, err := d.Stat()
	require.NoError(t, err)
	require.EqualValues(t, len(d.data), size)
	requireStartsWith(t, d.File(), d.data)
	d.Close()
}

func (r modelReader) close(t *rapid.T) {
	requireStartsWith(t, r.File, r.of.data)
	info, err := r.File.Stat()
	require.NoError(t, err)
	require.True(t, !r.passthrough || info.Size() == r.of.Size, "a file grew while the kernel served it")
	r.Close()
}

func (m *model) closeAll(t *rapid.T) {
	for _, d := range m.drafts {
		d.close(t)
	}
	for _, r := range m.readers {
		r.close(t)
	}
	m.drafts, m.readers = nil, nil
}

// audit closes everything: the copies, their files and their charges must all agree.
func (m *model) audit(t *rapid.T) {
	m.closeAll(t)
	m.Check(t)
	_, digest := m.f.Changes()
	all, digestOfAll := m.f.All()
	require.ElementsMatch(t, slices.Collect(maps.Values(m.reported)), all)
	require.Equal(t, digest, digestOfAll)

	var most block.Space // if no file were shared or had holes
	for id, c := range m.copies {
		m.f.requireCopy(id, c.data)
		r, err := m.f.OpenUnchecked(id, c.Size)
		require.NoError(t, err)
		require.NoError(t, r.Verify(c.Version))
		info, err := r.File.Stat()
		require.NoError(t, err)
		r.Close()
		charge := max((info.Size()+page-1)/page, 1) * page
		if m.reported[id].Tiers&block.Memory != 0 {
			most.Memory += charge
		}
		if m.reported[id].Tiers&block.Disk != 0 {
			most.Disk += charge
		}
	}
	inMemory, onDisk, used := m.f.files(block.Memory), m.f.files(block.Disk), m.f.Usage().Used
	require.Len(t, slices.Concat(inMemory, onDisk), len(m.copies), "files")
	require.LessOrEqual(t, used.Memory, most.Memory, "memory is overcharged")
	require.LessOrEqual(t, used.Disk, most.Disk, "the disk is overcharged")
	require.GreaterOrEqual(t, used.Memory, dataIn(t, inMemory), "memory is undercharged")
	require.GreaterOrEqual(t, used.Disk, dataIn(t, onDisk), "the disk is undercharged")
}

// dataIn measures the pages of some files that cannot be holes.
func dataIn(t *rapid.T, paths []string) (total int64) {
	seen, zeros := map[uint64]bool{}, make([]byte, page)
	for _, path := range paths {
		var st syscall.Stat_t
		require.NoError(t, syscall.Stat(path, &st))
		if seen[st.Ino] {
			continue
		}
		seen[st.Ino] = true
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		for piece := range slices.Chunk(data, page) {
			if !bytes.HasPrefix(zeros, piece) {
				total += page
			}
		}
	}
	return total
}
