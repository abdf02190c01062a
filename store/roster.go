package store

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/statedir"
)

// The names are bytes, since JSON would change a path that is not UTF-8.
var rosterMarker = statedir.Marker[[][]byte]{Name: "disks.json", Format: 1}

// roster is the directories that have ever been this node's disks. It tells a
// disk that has gone from one that is new.
type roster struct {
	dir string // the node's state

	mu    sync.Mutex
	disks [][]byte
}

func (r *roster) load() (err error) {
	r.disks, _, err = rosterMarker.Read(&statedir.Dir{Path: r.dir})
	return err
}

func (r *roster) has(disk string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.disks, func(known []byte) bool { return string(known) == disk })
}

// add makes a new disk's directory survive a power cut, and then notes it.
func (r *roster) add(disk string) error {
	if r.has(disk) {
		return nil
	}
	if err := syncAncestry(disk); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	disks := append(slices.Clone(r.disks), []byte(disk))
	if err := rosterMarker.Write(&statedir.Dir{Path: r.dir}, disks); err != nil {
		return err
	}
	r.disks = disks
	return nil
}

// syncAncestry syncs a directory, and those above it on its filesystem.
func syncAncestry(dir string) error {
	for {
		file, err := os.Open(dir)
		if os.IsPermission(err) {
			return nil // so this user did not make it
		} else if err != nil {
			return err
		}
		err = file.Sync()
		file.Close()
		parent := filepath.Dir(dir)
		if err != nil || parent == dir || onOtherFilesystems(dir, parent) {
			return err
		}
		dir = parent
	}
}

// sharesFilesystem reports whether filling a directory may leave the catalog no room.
func (r *roster) sharesFilesystem(dir string) bool {
	return !onOtherFilesystems(dir, r.dir)
}

// onOtherFilesystems is false where it cannot be told.
func onOtherFilesystems(a, b string) bool {
	var first, second unix.Stat_t
	return unix.Stat(a, &first) == nil && unix.Stat(b, &second) == nil && first.Dev != second.Dev
}
