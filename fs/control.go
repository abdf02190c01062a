package fs

import (
	"encoding/json"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// statusIoctl is _IOR('B', 1, char[statusPage]) on a directory. Each call gives
// the next page of the cluster's status as JSON, and returns its length.
const (
	statusPage  = 8 << 10
	statusIoctl = 2<<30 | statusPage<<16 | 'B'<<8 | 1
)

// Ioctl is how commands reach a node: through its mount, with their own rights.
func (fs *FS) Ioctl(cancel <-chan struct{}, req *fuse.IoctlIn, _ []byte, out *fuse.IoctlOut, page []byte) fuse.Status {
	dir := fs.dir(req.Fh)
	if req.Cmd != statusIoctl || dir == nil {
		return fuse.Status(syscall.ENOTTY)
	}
	dir.mu.Lock()
	defer dir.mu.Unlock()
	if dir.report == nil {
		status, err := fs.node.Status(interruptible(cancel))
		if err == nil {
			dir.report, err = json.Marshal(status)
		}
		if err != nil {
			return fs.status("status", "", err)
		}
	}
	n := copy(page, dir.report)
	clear(page[n:]) // the whole page is sent, and may have held another user's bytes
	dir.report, out.Result = dir.report[n:], int32(n)
	return fuse.OK
}
