package faultfs

import (
	"os"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// openFlags bypass the page cache, so that each read is a call that can fail, and the kernel retries
// none.
const openFlags = fuse.FOPEN_DIRECT_IO | fuse.FOPEN_NOFLUSH

func (in *inode) attr() fuse.Attr {
	attr := fuse.Attr{
		Ino: in.id, Mode: in.mode, Nlink: in.links, Size: uint64(in.current.size), Blocks: uint64(len(in.current.pages)) * pageSize / 512,
		Owner: fuse.Owner{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())},
	}
	attr.SetTimes(&in.modified, &in.modified, &in.modified)
	return attr
}

func (in *inode) markDirty(pages []int64) {
	in.modified = time.Now()
	if len(in.dirty) == 0 {
		in.dirtySince = in.modified
	}
	for _, index := range pages {
		in.dirty[index] = struct{}{}
	}
}

func (in *inode) describe(out *fuse.AttrOut) fuse.Status {
	out.Attr = in.attr()
	out.SetTimeout(cacheTime)
	return fuse.OK
}

func (h handlers) GetAttr(_ <-chan struct{}, req *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return h.disk.serve(Stat, req.NodeId, "", func(in *inode) fuse.Status { return in.describe(out) })
}

func (h handlers) SetAttr(_ <-chan struct{}, req *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	return h.disk.serve(SetAttr, req.NodeId, "", func(in *inode) fuse.Status {
		if size, ok := req.GetSize(); ok {
			in.markDirty(in.current.resize(int64(size)))
		}
		if mode, ok := req.GetMode(); ok {
			in.mode = in.mode&syscall.S_IFMT | mode
		}
		if modified, ok := req.GetMTime(); ok {
			in.modified = modified
		}
		return in.describe(out)
	})
}

func (h handlers) Open(_ <-chan struct{}, req *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	out.OpenFlags = openFlags
	return h.disk.serve(Open, req.NodeId, "", func(*inode) fuse.Status { return fuse.OK })
}

func (h handlers) Read(_ <-chan struct{}, req *fuse.ReadIn, buffer []byte) (result fuse.ReadResult, _ fuse.Status) {
	status := h.disk.serve(Read, req.NodeId, "", func(in *inode) fuse.Status {
		result = fuse.ReadResultData(in.current.read(buffer[:req.Size], int64(req.Offset)))
		return fuse.OK
	})
	return result, status
}

func (h handlers) Write(_ <-chan struct{}, req *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	return uint32(len(data)), h.disk.serve(Write, req.NodeId, "", func(in *inode) fuse.Status {
		if !h.disk.hasRoom(in, int64(req.Offset)+int64(len(data))) {
			return noSpace
		}
		in.markDirty(in.current.write(data, int64(req.Offset)))
		return fuse.OK
	})
}

func (h handlers) Fallocate(_ <-chan struct{}, req *fuse.FallocateIn) fuse.Status {
	if req.Mode != 0 {
		return fuse.ENOTSUP
	}
	return h.disk.serve(Allocate, req.NodeId, "", func(in *inode) fuse.Status {
		end := int64(req.Offset + req.Length)
		if !h.disk.hasRoom(in, end) {
			return noSpace
		}
		in.current.size = max(in.current.size, end)
		return fuse.OK
	})
}

func (h handlers) Fsync(_ <-chan struct{}, req *fuse.FsyncIn) fuse.Status {
	return h.disk.serve(Sync, req.NodeId, "", func(in *inode) fuse.Status {
		in.durable = in.flushed(KeepAll)
		clear(in.dirty)
		return fuse.OK
	})
}

func (h handlers) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	return h.disk.serve(StatFS, fuse.FUSE_ROOT_ID, "", func(*inode) fuse.Status {
		free := uint64(h.disk.freePages())
		*out = fuse.StatfsOut{Blocks: roomyPages, Bfree: free, Bavail: free, Bsize: pageSize, Frsize: pageSize, NameLen: 255}
		return fuse.OK
	})
}
