package fs

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/control"
)

// withLocalView adds control.LocalViewAttribute, which is answered without a master.
type withLocalView struct{ *FS }

// GetXAttr implements fuse.RawFileSystem.
func (fs withLocalView) GetXAttr(cancel <-chan struct{}, header *fuse.InHeader, name string, dest []byte) (uint32, fuse.Status) {
	if name != control.LocalViewAttribute {
		return fs.FS.GetXAttr(cancel, header, name, dest)
	}
	// The kernel has checked nothing, so this goes by the last mode that it was given.
	if _, known := fs.inode(header.NodeId); !known.IsDir() || !permits(header.Caller, known.Entry, unix.R_OK) {
		return 0, fuse.EACCES
	}
	view := control.LocalView{Registered: fs.node.Registered(), Self: fs.node.Self().ID}
	if !view.Registered {
		view.Nodes, view.Failures = fs.node.LiveNodes(), fs.failures.seenBy(header.Uid)
		view.LiveNodes = len(view.Nodes)
	}
	value, err := view.Encode()
	if err != nil {
		return 0, fs.status(header.Uid, "getxattr", name, err)
	}
	return fit(dest, value)
}
