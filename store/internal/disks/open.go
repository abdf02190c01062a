// Package disks brings the directories of the disk tier into service, and takes them out
// again. An Opener checks that a disk is this node's and finds what is on it. A Watcher
// notices when the disk fails, and when it works again.
//
// Invariants:
//   - No file but the lock is written on a disk of another node or of a newer format, and
//     none in the empty mount point of a disk that is missing.
//   - Only a failed check takes a disk out of service, and never one failed call alone.
//
// A Watcher's state belongs to its goroutine. The only lock guards the list of known
// disks, and only the opening of a disk takes it.
package disks

import (
	"errors"
	"fmt"
	"log/slog"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// A twentieth of a filesystem's bytes and inodes is left to others, up to these limits.
const (
	maxKeptFreeBytes  = 256 << 20
	maxKeptFreeInodes = 1024
)

// Opener opens the disks of one node.
type Opener struct {
	owner    Owner
	stateDir string
	known    *knownDisks
	log      *slog.Logger
}

// NewOpener reads which disks the node has had, from its state directory.
func NewOpener(owner Owner, stateDir string, log *slog.Logger) (*Opener, error) {
	known, err := loadKnownDisks(stateDir)
	if err != nil {
		return nil, err
	}
	return &Opener{owner, stateDir, known, log}, nil
}

// Disk is an open and locked disk. Closing its volume unlocks it.
type Disk struct {
	Volume *volume.Volume
	Contents
	Filesystem   unix.Statfs_t
	HoldsCatalog bool // its filesystem has the state directory too, or may have
}

// Open locks a disk, makes sure that it is this node's and can be written, and finds what is on it.
func (o *Opener) Open(disk string) (Disk, error) {
	path := BlocksDir(disk).Path
	// An empty mount point must not pass for the disk that belongs there.
	if exists, err := statedir.Exists(path); err != nil {
		return Disk{}, err
	} else if !exists && o.known.has(disk) && disk != o.stateDir {
		return Disk{}, fmt.Errorf("is missing: mount it again, or make the directory %s to start it afresh", path)
	}
	dir, err := statedir.Open(path)
	if err != nil {
		return Disk{}, err
	}
	v, err := volume.OpenDisk(path, dir.Close)
	if err != nil {
		return Disk{}, errors.Join(err, dir.Close())
	}
	contents, err := o.inspect(disk, dir, v)
	if err != nil {
		return Disk{}, errors.Join(err, v.Close())
	}
	filesystem, _ := v.Statfs() // if this keeps failing, the disk's Watcher finds out
	v.TestLeases()
	return Disk{v, contents, filesystem, !onDifferentFilesystems(path, o.stateDir)}, nil
}

func (o *Opener) inspect(disk string, dir *statedir.Dir, v *volume.Volume) (Contents, error) {
	if err := takeOwnership(dir, o.owner); err != nil {
		return Contents{}, err
	}
	if err := v.ProbeWrite(); err != nil {
		return Contents{}, err
	}
	if err := o.known.add(disk); err != nil {
		return Contents{}, err
	}
	return scan(v, o.log)
}

// IsMistake reports whether an error from Open means that the disk should not have been
// given to this node, which must then not start. Any other error means that the disk is
// missing or failing, and the node can do without it for now.
func (o *Opener) IsMistake(disk string, err error) bool {
	badPath := !o.known.has(disk) && !volume.IsDiskFault(err) && block.KindOf(err) != block.ErrNoSpace
	return badPath || errors.Is(err, block.ErrRefused) || errors.Is(err, block.ErrBusy)
}

// KeepFree returns how much of the disk's filesystem the store leaves to others. Where
// the catalog is among them, that is at least layout.CatalogRoom, or half of the filesystem.
func (d Disk) KeepFree() index.Space {
	total := int64(d.Filesystem.Blocks) * d.Filesystem.Bsize
	free := index.Space{Bytes: min(total/20, maxKeptFreeBytes), Inodes: min(int64(d.Filesystem.Files/20), maxKeptFreeInodes)}
	if d.HoldsCatalog {
		free.Bytes = max(free.Bytes, min(total/2, layout.CatalogRoom))
	}
	return free
}
