package node_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/blockfs/blockfs/node/files"
	"github.com/blockfs/blockfs/node/vfs"
)

var (
	noise = random(large + 100)
	// spans are offsets and lengths, around those at which paths part.
	spans  = rapid.SampledFrom([]int{0, 1, 5000, chunk, large - 50, large})
	levels = rapid.SampledFrom([]string{"MEMORY_AND_DISK", "DISK_ONLY_2", "MEMORY_ONLY", "MEMORY_ONLY_2", "MEMORY_AND_DISK_3", "DISK_ONLY"})
)

// editedFile is a file, and the bytes that it should have.
type editedFile struct {
	name string
	data []byte
}

func (f *editedFile) resize(size int) {
	f.data = append(f.data, make([]byte, max(size-len(f.data), 0))...)[:size]
}

func (f *editedFile) edit(t *rapid.T, m *member, h *files.Handle) {
	span, some := spans.Draw(t, "span"), noise[rapid.IntRange(0, 100).Draw(t, "noise"):]
	switch rapid.SampledFrom([]string{"append", "write", "truncate", "flush", "level", "read"}).Draw(t, "edit") {
	case "append":
		if len(f.data) > large {
			span = min(span, chunk)
		}
		m.write(h, some[:span])
		f.data = append(f.data, some[:span]...)
	case "write":
		require.NoError(t, h.Writer().WriteAt(ctx, some[:100], int64(span)))
		f.resize(max(len(f.data), span+100))
		copy(f.data[span:], some[:100])
	case "truncate":
		require.NoError(t, h.Writer().Truncate(ctx, int64(span)))
		f.resize(span)
	case "flush":
		require.NoError(t, h.Writer().Flush())
		m.write(h, some[:1]) // or the next step may wait for a close
		f.data = append(f.data, some[0])
	case "level":
		m.setLevel(f.name, levels.Draw(t, "level"))
		m.write(h, some[:1])
		f.data = append(f.data, some[0])
	case "read":
		m.requireReads(h, f.data)
	}
}

func TestRandomEditsFromAllNodesMatchALocalFile(t *testing.T) {
	c, files := newCluster(t), 0
	_, _, _ = c.add("a"), c.add("b"), c.add("c")
	rapid.Check(t, func(t *rapid.T) {
		anyNode := func(t *rapid.T) *member {
			m := *c.members[rapid.IntRange(0, len(c.members)-1).Draw(t, "node")]
			m.t = t
			return &m
		}
		files++
		f := &editedFile{fmt.Sprint("file", files), slices.Clone(noise[:rapid.SampledFrom([]int{large, 10}).Draw(t, "size")])}
		anyNode(t).setLevel("/", levels.Draw(t, "level"))
		anyNode(t).put(f.name, f.data)
		defer c.members[0].remove(f.name)
		t.Repeat(map[string]func(*rapid.T){
			"read":  func(t *rapid.T) { anyNode(t).requireHas(f.name, f.data) },
			"level": func(t *rapid.T) { anyNode(t).setLevel(f.name, levels.Draw(t, "level")) },
			"edit": func(t *rapid.T) {
				m := anyNode(t)
				h := m.open(f.name, vfs.Access{Read: true, Write: true})
				defer h.Close()
				for range rapid.IntRange(1, 4).Draw(t, "edits") {
					f.edit(t, m, h)
				}
				require.NoError(t, h.Writer().Flush())
			},
		})
		anyNode(t).requireHas(f.name, f.data)
	})
}
