package node_test

import (
	"bytes"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/files"
	"github.com/blockfs/blockfs/node/vfs"
)

// The methods here do what programs do, to files in the root.

var (
	toRead    = vfs.Access{Read: true}
	toAmend   = vfs.Access{Write: true}
	toRewrite = vfs.Access{Write: true, Truncate: true}
)

func inRoot(name string) catalog.Key { return catalog.Key{Dir: block.Root, Name: name} }

func (m *member) stat(name string) vfs.File {
	file, err := m.Files().Names.Lookup(ctx, inRoot(name))
	require.NoError(m.t, err)
	return file
}

func (m *member) setLevel(name, text string) {
	level, err := block.ParseLevel(text)
	require.NoError(m.t, err)
	key := inRoot(name)
	if name == "/" {
		key = catalog.Self(block.Root)
	}
	file, err := m.Files().Names.Lookup(ctx, key)
	require.NoError(m.t, err)
	require.NoError(m.t, m.Files().Attributes.SetLevel(ctx, file.Entry, level))
}

func (m *member) create(name string) *files.Handle {
	_, h, err := m.Files().Opener.Create(ctx, inRoot(name), syscall.S_IFREG|0o644, vfs.Owner{}, toRewrite)
	require.NoError(m.t, err)
	return h
}

func (m *member) open(name string, access vfs.Access) *files.Handle {
	h, err := m.Files().Opener.Open(ctx, m.stat(name).Ino, access)
	require.NoError(m.t, err)
	return h
}

func (m *member) write(h *files.Handle, data []byte) {
	require.NoError(m.t, h.Writer().Append(ctx, data))
}

// lastClose is a flush, and the release that follows it.
func lastClose(h *files.Handle) error {
	defer h.Close()
	return h.Writer().Flush()
}

func (m *member) finish(h *files.Handle, data []byte) {
	m.write(h, data)
	require.NoError(m.t, lastClose(h))
}

func (m *member) put(name string, data []byte) { m.finish(m.create(name), data) }

func (m *member) rewrite(name string, data []byte) { m.finish(m.open(name, toRewrite), data) }

func (m *member) remove(name string) {
	require.NoError(m.t, m.Files().Names.Remove(ctx, inRoot(name), false))
}

// requireReads reads a handle to its end, in pieces that straddle chunks.
func (m *member) requireReads(h *files.Handle, want []byte) {
	buffer := make([]byte, 300_000)
	for offset := 0; offset <= len(want); offset += len(buffer) {
		n, err := h.ReadAt(ctx, buffer, int64(offset))
		require.NoError(m.t, err)
		require.True(m.t, bytes.Equal(want[offset:min(offset+len(buffer), len(want))], buffer[:n]), "node %s read wrong bytes from %d on", m.cfg.Name, offset)
	}
}

func (m *member) requireHas(name string, want []byte) {
	require.EqualValues(m.t, len(want), m.stat(name).Size)
	h := m.open(name, toRead)
	defer h.Close()
	m.requireReads(h, want)
}

// copies lists a block's copies as "NODE ROLE".
func (m *member) copies(name string) (copies []string) {
	located, err := m.Commands().Locate(ctx, inRoot(name), false)
	require.NoError(m.t, err)
	for _, l := range located.Copies {
		copies = append(copies, l.Node.Name+" "+l.Role.String())
	}
	return copies
}
