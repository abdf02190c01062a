package xattr

import (
	"context"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

var owner, stranger = rights.Caller{UID: 1000}, rights.Caller{UID: 1001}

// fakeNode has one file, which inherits nothing.
type fakeNode struct {
	Node
	entry catalog.Entry
}

func (n *fakeNode) Lookup(context.Context, catalog.Key) (vfs.File, error) {
	return vfs.File{Entry: &n.entry}, nil
}

func (n *fakeNode) Pinned(context.Context, block.Ino) (bool, error) { return n.entry.Pinned, nil }

func (n *fakeNode) SetPin(_ context.Context, _ *catalog.Entry, pinned bool) error {
	n.entry.Pinned = pinned
	return nil
}

func (n *fakeNode) SetTTL(_ context.Context, _ block.Ino, ttl *block.TTL) error {
	n.entry.TTL, n.entry.OwnTTL = ttl, ttl != nil
	return nil
}

func setUp() (Attributes, *catalog.Entry) {
	node := new(fakeNode)
	node.entry.Name, node.entry.Mode, node.entry.UID = "rdd_3_7", syscall.S_IFREG|0o666, owner.UID
	return Attributes{Node: node}, &node.entry
}

func TestABuiltinAttributeBehavesAsAStoredOne(t *testing.T) {
	const pin = "user.blockfs.pin"
	attrs, entry := setUp()
	ctx := t.Context()
	_, err := attrs.Get(ctx, entry, pin)
	require.ErrorIs(t, err, block.ErrNoAttribute)
	require.ErrorIs(t, attrs.Change(ctx, stranger, catalog.SetXattr{Name: pin, Remove: true}), block.ErrNoAttribute)
	require.ErrorIs(t, attrs.Change(ctx, stranger, catalog.SetXattr{Name: pin, Value: []byte("yes")}), block.ErrInvalid)

	set := catalog.SetXattr{Name: pin, Value: []byte("1\n"), MustBeNew: true}
	require.NoError(t, attrs.Change(ctx, stranger, set))
	require.ErrorIs(t, attrs.Change(ctx, stranger, set), block.ErrExists)
	value, err := attrs.Get(ctx, entry, pin)
	require.NoError(t, err)
	require.Equal(t, "1", string(value))

	entry.Xattrs = map[string][]byte{"user.z": nil, "user.a": nil}
	require.Equal(t, "user.a\x00user.blockfs.pin\x00user.z\x00", string(List(entry)))
	require.NoError(t, attrs.Change(ctx, stranger, catalog.SetXattr{Name: pin, Remove: true}))
	require.Equal(t, "user.a\x00user.z\x00", string(List(entry)))
}

func TestOnlyTheOwnerSetsATimeToLive(t *testing.T) {
	attrs, entry := setUp()
	set := catalog.SetXattr{Name: "user.blockfs.ttl", Value: []byte("1h")}
	require.ErrorIs(t, attrs.Change(t.Context(), stranger, set), rights.ErrNotOwner)
	require.Nil(t, entry.TTL)
	require.NoError(t, attrs.Change(t.Context(), owner, set))
	require.Equal(t, "1h", entry.TTL.Text)
}

func TestNamesThatCannotBeSetSayWhy(t *testing.T) {
	attrs, _ := setUp()
	change := func(name string) error { return attrs.Change(t.Context(), owner, catalog.SetXattr{Name: name}) }
	require.EqualError(t, change("user.blockfs.id"), "user.blockfs.id is read-only")
	require.EqualError(t, change("user.blockfs.levl"), `attribute "user.blockfs.levl": want level, pin, ttl or atomic after "user.blockfs."`)
	require.ErrorIs(t, change("trusted.x"), block.ErrUnsupported)
}
