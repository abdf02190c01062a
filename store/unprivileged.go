package store

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// unprivilegedUID owns no reserve. It is not nobody's, whom a filesystem may be told to favour.
const unprivilegedUID = 1<<31 - 2

type privileges struct {
	capabilities [2]unix.CapUserData
	dumpable     bool
}

// ownPrivileges are those that the process started with: none, if it cannot tell.
var ownPrivileges = sync.OnceValue(func() (own privileges) {
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &own.capabilities[0])
	dumpable, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	own.dumpable = dumpable == 1
	return own
})

// withoutRootReserve makes a call on a thread that may not use the blocks which a
// filesystem reserves for root. The kernel writes a backing file with the credentials
// of the thread that registered it, and ext4 opens its reserve to a filesystem user
// id of 0 and to CAP_SYS_RESOURCE. It reports whether the thread gave up both.
func withoutRootReserve(call func()) (dropped bool) {
	header, own := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, ownPrivileges()
	before := own.capabilities
	if before[0].Effective&(1<<unix.CAP_SETUID) == 0 {
		call()
		return false
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	uid, _ := unix.SetfsuidRetUid(unprivilegedUID)
	lowered := before
	lowered[0].Effective &^= 1 << unix.CAP_SYS_RESOURCE
	dropped = unix.Capset(&header, &lowered[0]) == nil
	call()
	// Neither can fail: they ask only for what the thread had.
	during, _ := unix.SetfsuidRetUid(uid)
	_ = unix.Capset(&header, &before[0])
	if own.dumpable { // a change of user id clears this for the whole process
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)
	}
	return dropped && during == unprivilegedUID
}
