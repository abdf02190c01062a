package store

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// A twentieth of a filesystem's inodes is left free, up to maxSpareInodes.
	maxSpareInodes = 1024
	// inodeHeadroom covers the inodes that estimates leave out, such as subdirectories.
	inodeHeadroom = 1024
)

// measurement is what a volume's filesystem had left when it was last asked. The
// store's own changes since then are known from its accounts, so nothing has to
// ask the filesystem under Store.mu, which guards this.
type measurement struct {
	bytes  int64
	taken  int64 // by the volume, at that time
	inodes int64 // less those that drafts have had since
}

// measure asks a volume's filesystem what it has left, and returns the bytes. One
// that does not answer has nothing.
func (s *Store) measure(v *volume) int64 {
	st, err := v.statfs()
	now := measurement{bytes: int64(st.Bavail)*st.Bsize + v.loans.preallocated.Load(), inodes: int64(st.Ffree)}
	if err != nil {
		now = measurement{}
	} else if st.Files == 0 { // btrfs has no fixed number
		now.inodes = unlimited
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now.taken = v.taken()
	v.measured = now
	return now.bytes
}

// measureIfShort measures a disk on which an estimate is not good enough.
func (s *Store) measureIfShort(v *volume) {
	s.mu.Lock()
	short := v.short()
	s.mu.Unlock()
	if short {
		s.measure(v)
	}
}

// measureShortDisks is measureIfShort for all the disks, but waits for none that has hung.
func (s *Store) measureShortDisks() {
	var short []*volume
	s.mu.Lock()
	for _, disk := range s.inService() {
		if disk.short() {
			short = append(short, disk)
		}
	}
	s.mu.Unlock()
	for _, disk := range short {
		disk.calls.unlessHung(func() { s.measure(disk) })
	}
}

// Measure brings Usage and Problems up to date with the disks and with what the
// kernel has written, which they otherwise trail by up to a second. It can wait
// for a disk until that counts as hung.
func (s *Store) Measure() {
	for _, v := range s.allVolumes() {
		v.calls.unlessHung(v.loans.sampleNow)
	}
}

// allVolumes lists the memory tier's volumes and the disks in service.
func (s *Store) allVolumes() []*volume {
	lanes := s.lanes.all()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(s.volumes, lanes)
}

// setSpares decides how much of a disk's filesystem is left to others.
func (v *volume) setSpares(st *unix.Statfs_t) {
	total := int64(st.Blocks) * st.Bsize
	v.spare, v.spareInodes = min(total/20, maxSpare), min(int64(st.Files/20), maxSpareInodes)
	if v.holdsCatalog {
		v.spare = max(v.spare, min(total/2, catalogSpare))
	}
	v.rootReserve = (int64(st.Bfree) - int64(st.Bavail)) * st.Bsize
}

// The methods below need Store.mu.

// taken is all that counts against a disk's budget.
func (v *volume) taken() int64 { return v.used + v.staged + v.aside.bytes }

// available estimates what the filesystem has left now.
func (v *volume) available() int64 { return v.measured.bytes - (v.taken() - v.measured.taken) }

// short reports whether a disk's filesystem is close to running out of bytes or inodes.
func (v *volume) short() bool {
	return v.tier == block.Disk && (v.available() < 2*headroom || v.measured.inodes < v.spareInodes+inodeHeadroom)
}

// free is the room left without evicting anything. It can be negative.
func (v *volume) free() int64 {
	if v.tier == block.Memory {
		return v.budget - v.reserved - v.used
	}
	return min(v.budget-v.taken(), v.available()-v.spare)
}

// room is what a replica can have.
func (v *volume) room() int64 { return v.free() + v.cachedBytes }

// hasInode reports whether a disk can take another file without evicting anything.
func (v *volume) hasInode() bool { return v.measured.inodes > v.spareInodes }

// budgetBinds reports whether a disk's budget runs out before its filesystem does.
func (v *volume) budgetBinds() bool { return v.budget-v.taken() < v.available()-v.spare }
