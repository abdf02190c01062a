// Command floor is the least that a FUSE filesystem with three masters must do, so its speed bounds
// that of blockfs. It has passthrough files and the kernel's permission checks. For each close of a
// written file, and each mkdir, unlink, rmdir and rename, it waits for one TLS call to a leader,
// which writes a record and waits for a follower to do the same.
//
// It leaves out everything else: checksums, recovery, locks, leases and accounting. One thread
// serves both mounts from one table in memory, so a read on the second moves nothing over the network.
// The kernel caches all that it sees, and is never told of a change on the other mount. Any failure
// ends the program.
package main

import (
	"log"
	"runtime"

	"github.com/alecthomas/kong"
)

// threads is enough that a thread which is blocked in a system call never keeps another from running.
const threads = 8

type commands struct {
	Mount    mountCommand    `cmd:"" help:"Serve the filesystem."`
	Leader   leaderCommand   `cmd:"" help:"Log each message, and have a follower log it."`
	Follower followerCommand `cmd:"" help:"Log each message."`
	Peer     peerCommand     `cmd:"" help:"Put each message in a file of its own."`
}

func main() {
	runtime.GOMAXPROCS(threads)
	check(kong.Parse(&commands{}).Run())
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
