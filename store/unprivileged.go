package store

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// unprivilegedUID owns no reserve. It is not nobody's, whom a filesystem may be told to favour.
const unprivilegedUID = 1<<31 - 2

// withoutRootReserve makes a call on a thread that may not use the blocks which a
// filesystem reserves for root. The kernel writes a backing file with the credentials
// of the thread that registered it, and ext4 opens its reserve to a filesystem user
// id of 0 and to CAP_SYS_RESOURCE. It reports whether the thread gave up both.
func withoutRootReserve(call func()) (dropped bool) {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var before [2]unix.CapUserData
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if unix.Capget(&header, &before[0]) != nil || before[0].Effective&(1<<unix.CAP_SETUID) == 0 {
		call()
		return false
	}
	dumpable, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	uid, _ := unix.SetfsuidRetUid(unprivilegedUID)
	lowered := before
	lowered[0].Effective &^= 1 << unix.CAP_SYS_RESOURCE
	dropped = unix.Capset(&header, &lowered[0]) == nil
	call()
	// Neither can fail: they ask only for what the thread had.
	during, _ := unix.SetfsuidRetUid(uid)
	_ = unix.Capset(&header, &before[0])
	if dumpable == 1 { // a change of user id clears this for the whole process
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)
	}
	return dropped && during == unprivilegedUID
}
