package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/private"
)

const (
	// maxSpare is left free on a disk, so that the catalog can still be written.
	maxSpare = 256 << 20
	// headroom is the least room on a disk that the kernel may write a draft to.
	// With less, writes go through the store, which can refuse them.
	headroom = 1 << 30
)

// Disk is a directory of the disk tier.
type Disk struct {
	Dir    string
	Budget int64 // 0: whatever its filesystem has free
}

type owner struct {
	Cluster block.ClusterID `json:"cluster"`
	Node    block.NodeID    `json:"node"`
}

var diskMarker = private.Marker[owner]{Name: "disk.json", Format: 1}

func (s *Store) addDisk(disk Disk, self owner) error {
	dir, err := private.Open(filepath.Join(disk.Dir, "blocks"))
	if err != nil {
		return err
	}
	v := &volume{tier: block.Disk, path: dir.Path, budget: disk.Budget, cleanUp: dir.Close, cached: newQueue()}
	if v.root, err = unix.Open(dir.Path, unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err != nil {
		return errors.Join(fmt.Errorf("open %s: %w", dir.Path, err), dir.Close())
	}
	s.volumes = append(s.volumes, v)
	s.disks = s.volumes[1:]
	if err := adopt(dir, self); err != nil {
		return err
	}
	if err := s.scan(v); err != nil {
		return err
	}
	total, available := v.space()
	v.spare = min(maxSpare, total/20)
	if v.budget == 0 {
		v.budget = v.used + max(available-v.spare, 0)
	}
	return nil
}

// adopt marks a new disk as this node's, and refuses another's.
func adopt(dir *private.Dir, self owner) error {
	found, marked, err := diskMarker.Read(dir)
	switch {
	case err != nil:
		return err
	case !marked:
		return diskMarker.Write(dir, self)
	case found.Cluster != self.Cluster:
		return block.ErrRefused.Errorf("%s holds blocks of another cluster", dir.Path)
	case found.Node != self.Node:
		return block.ErrRefused.Errorf("%s holds blocks of another node", dir.Path)
	}
	return nil
}

// scan lists a disk's replicas, unverified, and deletes its temporary files.
func (s *Store) scan(v *volume) error {
	s.mu.Lock()
	defer s.unlock()
	for sub := range 256 {
		dir := fmt.Sprintf("%02x", sub)
		entries, err := os.ReadDir(filepath.Join(v.path, dir))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			s.rediscover(place{v, dir + "/" + entry.Name()})
		}
	}
	return nil
}

func (s *Store) rediscover(file place) {
	if strings.HasSuffix(file.name, tempSuffix) {
		s.trash = append(s.trash, file)
		return
	}
	number, err := strconv.ParseUint(filepath.Base(file.name), 16, 64)
	id := block.VersionID(number)
	_, twice := s.copies[id]
	var st unix.Stat_t
	if err != nil || twice || fileName(id, 0) != file.name || unix.Fstatat(file.vol.root, file.name, &st, 0) != nil {
		s.log.Warn("ignoring a stray file", "path", file.path())
		return
	}
	b := &blob{vol: file.vol}
	s.recharge(b, footprint(&st))
	s.list(id, stored{blob: b})
}

// pickDisk hashes a version to a disk, or takes the next that has room for
// size bytes. It prefers disks with headroom. It needs s.mu.
func (s *Store) pickDisk(id block.VersionID, size int64, role block.Role) (*volume, error) {
	for _, need := range []int64{size + headroom, size} {
		for i := range s.disks {
			disk := s.disks[(int(spread(id)>>8)+i)%len(s.disks)]
			room := disk.free() + disk.cachedBytes
			if role == block.Cached {
				// Cached copies leave half of the room to drafts, whose growth is seen late.
				room /= 2
			}
			if room >= need {
				return disk, nil
			}
		}
	}
	return nil, block.ErrNoSpace.Errorf("no disk has room for %s", bytesOf(size))
}
