package mount

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// Probe tests whether a node could be mounted here. It mounts an empty filesystem on a
// temporary directory, with a node's options, and offers the kernel some files for
// passthrough. It returns the kernel's first refusal of one.
func Probe(backing []*os.File) (refusal, err error) {
	dir, err := os.MkdirTemp("", "blockfs-trial-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(dir)
	m, err := Serve(dir, fuse.NewDefaultRawFileSystem(), Options{}, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, fmt.Errorf("a trial mount failed: %w", err)
	}
	for _, file := range backing {
		if _, errno := m.server.RegisterBackingFd(&fuse.BackingMap{Fd: int32(file.Fd())}); errno != 0 {
			return errno, m.Unmount()
		}
	}
	return nil, m.Unmount()
}
