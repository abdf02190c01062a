package store

import (
	"fmt"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/store/internal/aside"
	"github.com/blockfs/blockfs/store/internal/disks"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/passthrough"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Disk is a directory of the disk tier.
type Disk struct {
	Dir    string
	Budget int64 // 0 for whatever its filesystem has free
}

// BlocksDir returns the node's own directory on the disk, unlocked.
func (d Disk) BlocksDir() *statedir.Dir { return disks.BlocksDir(d.Dir) }

// OwnerOf returns the node of a cluster that a disk belongs to, or "".
func OwnerOf(disk Disk, cluster block.ClusterID) (block.NodeID, error) {
	return disks.OwnerOf(disk.Dir, cluster)
}

// CheckOwner fails for a disk that a node would refuse as another's.
func CheckOwner(disk Disk, node block.NodeID) error { return disks.CheckOwner(disk.Dir, node) }

func budgetsOf(all []Disk) (budgets []int64) {
	for _, disk := range all {
		budgets = append(budgets, disk.Budget)
	}
	return budgets
}

// attachDisks puts the disks that work in service, and returns a watcher for every disk.
// It fails only for a disk that the node should not have been given.
func (s *Store) attachDisks(opener *disks.Opener) (watchers []*disks.Watcher, err error) {
	for number, disk := range s.disks {
		service := &diskService{store: s, opener: opener, number: number, dir: disk.Dir}
		watcher := disks.NewWatcher(disk.Dir, service, s.log)
		if err := watcher.Attach(); err != nil {
			if opener.IsMistake(disk.Dir, err) {
				return nil, err
			}
			service.Detach(err)
		}
		watchers = append(watchers, watcher)
	}
	return watchers, nil
}

// diskService is the disks.Service of one disk. Only that disk's watcher uses it.
type diskService struct {
	store   *Store
	opener  *disks.Opener
	number  int // in Config.Disks
	dir     string
	current *attachment // nil while the disk is out of service
}

func (d *diskService) Attach() (*volume.Volume, error) {
	disk, err := d.opener.Open(d.dir)
	if err != nil {
		return nil, err
	}
	x, del := d.store.index, d.store.deleter
	filesystem := passthrough.InspectFilesystem(&disk.Filesystem, disk.HoldsCatalog)
	a := attach(x, del, disk.Volume, filesystem, func(device index.Device) *index.Volume {
		return x.NewDiskVolume(d.number, device, disk.KeepFree())
	})
	a.keptDrafts.Add(disk.KeptDrafts...)
	a.aside = aside.Open(a.Volume, func(bytes int64) { x.ChargeSetAside(a.record, bytes) })
	a.meter.Measure()
	del.Run(x.AttachDisk(d.number, a.record, disk.Replicas))
	d.current = a
	return a.Volume, nil
}

func (d *diskService) Detach(cause error) {
	if isNews := d.store.index.DetachDisk(d.number, cause, block.ErrIO.Errorf("disk %s: %v", d.dir, cause)); isNews {
		d.store.log.Error("a disk is out of service", "disk", d.dir, "cause", cause)
	}
	if d.current != nil {
		_ = d.current.close() // so that its filesystem can be unmounted
		d.current = nil
	}
}

func (d *diskService) Maintain() {
	d.store.freeSpace(d.current)
	d.current.aside.Recount()
	d.current.monitor.Sample() // this also measures the disk
}

func (s *Store) disksInService() (all []*attachment) {
	for _, disk := range s.index.Disks() {
		if disk.Condition != index.OutOfService {
			all = append(all, attachmentOf(disk.Volume))
		}
	}
	return all
}

// DisksOutOfService counts the disks that are missing or failing, whose copies are
// not listed but may come back.
func (s *Store) DisksOutOfService() int { return len(s.disks) - len(s.disksInService()) }

// CheckDisks fails if no disk can take a new replica, and says why.
func (s *Store) CheckDisks() error {
	s.measureNearlyFullDisks()
	return s.index.CheckDisks()
}

// Problems has a line for each disk that is full, missing, failing or hung, and for
// each directory of files that have been set aside.
func (s *Store) Problems() (lines []string) {
	for number, disk := range s.index.Disks() {
		for _, problem := range problemsOf(disk) {
			lines = append(lines, fmt.Sprintf("disk %s: %s", s.disks[number].Dir, problem))
		}
	}
	return lines
}

func problemsOf(disk index.DiskStatus) (problems []string) {
	switch disk.Condition {
	case index.OutOfService:
		return []string{disk.Problem.Error()}
	case index.Hung:
		problems = []string{fmt.Sprintf("is hung: it has not answered for over %v", volume.HangTimeout)}
	case index.Full:
		problems = []string{"is full"}
	case index.OutOfInodes:
		problems = []string{"is full: its filesystem is out of inodes"}
	}
	return append(problems, attachmentOf(disk.Volume).aside.Describe()...)
}
