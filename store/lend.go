package store

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// ampleRoom is the least room on a disk for a draft that nothing would stop at the
	// budget, or short of the catalog's space.
	ampleRoom = 32 << 30
	// ext4 keeps up to this much of its reserve for itself, and not for root.
	ownReserve = 16 << 20
)

// OfferPassthrough offers the draft's file for the kernel to write, unseen, if its volume can
// take that. It reports whether accept took it.
func (d *Writer) OfferPassthrough(accept func(*os.File) bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	vol := d.blob.vol
	if d.loan == nil {
		if d.loan = d.startLoan(); d.loan == nil {
			return false
		}
	}
	var accepted bool
	if offer := func() { accepted = accept(d.file) }; vol.rootReserve > 0 {
		withoutRootReserve(offer)
	} else {
		offer()
	}
	switch {
	case !accepted && !d.lent:
		d.endLoan()
	case accepted && vol.tier == block.Disk && !d.lent:
		vol.loans.ballast.take(vol)
	}
	d.lent = d.lent || accepted
	return accepted
}

// startLoan returns nil for a draft that the node must write itself.
func (d *Writer) startLoan() *loan {
	s, vol := d.store, d.blob.vol
	if d.shared > 0 || d.isPrefix || d.spec.Incoming || !vol.exactLeases.Load() || vol.tier == block.Memory && !d.ownsLane {
		return nil
	}
	if vol.tier == block.Memory {
		return vol.loans.add(d, s.measure(vol), false, false)
	}
	s.measureIfShort(vol)
	s.mu.Lock()
	available := vol.available()
	roomy, ample := s.makeRoom(vol, headroom, d.spec), vol.room() >= ampleRoom
	wantsGate := vol.budgetBinds() || !vol.keepsReserve
	needsGate := !ample && (vol.budgetBinds() || vol.holdsCatalog && !vol.keepsReserve)
	s.unlock()
	if !roomy {
		return nil
	}
	return vol.loans.add(d, available, wantsGate, needsGate)
}

func (d *Writer) endLoan() {
	if d.loan != nil {
		d.blob.vol.loans.remove(d.loan)
		d.loan = nil
	}
}

// Gated reports whether the kernel may ask before it writes a lent draft. It asks
// in the same way about reads, and gives a new appender's offset as 0, so only the
// draft's first writer should bypass the node.
func (d *Writer) Gated() bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.loan != nil && d.loan.gated
}

// keepsRootReserve reports whether a lent draft that fills a filesystem leaves enough for the
// node's own needs: the catalog, and the files and names that shrinking takes.
func keepsRootReserve(v *volume, st *unix.Statfs_t) bool {
	return st.Type == unix.EXT4_SUPER_MAGIC && v.rootReserve >= catalogSpare+ownReserve && withoutRootReserve(func() {})
}

// CheckPassthroughWrites returns an error if a write by the kernel may have failed for lack of
// space, or has gone past the budget.
func (d *Writer) CheckPassthroughWrites() error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	s, vol := d.store, d.blob.vol
	if d.loan != nil {
		vol.loans.check()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case vol.lost != nil:
		return vol.lost
	case d.loan == nil:
	case d.loan.overflowed.Load():
		return block.ErrNoSpace.Errorf("%s ran full or failed while the block was being written", vol.path)
	case vol.tier == block.Disk && d.staged > headroom && vol.taken()-vol.cachedBytes > vol.budget:
		return block.ErrNoSpace.Errorf("%s does not fit in the budget of %s", bytesOf(d.staged), vol.path)
	}
	return nil
}

// OpenForWriting reports whether any program still has a lent draft open or mapped for
// writing. It is exact, since drafts are lent only where leases are. The kernel
// opens the file just after OfferPassthrough, and would have to wait for the lease, so a caller
// must not ask until each open that it has lent the draft for has returned.
func (d *Writer) OpenForWriting() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closeOut()
	return leaseRefused(d.file, unix.F_RDLCK)
}
