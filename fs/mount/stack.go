package mount

import (
	"strings"

	"github.com/moby/sys/mountinfo"
)

// stackDepth returns the stacking depth to declare for a mount whose backing files are in
// some directories. The kernel passes through only to a filesystem of a lower depth, and
// allows none above 2. So only a mount of depth 1 can be a layer of an overlay, and 2 is
// kept for a node that would lose passthrough without it.
func stackDepth(backingDirs []string) int {
	mounts := map[uint64]bool{}
	for _, dir := range backingDirs {
		if id, err := mountAt(dir); err == nil { // a directory that cannot be found has no backing files
			mounts[id.mount] = true
		}
	}
	stacked, err := mountinfo.GetMounts(func(entry *mountinfo.Info) (skip, stop bool) {
		return !mounts[uint64(entry.ID)] || !mayBeStacked(entry.FSType), false
	})
	if err != nil || len(stacked) > 0 {
		return 2
	}
	return 1
}

// mayBeStacked reports whether a type of filesystem can have a stacking depth above 0.
// One of FUSE has, if it uses passthrough itself.
func mayBeStacked(fsType string) bool {
	return fsType == "overlay" || fsType == "ecryptfs" || strings.HasPrefix(fsType, "fuse")
}
