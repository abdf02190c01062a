package ioctl

import (
	"bytes"
	"context"
	"encoding/binary"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/command"
)

var root, user = rights.Caller{}, rights.Caller{UID: 70001, GID: 70001}

type fakeNode struct {
	Cluster
	Blocks
	backup   []byte
	reserved int64
	removed  catalog.RemoveGroup
	checkEnd chan error
}

func (n *fakeNode) Backup(context.Context) ([]byte, error) { return n.backup, nil }

func (n *fakeNode) Reserve(size int64) (func(), error) {
	n.reserved += size
	return func() { n.reserved -= size }, nil
}

func (n *fakeNode) RemoveGroup(_ context.Context, remove catalog.RemoveGroup) error {
	n.removed = remove
	return nil
}

func (n *fakeNode) Fsck(ctx context.Context, _ bool, progress func(done, total int)) (proto.FsckReport, error) {
	progress(1, 2)
	<-ctx.Done()
	n.checkEnd <- ctx.Err()
	return proto.FsckReport{}, ctx.Err()
}

func (*fakeNode) LocateMatching(_ context.Context, _ block.Ino, matches func(string) bool, _ bool) (found []command.Located, _ error) {
	for name, mode := range map[string]uint32{"public": 0o644, "private": 0o600, "other": 0o644} {
		if matches(name) {
			found = append(found, command.Located{Entry: rootsEntry(name, mode)})
		}
	}
	return found, nil
}

func rootsEntry(name string, mode uint32) *catalog.Entry {
	e := new(catalog.Entry)
	e.Name, e.Mode = name, mode
	return e
}

// descriptor is a directory that a caller has open.
type descriptor struct {
	server  *Server
	session Session
	caller  rights.Caller
	mode    uint32
}

func openDir(node *fakeNode, caller rights.Caller, mode uint32) *descriptor {
	return &descriptor{server: &Server{Node: Node{Cluster: node, Blocks: node}, Tickets: new(Tickets)}, caller: caller, mode: mode}
}

// ioctl returns the whole page of a reply, which began with another request's bytes in it.
func (d *descriptor) ioctl(ctx context.Context, number uint32, request []byte) (page []byte, n int, err error) {
	page = bytes.Repeat([]byte{0xff}, control.PageSize)
	n, err = d.server.Serve(ctx, &d.session, Request{
		Ioctl: number, Caller: d.caller, In: request, Out: page,
		Entry: func(context.Context) (*catalog.Entry, error) { return rootsEntry("dir", d.mode), nil },
	})
	return page, n, err
}

func run[Req, Rep any](t *testing.T, d *descriptor, c control.Command[Req, Rep], req Req) (Rep, error) {
	body, err := codec.Marshal(req)
	require.NoError(t, err)
	var encoded []byte
	for number := c.Number; len(encoded)%control.PageSize == 0; number = control.More {
		page, n, err := d.ioctl(t.Context(), number.Ioctl(), append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
		require.NoError(t, err)
		require.Equal(t, make([]byte, len(page)-n), page[n:])
		encoded = append(encoded, page[:n]...)
	}
	reply, err := codec.Unmarshal[struct {
		Value Rep
		Err   *block.Error
	}](encoded)
	require.NoError(t, err)
	if reply.Err != nil {
		return reply.Value, reply.Err
	}
	return reply.Value, nil
}

func TestOtherIoctlsAreNoCommands(t *testing.T) {
	for _, number := range []uint32{syscall.TCGETS, control.Number(200).Ioctl(), control.Take.Number.Ioctl()} {
		_, _, err := openDir(nil, root, 0o777).ioctl(t.Context(), number, nil)
		require.ErrorIs(t, err, ErrNoCommand, "%#x", number)
	}
}

func TestOnlyAnOperatorGetsABackupInPages(t *testing.T) {
	node := &fakeNode{backup: bytes.Repeat([]byte("catalog"), control.PageSize)}
	backup, err := run(t, openDir(node, root, 0o777), control.Backup, control.None{})
	require.NoError(t, err)
	require.Equal(t, node.backup, backup)
	backup, err = run(t, openDir(node, user, 0o777), control.Backup, control.None{})
	require.ErrorIs(t, err, block.ErrPermission)
	require.Empty(t, backup)
}

func TestAReservationNeedsTheRightToWriteAndEndsWithItsSession(t *testing.T) {
	node := new(fakeNode)
	_, err := run(t, openDir(node, user, 0o755), control.Reserve, 5)
	require.ErrorIs(t, err, block.ErrPermission)
	d := openDir(node, user, 0o777)
	for _, size := range []int64{5, 0, 3} {
		_, err = run(t, d, control.Reserve, size)
		require.NoError(t, err)
		require.Equal(t, size, node.reserved)
	}
	d.server.End(&d.session)
	require.Zero(t, node.reserved)
}

func TestAStickyDirectoryLimitsARemovalToTheCallersBlocks(t *testing.T) {
	for mode, owner := range map[uint32]*uint32{0o777: nil, 0o777 | syscall.S_ISVTX: &user.UID} {
		node := new(fakeNode)
		_, err := run(t, openDir(node, user, mode), control.RemoveGroup, control.Removing{})
		require.NoError(t, err)
		require.Equal(t, owner, node.removed.Owner)
	}
}

func TestAPatternFindsOnlyWhatTheCallerMayRead(t *testing.T) {
	node := new(fakeNode)
	blocks, err := run(t, openDir(node, user, 0o755), control.Locate, control.Locating{Name: "p*", Pattern: true})
	require.NoError(t, err)
	require.Len(t, blocks, 1)
	require.Equal(t, "public", blocks[0].Path)
	_, err = run(t, openDir(node, user, 0o744), control.Locate, control.Locating{Name: "p*", Pattern: true})
	require.ErrorIs(t, err, block.ErrPermission)
	_, err = run(t, openDir(node, user, 0o755), control.Locate, control.Locating{Name: "[", Pattern: true})
	require.ErrorIs(t, err, block.ErrInvalid)
}

func TestACheckReportsProgressAndEndsWithItsSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &fakeNode{checkEnd: make(chan error)}
		d := openDir(node, root, 0o755)
		for range 2 {
			checked, err := run(t, d, control.Fsck, control.Checking{})
			require.NoError(t, err)
			require.Equal(t, control.Checked{Done: 1, Total: 2}, checked)
		}
		d.server.End(&d.session)
		require.ErrorIs(t, <-node.checkEnd, context.Canceled)
	})
}

func TestATicketIsGoodForOneOpen(t *testing.T) {
	var tickets Tickets
	used, revoked := tickets.issue(nil, nil), tickets.issue(nil, nil)
	tickets.revoke(revoked)
	found, _ := tickets.Find(used.ticket)
	require.Same(t, used, found)
	found, _ = tickets.Take(used.ticket)
	require.Same(t, used, found)
	for _, name := range []string{used.ticket, revoked.ticket, "ordinary"} {
		_, ok := tickets.Find(name)
		require.False(t, ok, name)
	}
}
