package main

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/bench"
)

// creator is the handle that Create returns, and the only kind that can write.
const creator = 1

func (m *mount) Create(_ <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	n, file := m.nodes.create(&in.InHeader, name, in.Mode, &out.EntryOut), m.disk.take()
	id := m.device.register(int(file.Fd()))
	n.path, n.writing, n.backing = file.Name(), file, map[device]int32{m.device: id}
	out.OpenOut = fuse.OpenOut{Fh: creator, OpenFlags: fuse.FOPEN_PASSTHROUGH, BackingID: id}
	return fuse.OK
}

func (m *mount) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if in.Flags&unix.O_ACCMODE != unix.O_RDONLY {
		return fuse.ENOTSUP // no workload that has a floor changes a file
	}
	n := m.nodes[in.NodeId]
	if n.backing[m.device] == 0 {
		check(bench.WithFile(n.path, unix.O_RDONLY, func(fd int) error {
			n.backing[m.device] = m.device.register(fd)
			return nil
		}))
	}
	*out = fuse.OpenOut{OpenFlags: fuse.FOPEN_PASSTHROUGH | fuse.FOPEN_NOFLUSH, BackingID: n.backing[m.device]}
	return fuse.OK
}

// Flush is the close of a written file. A second copy goes to the peer while the leader commits.
func (m *mount) Flush(_ <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	m.commit()
	n := m.nodes[in.NodeId]
	n.measure()
	if n.twoCopies {
		message := newMessage(int(n.attr.Size))
		must(n.writing.ReadAt(message[lengthSize:], 0))
		m.peer.send(message)
	}
	return fuse.OK
}

func (m *mount) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	if n := m.nodes[in.NodeId]; in.Fh == creator {
		check(n.writing.Close())
		n.writing = nil
	}
}

func (m *mount) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	check(bench.WithFile(m.nodes[in.NodeId].path, unix.O_RDONLY, unix.Fsync))
	return fuse.OK
}

func (m *mount) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	n := m.nodes[in.NodeId]
	n.measure()
	*out = fuse.AttrOut{AttrValid: forever, Attr: n.attr}
	return fuse.OK
}

// SetAttr does not call the leader, since a node could send the change with its next call.
func (m *mount) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	if _, truncates := in.GetSize(); truncates {
		return fuse.ENOTSUP
	}
	attr := &m.nodes[in.NodeId].attr
	if mode, ok := in.GetMode(); ok {
		attr.Mode = attr.Mode&unix.S_IFMT | mode
	}
	if uid, ok := in.GetUID(); ok {
		attr.Uid = uid
	}
	if gid, ok := in.GetGID(); ok {
		attr.Gid = gid
	}
	if modified, ok := in.GetMTime(); ok {
		attr.SetTimes(nil, &modified, nil)
	}
	return m.GetAttr(cancel, &fuse.GetAttrIn{InHeader: in.InHeader}, out)
}
