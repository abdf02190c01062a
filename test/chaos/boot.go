package main

import (
	"crypto/rand"
	"os"

	"golang.org/x/sys/unix"
)

// A node tells a power cut from a crash by the kernel's boot id. So each master runs in a mount
// namespace of its own, in which a plain file is mounted over that id.

// bootID is the path of such a file.
type bootID string

// renew must be called before a node's first start, and after each power cut.
func (b bootID) renew() error { return os.WriteFile(string(b), []byte(rand.Text()+"\n"), 0o644) }

// command returns the start of a command line, whose rest then runs with this boot id.
func (b bootID) command() []string {
	const script = `mount --bind "$0" /proc/sys/kernel/random/boot_id; exec "$@"`
	return []string{"unshare", "--mount", "--propagation", "unchanged", "sh", "-ec", script, string(b)}
}

// shareMountsUnder has every later mount and unmount under a directory take effect in all those
// namespaces, and in this program's.
func shareMountsUnder(dir string) error {
	err := unix.Mount(dir, dir, "", unix.MS_BIND, "")
	if err == nil {
		err = unix.Mount("", dir, "", unix.MS_SHARED, "")
	}
	return os.NewSyscallError("mount "+dir, err)
}
