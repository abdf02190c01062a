package pagelock

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/store/internal/volume"
)

// lockFile returns a locked mapping of a file. If it returns none, it also reports
// whether that is because the file's pages are foreign.
func lockFile(f File) (mapping []byte, foreign bool) {
	file, err := f.Path.Open(unix.O_RDONLY)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	st, err := volume.Fstat(file)
	if err != nil || volume.Footprint(&st) < st.Size { // locking would fill the holes
		return nil, false
	}
	if !f.OwnPages && (f.InUse || !dropIfBeingReclaimed(file, st.Size)) {
		return nil, true
	}
	if mapping, err = volume.Map(file, 0, st.Size); err != nil {
		return nil, false
	}
	if unix.Mlock(mapping) != nil {
		volume.Unmap(mapping)
		return nil, false
	}
	return mapping, false
}

// dropIfBeingReclaimed takes the rest of a file out of the page cache, if some of it has
// gone and the file could then be locked. It reports whether none of it is left there.
func dropIfBeingReclaimed(file *os.File, size int64) bool {
	return !volume.IsCached(file, size, size) && mayLock(size) &&
		unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) == nil && !volume.IsCached(file, size, 1)
}

// mayLock reports whether the process's limit lets it lock so many more bytes.
func mayLock(size int64) bool {
	trial, err := unix.Mmap(-1, 0, int(size), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE|unix.MAP_LOCKED)
	volume.Unmap(trial)
	return err == nil
}
