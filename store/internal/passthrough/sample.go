package passthrough

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/volume"
)

const (
	// Drafts are sampled every sampleInterval. If there are so many that this would take
	// more than one part in sampleShare of the time, it is less often, up to maxSampleInterval.
	sampleInterval    = 20 * time.Millisecond
	maxSampleInterval = time.Second
	sampleShare       = 50
	// A disk can refuse a write while it has this much left, because XFS and ext4
	// reserve for megabytes at once.
	diskFullMargin = 32 << 20
	// maxFillRate is more bytes a second than any filesystem takes.
	maxFillRate = 64 << 30
	// clockTick is the most that a file's times trail the clock by.
	clockTick = 10 * time.Millisecond
)

// Check finds the drafts that may have overflowed by now. It must come before any space
// on the volume is freed.
func (m *Monitor) Check() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.byInode) > 0 {
		m.sampleIfNearlyFull()
	}
}

// Sample measures the filesystem and every draft now.
func (m *Monitor) Sample() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sample()
}

func (m *Monitor) poll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.byInode) == 0 || m.closed {
		m.timer = nil
		return
	}
	began := time.Now()
	m.sample()
	m.timer.Reset(min(max(sampleInterval, sampleShare*time.Since(began)), maxSampleInterval))
}

// allow tells the gate whether there is room for an access.
func (m *Monitor) allow(a access) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := m.byInode[a.inode]
	if w == nil {
		return true
	}
	st, err := volume.Fstat(w.file)
	total := volume.FootprintAfter(&st, a.offset+a.length, a.length)
	if err != nil || total <= volume.Footprint(&st) {
		return true
	}
	// The next sample will not see this growth, so it comes off the filesystem's last figure now.
	m.available -= m.observe(w, &st)
	m.cfg.Meter.MeasureIfNearlyFull()
	evictions, err := m.cfg.Index.Grow(w.draft, total, true)
	if err != nil {
		w.overflowed.Store(true)
		return false
	}
	// The part of the filesystem that is kept free covers the write until these are gone.
	m.cfg.Deleter.Start(evictions)
	return true
}

// The methods below need m.mu. They must not wait for a deletion, which begins with Check.

// sampleIfNearlyFull saves a put the cost of looking at every other draft, where
// there has not been the time to fill the filesystem.
func (m *Monitor) sampleIfNearlyFull() {
	couldFill := int64(min(time.Since(m.sampledAt), time.Hour).Seconds() * maxFillRate)
	if min(m.available-couldFill, m.cfg.Meter.Measure()) < m.fullBelow() {
		m.sample()
	}
}

// fullBelow is the free space below which the filesystem may refuse a write.
func (m *Monitor) fullBelow() int64 {
	if m.onDisk() {
		return diskFullMargin
	}
	return layout.PageSize
}

func (m *Monitor) sample() {
	now := time.Now()
	written, growth := m.observeAll()
	// The drafts may have used up what the last sample found, even if someone has freed space since.
	lowest := m.available - growth
	m.available, m.sampledAt = m.cfg.Meter.Measure(), now
	if min(lowest, m.available) < m.fullBelow() {
		for _, w := range written {
			w.overflowed.Store(true)
		}
	}
	if !m.onDisk() {
		m.limitMemory(written)
	} else if len(m.byInode) > 0 {
		m.limitDisk()
	}
	m.releaseReserveIfSafe()
}

// observeAll returns the drafts that may have been written since the last sample, and
// how much all have grown by.
func (m *Monitor) observeAll() (written []*Watch, growth int64) {
	since := m.sampledAt.Add(-clockTick).UnixNano()
	for _, w := range m.byInode {
		st, err := volume.Fstat(w.file)
		// A ctime as recent as the last sample may also be that of a later write.
		if err != nil || st.Size != w.seen.Size || st.Ctim != w.seen.Ctim || st.Ctim.Nano() >= since {
			written = append(written, w)
		}
		if err == nil {
			growth += m.observe(w, &st)
		}
	}
	return written, growth
}

// observe charges for what the kernel has written to a draft, and returns how much that is.
func (m *Monitor) observe(w *Watch, st *unix.Stat_t) (growth int64) {
	growth = max(volume.Footprint(st)-volume.Footprint(&w.seen), 0)
	m.cfg.Meter.AddPreallocated(volume.Preallocated(st) - volume.Preallocated(&w.seen))
	w.seen = *st
	m.cfg.Index.ObserveFootprint(w.draft, volume.Footprint(st))
	return growth
}

// limitMemory stops a draft once it can no longer fit. It is the only draft in its tmpfs.
func (m *Monitor) limitMemory(written []*Watch) {
	for _, w := range written {
		if m.cfg.Index.OutgrewMemory(w.draft) {
			w.overflowed.Store(true)
			m.cfg.Files.StopGrowth()
		}
	}
}

// limitDisk evicts cached copies ahead of the drafts, and has the kernel ask
// before their writes while the disk is short of room.
func (m *Monitor) limitDisk() {
	mustAsk, evictions := m.cfg.Index.KeepHeadroom(m.cfg.Record)
	m.cfg.Deleter.Start(evictions)
	for _, w := range m.byInode {
		if w.gated && w.asking != mustAsk && m.gate.setAsking(w.file, mustAsk) == nil {
			w.asking = mustAsk
		}
	}
}

// releaseReserveIfSafe gives the reserve file's space to the node if room is short, and
// no draft could take that space without asking.
func (m *Monitor) releaseReserveIfSafe() {
	if m.available >= index.Headroom/2 {
		return
	}
	for _, w := range m.byInode {
		if !w.asking {
			return
		}
	}
	m.reserve.release()
}
