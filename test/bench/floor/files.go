package main

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/bench"
)

// creator is the handle that Create returns, and the only kind that can write.
const creator = 1

func (m *mount) Create(_ <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	file := <-m.disk.fresh
	m.names.Lock()
	defer m.names.Unlock()
	n := m.names.create(&in.InHeader, name, in.Mode, &out.EntryOut)
	n.path, n.writing = file.Name(), file
	err := m.register(n, int(file.Fd()))
	out.OpenOut = fuse.OpenOut{Fh: creator, OpenFlags: fuse.FOPEN_PASSTHROUGH, BackingID: n.backing[m.server]}
	return fuse.ToStatus(err)
}

// register gives the kernel a backing file, which it keeps until the node is removed.
func (m *mount) register(n *node, fd int) error {
	id, errno := m.server.RegisterBackingFd(&fuse.BackingMap{Fd: int32(fd)})
	if errno != 0 {
		return errno
	}
	n.backing[m.server] = id
	return nil
}

func (m *mount) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if in.Flags&unix.O_ACCMODE != unix.O_RDONLY {
		return fuse.ENOTSUP // no workload that has a floor changes a file
	}
	m.names.Lock()
	defer m.names.Unlock()
	n := m.names.nodes[in.NodeId]
	if n.backing[m.server] == 0 {
		if err := bench.WithFile(n.path, unix.O_RDONLY, func(fd int) error { return m.register(n, fd) }); err != nil {
			return fuse.EIO
		}
	}
	*out = fuse.OpenOut{OpenFlags: fuse.FOPEN_PASSTHROUGH | fuse.FOPEN_NOFLUSH, BackingID: n.backing[m.server]}
	return fuse.OK
}

// Flush is the close of a written file. A second copy goes to the peer while the leader commits.
func (m *mount) Flush(_ <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	m.names.Lock()
	n := m.names.nodes[in.NodeId]
	err := n.measure()
	file, size, twoCopies := n.writing, int(n.attr.Size), n.twoCopies
	m.names.Unlock()
	if err != nil {
		return fuse.ToStatus(err)
	}
	return fuse.ToStatus(m.leader.call(record, func() error {
		if !twoCopies {
			return nil
		}
		message := newMessage(size)
		if _, err := file.ReadAt(message[lengthSize:], 0); err != nil {
			return err
		}
		return m.peer.call(message, nil)
	}))
}

func (m *mount) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	if in.Fh != creator {
		return
	}
	m.names.Lock()
	n := m.names.nodes[in.NodeId]
	file := n.writing
	n.writing = nil
	m.names.Unlock()
	file.Close()
}

func (m *mount) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	m.names.Lock()
	path := m.names.nodes[in.NodeId].path
	m.names.Unlock()
	return fuse.ToStatus(bench.WithFile(path, unix.O_RDONLY, unix.Fsync))
}

func (m *mount) GetAttr(cancel <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return m.SetAttr(cancel, &fuse.SetAttrIn{SetAttrInCommon: fuse.SetAttrInCommon{InHeader: in.InHeader}}, out)
}

// SetAttr does not call the leader, since a node could send the change with its next call.
func (m *mount) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	if _, truncates := in.GetSize(); truncates {
		return fuse.ENOTSUP
	}
	m.names.Lock()
	defer m.names.Unlock()
	n := m.names.nodes[in.NodeId]
	if mode, ok := in.GetMode(); ok {
		n.attr.Mode = n.attr.Mode&unix.S_IFMT | mode
	}
	if uid, ok := in.GetUID(); ok {
		n.attr.Uid = uid
	}
	if gid, ok := in.GetGID(); ok {
		n.attr.Gid = gid
	}
	if modified, ok := in.GetMTime(); ok {
		n.attr.SetTimes(nil, &modified, nil)
	}
	err := n.measure()
	*out = fuse.AttrOut{AttrValid: forever, Attr: n.attr}
	return fuse.ToStatus(err)
}
