package fs

import (
	"context"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/fs/ioctl"
	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
)

// Ioctl is how the blockfs command reaches its node.
func (fs *FS) Ioctl(cancel <-chan struct{}, in *fuse.IoctlIn, request []byte, out *fuse.IoctlOut, page []byte) fuse.Status {
	req := ioctl.Request{
		Ioctl: in.Cmd, Caller: callerOf(&in.InHeader), In: request, Out: page,
		Entry: func(ctx context.Context) (*catalog.Entry, error) { return fs.attrs.entryOf(ctx, in.NodeId) },
	}
	var session *ioctl.Session
	if dir := fs.handles.dir(in.Fh); dir != nil {
		session = &dir.session
	} else {
		h := fs.handles.file(in.Fh)
		session, req.File, req.Name = &h.session, h.file, fs.inodes.View(h.inode).At.Key
	}
	n, err := fs.commands.Serve(interruptible(cancel), session, req)
	out.Result = int32(n)
	return fs.errors.status(in.Uid, "command", "", err)
}

// localView returns the value of control.LocalViewAttribute, without asking a master.
func (fs *FS) localView(header *fuse.InHeader, dest []byte) (uint32, fuse.Status) {
	// The kernel has checked no rights, so this goes by the last mode that it was given.
	caller, dir := callerOf(header), fs.inodes.Get(header.NodeId).LastAttr
	if !dir.IsDir() || !caller.May(rights.Read, dir.Entry) {
		return 0, fuse.EACCES
	}
	view := control.LocalView{Registered: fs.cluster.Registered(), Self: fs.cluster.Self().ID}
	if !view.Registered {
		view.Nodes, view.Failures = fs.cluster.LiveNodes(), fs.errors.recent.SeenBy(caller)
		view.LiveNodes = len(view.Nodes)
	}
	value, err := view.Encode()
	if err != nil {
		return 0, fs.errors.status(header.Uid, "getxattr", control.LocalViewAttribute, err)
	}
	return copyOut(dest, value)
}
