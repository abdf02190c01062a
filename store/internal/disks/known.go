package disks

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/statedir"
)

// The paths are bytes, since JSON would change a string that is not UTF-8.
var knownMarker = statedir.Marker[[][]byte]{Name: "disks.json", Format: 1}

// knownDisks is the directories that have ever been this node's disks, as recorded in
// its state directory. It tells a disk that has gone from one that is new.
type knownDisks struct {
	state *statedir.Dir

	mu    sync.Mutex // held while the record is written, so that no two writes cross
	paths [][]byte
}

func loadKnownDisks(stateDir string) (*knownDisks, error) {
	state := &statedir.Dir{Path: stateDir}
	paths, _, err := knownMarker.Read(state)
	return &knownDisks{state: state, paths: paths}, err
}

func (k *knownDisks) has(disk string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(k.paths, func(path []byte) bool { return string(path) == disk })
}

// add records a disk. It first makes the disk's directory survive a power cut, since a
// known disk without its directory counts as missing.
func (k *knownDisks) add(disk string) error {
	if k.has(disk) {
		return nil
	}
	if err := syncWithParents(disk); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	paths := append(slices.Clone(k.paths), []byte(disk))
	if err := knownMarker.Write(k.state, paths); err != nil {
		return err
	}
	k.paths = paths
	return nil
}

// syncWithParents syncs a directory, and those above it on its filesystem.
func syncWithParents(dir string) error {
	for {
		file, err := os.Open(dir)
		if os.IsPermission(err) {
			return nil // this user cannot have made it, so it is not new
		} else if err != nil {
			return err
		}
		err = file.Sync()
		file.Close()
		parent := filepath.Dir(dir)
		if err != nil || parent == dir || onDifferentFilesystems(dir, parent) {
			return err
		}
		dir = parent
	}
}

// onDifferentFilesystems reports false if it cannot tell.
func onDifferentFilesystems(a, b string) bool {
	var first, second unix.Stat_t
	return unix.Stat(a, &first) == nil && unix.Stat(b, &second) == nil && first.Dev != second.Dev
}
