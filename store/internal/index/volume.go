package index

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

// A disk with less room than this is reported as full.
const leastRoom = block.ChunkSize

// Device is the caller's handle on the real files of a Volume.
type Device interface {
	// Hung reports, without blocking, whether the device has stopped answering.
	Hung() bool
	// String names the device in messages.
	String() string
}

// Volume is the index's record of a directory of copies: a disk, or one tmpfs of the
// memory tier. A disk gets a new Volume each time it comes into service, so that work
// which began before it failed cannot touch the files that it has afterwards.
type Volume struct {
	*account // shared by all the volumes of the memory tier
	device   Device
	lost     error // why the disk was taken out of service
}

// Device returns the handle that the volume was made with.
func (v *Volume) Device() Device { return v.device }

// NewMemoryVolume returns a volume whose files count against the memory budget.
func (x *Index) NewMemoryVolume(device Device) *Volume {
	return &Volume{account: x.memory, device: device}
}

// disk is one of Config.Disks.
type disk struct {
	budget  int64
	volume  *Volume // nil while the disk is out of service
	problem error   // why it is out of service
}

// NewDiskVolume returns a volume for AttachDisk, which will leave keepFree of its filesystem to others.
func (x *Index) NewDiskVolume(number int, device Device, keepFree Space) *Volume {
	x.mu.Lock()
	defer x.mu.Unlock()
	a := &account{tier: block.Disk, budget: Unlimited, cached: newQueue(), keepFree: keepFree}
	if budget := x.disks[number].budget; budget > 0 {
		a.budget = budget
	}
	return &Volume{account: a, device: device}
}

// Replica is a file that was found on a disk.
type Replica struct {
	Name      layout.Name
	Footprint int64
}

// AttachDisk puts a disk in service, and lists the replicas that were found on it, as
// not yet verified. The volume must have been measured with those on it.
func (x *Index) AttachDisk(number int, v *Volume, found []Replica) Deletions {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.disks[number].volume, x.disks[number].problem = v, nil
	x.inService = append(x.inService, v)
	if len(x.copies)+len(x.report.before) == 0 { // maps of the right size need not grow step by step
		x.copies = make(map[block.VersionID]entry, len(found))
		x.report.before = make(map[block.VersionID]block.Copy, len(found))
	}
	for _, replica := range found {
		e := entry{file: &File{volume: v}, variant: replica.Name.Variant}
		x.setCharge(e.file, replica.Footprint)
		x.listOrQuarantine(replica.Name.Version, e)
	}
	v.takenWhenMeasured = v.taken()
	return x.trash.take()
}

// DetachDisk takes a disk out of service, or records why it still is. Its copies are
// unlisted, and none is deleted. Its open drafts fail from now on, with the error lost.
// It reports whether the disk had no problem until now.
func (x *Index) DetachDisk(number int, problem, lost error) (isNews bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	before := x.disks[number]
	x.disks[number].volume, x.disks[number].problem = nil, problem
	if before.volume != nil {
		before.volume.lost = lost
		x.forgetVolume(before.volume)
	}
	return before.problem == nil
}

func (x *Index) forgetVolume(v *Volume) {
	x.trash.cancelPostponed(v)
	x.inService = slices.DeleteFunc(x.inService, func(other *Volume) bool { return other == v })
	for id, e := range x.copies {
		if e.file.volume == v {
			x.unlist(id)
		}
	}
	for id := range x.quarantine {
		x.removeFromQuarantine(id, func(e entry) bool { return e.file.volume == v })
	}
}

// CheckInService fails for a volume whose disk has been taken out of service.
func (x *Index) CheckInService(v *Volume) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	return v.lost
}

// Condition says whether a disk can take new copies.
type Condition uint8

// The conditions of a disk.
const (
	Usable Condition = iota
	OutOfService
	Hung
	Full
	OutOfInodes
)

// DiskStatus describes a disk at one moment.
type DiskStatus struct {
	Condition Condition
	Volume    *Volume // nil if it is out of service
	Problem   error   // why it is out of service
}

// Disks describes each of Config.Disks.
func (x *Index) Disks() []DiskStatus {
	x.mu.Lock()
	defer x.mu.Unlock()
	all := make([]DiskStatus, len(x.disks))
	for i, d := range x.disks {
		all[i] = DiskStatus{d.condition(), d.volume, d.problem}
	}
	return all
}

func (d disk) condition() Condition {
	switch v := d.volume; {
	case v == nil:
		return OutOfService
	case v.device.Hung():
		return Hung
	case v.room() < leastRoom:
		return Full
	case v.outOfInodes():
		return OutOfInodes
	}
	return Usable
}
