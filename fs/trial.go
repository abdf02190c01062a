package fs

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// Try mounts an empty filesystem on a temporary directory, as a node would be mounted,
// and offers the kernel some files for passthrough. It returns its first refusal.
func Try(backing []*os.File) (refusal, err error) {
	dir, err := os.MkdirTemp("", "blockfs-trial-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(dir)
	log := slog.New(slog.DiscardHandler)
	server, err := fuse.NewServer(fuse.NewDefaultRawFileSystem(), dir, Options{}.forFUSE(log))
	if err != nil {
		return nil, fmt.Errorf("a trial mount failed: %w", err)
	}
	mounted, err := startServing(server, dir, log)
	if err != nil {
		return nil, fmt.Errorf("a trial mount failed: %w", err)
	}
	for _, file := range backing {
		if _, errno := server.RegisterBackingFd(&fuse.BackingMap{Fd: int32(file.Fd())}); errno != 0 {
			return errno, mounted.Unmount()
		}
	}
	return nil, mounted.Unmount()
}
