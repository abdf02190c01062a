package store

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
)

const (
	blocksDir = "blocks"
	// A twentieth of a disk's filesystem is left free, up to maxSpare. One that also
	// holds the catalog keeps at least catalogSpare, or half of itself.
	maxSpare     = 256 << 20
	catalogSpare = 32 << 20
	unlimited    = math.MaxInt64
)

// Disk is a directory of the disk tier.
type Disk struct {
	Dir    string
	Budget int64 // 0: whatever its filesystem has free
}

// disk is a Disk, in service or not. Each spell of service has a volume of its
// own, so that what began in one cannot touch the files of the next.
type disk struct {
	Disk
	doubts chan struct{} // a call to it has failed

	// Store.mu guards these, and only the disk's watcher changes them.
	vol     *volume // nil while it is out of service
	problem error   // why it is
}

// addDisk fails only for a disk that is wrongly named, and not for one that is unwell.
func (s *Store) addDisk(cfg Disk) error {
	d := &disk{Disk: cfg, doubts: make(chan struct{}, 1)}
	s.disks = append(s.disks, d)
	err := s.attach(d)
	if err == nil {
		return nil
	}
	misnamed := !s.roster.has(d.Dir) && !isDiskFault(err) && block.KindOf(err) != block.ErrNoSpace
	if misnamed || errors.Is(err, block.ErrRefused) || errors.Is(err, block.ErrBusy) {
		return err
	}
	s.detach(d, err)
	return nil
}

// attach puts a disk in service, and lists its replicas.
func (s *Store) attach(d *disk) error {
	path := d.BlocksDir().Path
	// An empty mount point must not pass for the disk that belongs there.
	if exists, err := statedir.Exists(path); err != nil {
		return err
	} else if !exists && s.roster.has(d.Dir) && d.Dir != s.roster.dir {
		return fmt.Errorf("is missing: mount it again, or make the directory %s to start it afresh", path)
	}
	dir, err := statedir.Open(path)
	if err != nil {
		return err
	}
	v := s.newVolume(block.Disk, path, &account{budget: unlimited, cached: newQueue()})
	v.cleanUp, v.doubts = dir.Close, d.doubts
	if d.Budget > 0 {
		v.budget = d.Budget
	}
	root, err := unix.Open(path, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return errors.Join(&fs.PathError{Op: "open", Path: path, Err: err}, dir.Close())
	}
	v.setRoot(root)
	hint(root, spreadSubdirs)
	hint(root, noAccessTimes)
	found, err := s.inspect(d, v, dir)
	if err != nil {
		return errors.Join(err, v.close())
	}
	st, _ := v.statfs() // if that keeps failing, the disk's watcher finds out
	v.holdsCatalog = s.roster.sharesFilesystem(path)
	v.setSpares(&st)
	v.keepsReserve = keepsRootReserve(v, &st)
	v.tryLeases()
	s.measure(v)
	s.mu.Lock()
	defer s.unlock()
	d.vol, d.problem = v, nil
	s.volumes = append(s.volumes, v)
	s.enter(v, found)
	v.measured.taken = v.taken() // the filesystem had all of that when it was measured
	return nil
}

// Flags of a directory, as chattr sets them.
const (
	// With FS_TOPDIR_FL ext4 gives each subdirectory an inode group of its own.
	// Otherwise every new file waits for a search past all that were just deleted.
	spreadSubdirs = 0x20000
	// FS_NOATIME_FL is inherited, and spares each read by the kernel a look at the clock.
	noAccessTimes = 0x80
)

// hint sets a flag that is only for speed, and that some filesystems refuse.
func hint(dir int, flag uint32) {
	if flags, err := unix.IoctlGetUint32(dir, unix.FS_IOC_GETFLAGS); err == nil && flags&flag == 0 {
		_ = unix.IoctlSetPointerInt(dir, unix.FS_IOC_SETFLAGS, int(flags|flag))
	}
}

// inspect makes sure that a disk is this node's and works, and finds what is on it.
func (s *Store) inspect(d *disk, v *volume, dir *statedir.Dir) (contents, error) {
	if err := adopt(dir, s.owner); err != nil {
		return contents{}, err
	}
	if err := v.probeWrite(); err != nil {
		return contents{}, err
	}
	if err := s.roster.add(d.Dir); err != nil {
		return contents{}, err
	}
	return s.scan(v)
}

// detach takes a disk out of service. Its copies are unlisted, and none is deleted.
func (s *Store) detach(d *disk, cause error) {
	s.mu.Lock()
	v, known := d.vol, d.problem != nil
	if d.vol, d.problem = nil, cause; v != nil {
		v.lost = block.ErrIO.Errorf("disk %s: %v", d.Dir, cause)
		s.volumes = slices.DeleteFunc(s.volumes, func(other *volume) bool { return other == v })
		s.forgetVolume(v)
	}
	s.unlock()
	if !known {
		s.log.Error("a disk is out of service", "disk", d.Dir, "cause", cause)
	}
	if v != nil {
		_ = v.close() // so that its filesystem can be unmounted
	}
}

// forgetVolume needs s.mu.
func (s *Store) forgetVolume(v *volume) {
	for id, c := range s.copies {
		if c.blob.vol == v {
			s.unlist(id)
		}
	}
	for id := range s.shelf {
		s.unshelve(id, func(c stored) bool { return c.blob.vol == v })
	}
}

// BlocksDir returns the disk's private directory, unlocked.
func (d Disk) BlocksDir() *statedir.Dir { return &statedir.Dir{Path: filepath.Join(d.Dir, blocksDir)} }
