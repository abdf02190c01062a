package index

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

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

// NewDiskVolume returns a volume for AttachDisk, which will leave keepFree of its filesystem to others.
func (x *Index) NewDiskVolume(number int, device Device, keepFree Space) *Volume {
	x.mu.Lock()
	defer x.mu.Unlock()
	a := &account{tier: block.Disk, budget: Unlimited, cached: newQueue(), keepFree: keepFree}
	if budget := x.disks.all[number].budget; budget > 0 {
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
	x.disks.attach(number, v)
	x.copies.expect(len(found))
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
	before := x.disks.detach(number, problem)
	if before.volume != nil {
		before.volume.lost = lost
		x.forgetVolume(before.volume)
	}
	return before.problem == nil
}

func (x *Index) forgetVolume(v *Volume) {
	x.trash.cancelPostponed(v)
	for id, e := range x.copies.entries {
		if e.file.volume == v {
			x.unlist(id)
		}
	}
	for id, e := range x.prefetched {
		if e.file.volume == v {
			x.discardPrefetched(id)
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
	return x.disks.describe()
}
