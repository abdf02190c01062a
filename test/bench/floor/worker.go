package main

import (
	"errors"
	"slices"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	// spinTime is how long the worker polls before it sleeps, since waking it takes longer than most
	// requests do.
	spinTime = 200 * time.Microsecond
	// idleTime is how long the worker must have had nothing to do before it deletes backing files.
	idleTime   = 20 * time.Millisecond
	bufferSize = 256 << 10
)

type mountCommand struct {
	Leader string   `required:"" help:"Address of the leader."`
	Peer   string   `required:"" help:"Address of the holder of second copies."`
	Data   string   `required:"" help:"Directory for the backing files."`
	Dirs   []string `arg:"" help:"Mount points."`
}

// A worker serves the mounts on one thread. It never waits for a call: it holds back the reply to
// the kernel until the answer has come.
type worker struct {
	nodes        nodeTable
	disk         disk
	leader, peer *conn
	record       []byte
	in, out      []byte
	held         []heldReply // oldest first
	removed      []*node     // whose backing files are still there
}

type heldReply struct {
	to           device
	message      []byte
	leader, peer int // how many answers each must have given
}

func (c mountCommand) Run() error {
	w := &worker{
		nodes: newNodeTable(), disk: disk{dir: c.Data}, leader: dial(c.Leader), peer: dial(c.Peer),
		record: newMessage(recordSize), in: make([]byte, bufferSize), out: make([]byte, bufferSize),
	}
	devices, servers := make([]device, len(c.Dirs)), make([]*fuse.ProtocolServer, len(c.Dirs))
	watched := make([]unix.PollFd, len(c.Dirs))
	for n, dir := range c.Dirs {
		devices[n] = mountDevice(dir)
		watched[n] = unix.PollFd{Fd: int32(devices[n]), Events: unix.POLLIN}
		// Without this capability, the kernel asks for security.capability at every write.
		options := &fuse.MountOptions{MaxBackground: 256, ExtraCapabilities: fuse.CAP_HANDLE_KILLPRIV_V2}
		servers[n] = fuse.NewProtocolServer(&mount{fuse.NewDefaultRawFileSystem(), w, devices[n]}, options)
	}
	for _, c := range []*conn{w.leader, w.peer} {
		watched = append(watched, unix.PollFd{Fd: int32(c.socket.fd), Events: unix.POLLIN})
	}
	for {
		if !await(watched) {
			for _, n := range w.removed {
				n.discard()
			}
			w.removed = nil
		}
		w.releaseReplies()
		for n, d := range devices {
			if watched[n].Revents != 0 {
				w.handle(d, servers[n])
			}
		}
	}
}

// await returns true once a descriptor is ready or a signal has come, and false after idleTime.
func await(watched []unix.PollFd) bool {
	for start, timeout := time.Now(), time.Duration(0); ; {
		ready, err := unix.Poll(watched, int(timeout.Milliseconds()))
		switch {
		case errors.Is(err, unix.EINTR) || must(ready, err) > 0:
			return true
		case timeout > 0:
			return false
		case time.Since(start) > spinTime:
			timeout = idleTime
		}
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // any thread that has work comes first
	}
}

func (w *worker) handle(d device, server *fuse.ProtocolServer) {
	request, calls := d.read(w.in), w.leader.sent
	if request == nil {
		return
	}
	size, status := server.HandleRequest([][]byte{request}, [][]byte{w.out})
	switch {
	case !status.Ok():
		check(errors.New(status.String()))
	case w.leader.sent > calls:
		w.held = append(w.held, heldReply{d, slices.Clone(w.out[:size]), w.leader.sent, w.peer.sent})
		w.disk.prepare()
	case size > 0:
		d.reply(w.out[:size])
	}
}

// commit sends the leader a record. The reply to the current request then waits for the answer.
func (w *worker) commit() { w.leader.send(w.record) }

func (w *worker) releaseReplies() {
	w.leader.countAnswers()
	w.peer.countAnswers()
	for len(w.held) > 0 && w.held[0].leader <= w.leader.answered && w.held[0].peer <= w.peer.answered {
		w.held[0].to.reply(w.held[0].message)
		w.held = w.held[1:]
	}
}
