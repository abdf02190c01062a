package store

import (
	"sync/atomic"

	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// meter tells the index how much one volume's filesystem has left. It is a passthrough.Meter.
type meter struct {
	index  *index.Index
	record *index.Volume
	files  *volume.Volume
	// preallocated is what passthrough drafts have been given beyond their ends. It counts
	// as free, because XFS takes it back before it refuses anyone.
	preallocated atomic.Int64
}

// Measure asks the filesystem, and returns the bytes that it has left. One that fails to say has nothing.
func (m *meter) Measure() int64 {
	var left index.Space
	if st, err := m.files.Statfs(); err == nil {
		left = index.Space{Bytes: int64(st.Bavail)*st.Bsize + m.preallocated.Load(), Inodes: int64(st.Ffree)}
		if st.Files == 0 { // btrfs has no fixed number of inodes
			left.Inodes = index.Unlimited
		}
	}
	m.index.SetMeasured(m.record, left)
	return left.Bytes
}

func (m *meter) MeasureIfNearlyFull() {
	if m.index.NearlyFull(m.record) {
		m.Measure()
	}
}

func (m *meter) AddPreallocated(bytes int64) { m.preallocated.Add(bytes) }

// measureNearlyFullDisks prepares for the choice of a disk. It waits for none that has hung.
func (s *Store) measureNearlyFullDisks() {
	for _, record := range s.index.NearlyFullDisks() {
		disk := attachmentOf(record)
		disk.UnlessHung(func() { disk.meter.Measure() })
	}
}

// Measure brings Usage and Problems up to date with the disks and with what the
// kernel has written, which they otherwise trail by up to a second. It can wait
// for a disk until that counts as hung.
func (s *Store) Measure() {
	for _, a := range s.attachments() {
		a.UnlessHung(a.monitor.Sample)
	}
}
