// Command floor is the least that a FUSE filesystem with three masters must do, so its speed bounds
// that of blockfs. It has passthrough files and the kernel's permission checks. For each close of a
// written file, and each mkdir, unlink, rmdir and rename, it waits for one TLS call to a leader,
// which writes a record and waits for a follower to do the same.
//
// It leaves out everything else: checksums, recovery, locks, leases and accounting. One process
// serves both mounts from one table in memory, so a read on the second moves nothing over the network.
// The kernel caches all that it sees, and is never told of a change on the other mount.
package main

import (
	"log"
	"runtime"

	"github.com/alecthomas/kong"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// threads is enough that a thread which is blocked in a system call never keeps another from running.
const threads = 32

type commands struct {
	Mount    mountCommand    `cmd:"" help:"Serve the filesystem."`
	Leader   leaderCommand   `cmd:"" help:"Log each message, and have a follower log it."`
	Follower followerCommand `cmd:"" help:"Log each message."`
	Peer     peerCommand     `cmd:"" help:"Put each message in a file of its own."`
}

func main() {
	runtime.GOMAXPROCS(threads)
	cli := kong.Parse(&commands{})
	cli.FatalIfErrorf(cli.Run())
}

type mountCommand struct {
	Leader string   `required:"" help:"Address of the leader."`
	Peer   string   `required:"" help:"Address of the holder of second copies."`
	Data   string   `required:"" help:"Directory for the backing files."`
	Dirs   []string `arg:"" help:"Mount points."`
}

func (c mountCommand) Run() error {
	leader, err := newClient(c.Leader)
	if err != nil {
		return err
	}
	peer, err := newClient(c.Peer)
	if err != nil {
		return err
	}
	names, files := newNamespace(), startDisk(c.Data)
	for _, dir := range c.Dirs {
		m := &mount{RawFileSystem: fuse.NewDefaultRawFileSystem(), names: names, disk: files, leader: leader, peer: peer}
		server, err := fuse.NewServer(m, dir, &fuse.MountOptions{
			Name: "floor", Options: []string{"default_permissions"}, DirectMount: true, MaxBackground: 256,
			// Without this, the kernel asks for security.capability at every write.
			ExtraCapabilities: fuse.CAP_HANDLE_KILLPRIV_V2,
		})
		if err != nil {
			return err
		}
		go server.Serve()
	}
	select {}
}

// must ends the program at a failure in the background, so that the benchmark fails too.
func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
