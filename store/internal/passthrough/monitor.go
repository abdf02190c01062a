// Package passthrough watches the drafts that the kernel writes by itself, through FUSE
// passthrough. The node sees none of those writes, so it can neither refuse one nor learn
// that one has failed. A Monitor makes up for that on one volume:
//
//   - It samples each draft's file, and charges the index for its growth.
//   - It stops a draft that outgrows its room: in memory by shrinking the draft's own tmpfs,
//     and on a disk by having the kernel ask before each write (gate.go).
//   - It marks a draft as overflowed if it was written while the filesystem may have been
//     full. A write changes its file's ctime even if it fails.
//   - It keeps some of the filesystem back for the node (reservefile.go, rootreserve.go).
//
// Invariant: Check, or Stop, comes before any space on the volume is freed. Otherwise a
// moment at which the filesystem was full could pass unseen.
//
// Lock order: Monitor.mu, then the reserve file's or the index's. Monitor.mu covers one
// volume, and is held while that is sampled, since freeing space must wait for the sample.
package passthrough

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// ampleRoom is the least room on a disk for a draft that nothing would stop at the budget,
// or short of the catalog's space.
const ampleRoom = 32 << 30

// Meter measures the volume's filesystem, and tells the index.
type Meter interface {
	// Measure returns the bytes that the filesystem has left.
	Measure() int64
	// MeasureIfNearlyFull measures only where the index's estimate is not good enough.
	MeasureIfNearlyFull()
	// AddPreallocated changes how much the filesystem has given to drafts beyond their ends.
	AddPreallocated(bytes int64)
}

// Deleter deletes the files that the index has evicted. It calls Check first.
type Deleter interface {
	// Start returns at once.
	Start(index.Deletions)
	// Run waits for the files to be gone.
	Run(index.Deletions)
}

// Config ties a Monitor to its volume.
type Config struct {
	Files      *volume.Volume
	Filesystem Filesystem // only for a disk
	Index      *index.Index
	Record     *index.Volume
	Meter      Meter
	Deleter    Deleter
}

// Monitor watches the passthrough drafts of one volume.
type Monitor struct {
	cfg     Config
	reserve reserveFile

	mu        sync.Mutex
	byInode   map[uint64]*Watch
	available int64 // on the filesystem, at the last sample
	sampledAt time.Time
	timer     *time.Timer // nil unless a sample is due
	gate      *gate       // nil until one is wanted, and if the filesystem cannot have one
	gateTried bool
	closed    bool
}

// Watch is a Monitor's record of one draft.
type Watch struct {
	draft      *index.Draft
	file       *os.File
	gated      bool
	overflowed atomic.Bool

	// Monitor.mu guards these.
	seen   unix.Stat_t // at the last sample
	asking bool        // the kernel now asks the gate before each write
}

// Gated reports whether the kernel may be made to ask before it writes the draft.
func (w *Watch) Gated() bool { return w.gated }

// NewMonitor returns a monitor with no drafts.
func NewMonitor(cfg Config) *Monitor { return &Monitor{cfg: cfg, byInode: map[uint64]*Watch{}} }

func (m *Monitor) onDisk() bool { return m.cfg.Files.Tier() == block.Disk }

// gateNeed says how much a draft depends on the gate.
type gateNeed uint8

const (
	gateUnneeded gateNeed = iota // the filesystem itself stops the draft in time
	gatePreferred
	gateRequired
)

// Start offers a draft's file to the kernel, by calling register, and watches the draft if
// that reports true. It does not make the offer if the volume has too little room, or
// could not stop the draft. The file must stay open until Stop.
func (m *Monitor) Start(draft *index.Draft, file *os.File, register func(*os.File) bool) (*Watch, bool) {
	if !m.cfg.Files.HasExactLeases() { // nothing could tell when its last writer has gone
		return nil, false
	}
	available, need, ok := m.prepare(draft)
	if !ok {
		return nil, false
	}
	w := &Watch{draft: draft, file: file}
	if !m.add(w, available, need) {
		return nil, false
	}
	if !m.Offer(w, register) {
		m.Stop(w)
		return nil, false
	}
	if m.onDisk() {
		m.reserve.take(m.cfg.Files)
	}
	return w, true
}

// Offer calls register for a draft that is being watched, and returns its result.
func (m *Monitor) Offer(w *Watch, register func(*os.File) bool) (accepted bool) {
	if !m.cfg.Filesystem.hasRootReserve {
		return register(w.file)
	}
	withoutRootReserve(func() { accepted = register(w.file) })
	return accepted
}

// prepare makes room for a draft, and reports false if there is too little.
func (m *Monitor) prepare(draft *index.Draft) (available int64, need gateNeed, ok bool) {
	if !m.onDisk() {
		return m.cfg.Meter.Measure(), gateUnneeded, true
	}
	m.cfg.Meter.MeasureIfNearlyFull()
	room, evictions := m.cfg.Index.MakeHeadroom(draft)
	m.cfg.Deleter.Run(evictions)
	return room.Available, needForGate(room, m.cfg.Filesystem), room.HasHeadroom
}

func needForGate(room index.DiskRoom, fs Filesystem) gateNeed {
	switch {
	case !room.BudgetIsLimit && fs.reserveProtectsNode:
		return gateUnneeded
	case room.Room < ampleRoom && (room.BudgetIsLimit || fs.holdsCatalog):
		return gateRequired
	}
	return gatePreferred
}

// add reports false if the draft cannot be watched, or requires the gate and cannot have it.
func (m *Monitor) add(w *Watch, available int64, need gateNeed) bool {
	st, err := volume.Fstat(w.file)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil || m.closed {
		return false
	}
	w.seen, w.gated = st, need != gateUnneeded && m.addToGate(w.file)
	if need == gateRequired && !w.gated {
		return false
	}
	if len(m.byInode) == 0 {
		m.available, m.sampledAt = available, time.Now()
	}
	m.byInode[st.Ino] = w
	m.cfg.Meter.AddPreallocated(volume.Preallocated(&st))
	if m.timer == nil {
		m.timer = time.AfterFunc(sampleInterval, m.poll)
	}
	return true
}

// addToGate needs m.mu.
func (m *Monitor) addToGate(file *os.File) bool {
	if !m.gateTried {
		m.gateTried = true
		m.gate, _ = openGate(file, m.allow) // it fails on most kernels and filesystems
	}
	return m.gate != nil && m.gate.add(file) == nil
}

// Stop ends the watch on a draft. It must come before the draft's space is freed.
func (m *Monitor) Stop(w *Watch) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.byInode) > 1 {
		m.sampleIfNearlyFull()
	}
	delete(m.byInode, w.seen.Ino)
	m.cfg.Meter.AddPreallocated(-volume.Preallocated(&w.seen))
	if w.gated {
		m.gate.remove(w.file)
	}
	m.releaseReserveIfSafe()
}

// CheckWrites fails if the draft's disk is out of service, if a write to the draft may
// have failed, or if the draft has gone past its disk's budget.
func (m *Monitor) CheckWrites(w *Watch) error {
	m.Check()
	if err := m.cfg.Index.CheckInService(m.cfg.Record); err != nil {
		return err
	}
	if w.overflowed.Load() {
		return block.ErrNoSpace.Errorf("%s ran full or failed while the block was being written", m.cfg.Files)
	}
	return m.cfg.Index.CheckDiskBudget(w.draft)
}

// Close stops sampling, and lets all waiting and later writes through.
func (m *Monitor) Close() {
	m.mu.Lock()
	m.closed = true
	gate := m.gate
	m.mu.Unlock()
	if gate != nil {
		gate.close() // it waits for allow, which takes m.mu
	}
	m.reserve.release()
}
