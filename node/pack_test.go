package node_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/node/vfs"
)

// text shrinks to about half, and no two parts of it are alike.
func text(size int) []byte {
	var data []byte
	for dice := rand.New(rand.NewPCG(1, 2)); len(data) < size; {
		data = fmt.Appendf(data, "%016x %s\n", dice.Uint64(), "is followed by the same words")
	}
	return data[:size]
}

func compressed(file vfs.File) bool { return file.Version.Uncompressed != 0 }

// requireRandomReads reads at and around the edges of frames, and anywhere else.
func (m *member) requireRandomReads(name string, want []byte) {
	const frame = 256 << 10
	h, dice := m.open(name, toRead), rand.New(rand.NewPCG(3, 4))
	defer h.Close()
	for i := range 30 {
		offset, got := dice.IntN(len(want)), make([]byte, 1+dice.IntN(frame+frame/2))
		if i%2 == 0 {
			offset = min(max(offset/frame*frame+dice.IntN(3)-1, 0), len(want))
		}
		n, err := h.ReadAt(ctx, got, int64(offset))
		require.NoError(m.t, err)
		require.True(m.t, bytes.Equal(want[offset:min(offset+len(got), len(want))], got[:n]), "%d bytes at %d of %d", len(got), offset, len(want))
	}
}

func TestCompressedVersionsAreReadAtAnyOffset(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	a.setLevel("/", "MEMORY_AND_DISK_SER")
	a.put("x", nil)
	for _, data := range [][]byte{text(20_000), text(chunk), append(text(2*chunk+1), random(4*chunk)...)} {
		a.rewrite("x", data)
		require.True(t, compressed(a.stat("x")))
		b.requireRandomReads("x", data)
		a.requireRandomReads("x", data)
	}
}

func TestWhatDoesNotShrinkIsStoredRaw(t *testing.T) {
	a := newCluster(t).add("a")
	a.setLevel("/", "MEMORY_ONLY_SER")
	a.put("x", nil)
	for _, data := range [][]byte{nil, text(100), random(chunk)} {
		a.rewrite("x", data)
		require.False(t, compressed(a.stat("x")))
		a.requireHas("x", data)
	}
}

func TestLevelChangesAndAppendsConvert(t *testing.T) {
	c, data := newCluster(t), text(chunk/2)
	a, b := c.add("a"), c.add("b")
	a.put("x", data)
	b.setLevel("x", "MEMORY_AND_DISK_SER_2")
	require.True(t, compressed(a.stat("x")))

	a.finish(a.open("x", toAmend), []byte("more"))
	data = append(data, "more"...)
	require.True(t, compressed(b.stat("x")))
	b.requireHas("x", data)

	a.setLevel("x", "DISK_ONLY")
	require.False(t, compressed(b.stat("x")))
	b.requireHas("x", data)
}
