package passthrough

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/store/internal/layout"
)

const (
	// unprivilegedUID may use no reserve. It is not the user "nobody", to whom a
	// filesystem may have been told to open its reserve.
	unprivilegedUID = 1<<31 - 2
	// ext4 keeps up to this much of its reserve for itself, and not for root.
	ext4OwnReserve = 16 << 20
)

// Filesystem says what is at risk if a draft fills the filesystem of a disk.
type Filesystem struct {
	holdsCatalog   bool
	hasRootReserve bool // blocks that only root may use
	// reserveProtectsNode is set if drafts can be kept out of that reserve, and it is enough
	// for the node's own needs: the catalog, and the files and names that shrinking takes.
	reserveProtectsNode bool
}

// InspectFilesystem works that out from what statfs(2) has said.
func InspectFilesystem(st *unix.Statfs_t, holdsCatalog bool) Filesystem {
	reserve := (int64(st.Bfree) - int64(st.Bavail)) * st.Bsize
	isEnough := st.Type == unix.EXT4_SUPER_MAGIC && reserve >= layout.CatalogRoom+ext4OwnReserve
	return Filesystem{
		holdsCatalog:        holdsCatalog,
		hasRootReserve:      reserve > 0,
		reserveProtectsNode: isEnough && withoutRootReserve(func() {}),
	}
}

type privileges struct {
	capabilities [2]unix.CapUserData
	dumpable     bool
}

// ownPrivileges returns what the process started with, or nothing if it cannot tell.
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
	// Neither call can fail, since they ask only for what the thread had.
	during, _ := unix.SetfsuidRetUid(uid)
	_ = unix.Capset(&header, &before[0])
	if own.dumpable { // a change of user id clears this for the whole process
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)
	}
	return dropped && during == unprivilegedUID
}
