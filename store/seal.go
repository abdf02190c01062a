package store

import (
	"github.com/blockfs/blockfs/internal/block"
)

// Seal makes the draft the copy of a version, evicting for it if need be. Only
// memory's budget can refuse it: bytes accepted on disk are kept. The draft
// must not change while it is sealed.
func (d *Writer) Seal(id block.VersionID) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	st, err := stat(d.file)
	if err != nil {
		return err
	}
	s, b := d.store, d.blob
	if st.Nlink == 0 {
		return b.vol.doubt(block.ErrIO.Errorf("%s has been deleted", d.at.path()))
	}
	s.mu.Lock()
	defer s.unlock()
	if d.spec.Role == block.Replica {
		if err := d.takeName(id); err != nil {
			return err
		}
	}
	if b.vol.lost != nil {
		return b.vol.lost
	}
	if old, ok := s.copies[id]; ok {
		switch {
		case d.spec.Role == block.Cached:
			return nil // another copy got here first, and Close deletes this one
		case old.place(id) == d.at:
			s.unlist(id)
		default:
			s.discard(id)
		}
	}
	if !d.isPrefix || b.charge == 0 { // or else its base has paid for the file
		if err := d.admit(footprint(&st)); err != nil {
			return err
		}
	}
	s.list(id, stored{blob: b, temp: d.temp, drafted: true})
	d.sealed = id
	switch {
	case d.isPrefix:
		s.overlong[id] = d.prefix
	case d.shared == 0:
		b.proof, b.checked, b.ownPages = proof{stampOf(&st), st.Size}, s.seconds(), b.ownPages && !d.lent
	case b.proof.bytes >= d.shared:
		b.proof = proof{stampOf(&st), st.Size}
	}
	if d.spec.Role == block.Replica {
		s.unshelve(id, func(c stored) bool { return c.place(id) == d.at })
		s.clearShelf(id)
	}
	s.promote(b, d.spec)
	b.ownPages = b.ownPages && b.resident // or else readers may bring them in
	s.touch(b)
	return nil
}

// takeName gives the draft's file the name of a version's replica. It needs
// Store.mu, and releases that while it waits for the disk.
func (d *Writer) takeName(id block.VersionID) error {
	s, final := d.store, place{d.at.vol, fileName(id, 0)}
	if d.at == final {
		return nil
	}
	err := s.renameUnlocked(final, func() error {
		// A replica that this one replaces may have been synced.
		if old := s.State(id); old.Tiers != 0 && old.Role == block.Replica && final.vol.tier == block.Disk {
			if err := d.file.Sync(); err != nil {
				return final.vol.doubt(err)
			}
		}
		return d.at.renameTo(final)
	})
	if err == nil {
		d.at, d.temp = final, 0
	}
	return err
}

// admit turns the draft's staged bytes into its blob's charge. It needs Store.mu.
func (d *Writer) admit(charge int64) error {
	s, b := d.store, d.blob
	growth := charge - b.charge
	if b.vol.tier == block.Memory && growth > 0 && !s.makeRoom(b.vol, growth, d.spec) {
		return s.errMemoryFull(charge, d.spec)
	}
	if b.resident && growth > 0 && !s.makeRoom(s.memory, growth, d.spec) {
		s.leaveMemory(b)
	}
	d.stage(0)
	s.recharge(b, charge)
	return nil
}

// MoveToTempName gives up the version's name, for another draft to be sealed in this one's place.
func (d *Writer) MoveToTempName() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	temp, at := d.store.tempPlace(d.at.vol, d.spec.Version)
	err := d.at.renameTo(at)
	if err == nil {
		d.at, d.temp = at, temp
	}
	return err
}

func (s *Store) tempPlace(v *volume, id block.VersionID) (uint32, place) {
	s.mu.Lock()
	defer s.mu.Unlock()
	temp := s.newTemp()
	return temp, place{v, fileName(id, temp)}
}

// Unseal withdraws the copy that Seal made, so that the draft can change again.
func (d *Writer) Unseal() {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.store
	s.mu.Lock()
	defer s.unlock()
	if s.copies[d.sealed].blob == d.blob {
		s.unlist(d.sealed)
	}
	s.unshelve(d.sealed, func(c stored) bool { return c.blob == d.blob })
	d.sealed = 0
	if len(d.blob.versions.all()) == 0 {
		s.leaveMemory(d.blob)
	}
}

// Reader opens the draft's bytes as they are now, for use after it is closed.
func (d *Writer) Reader() (*Reader, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.outlives = true
	st, err := d.stat()
	if err != nil {
		return nil, err
	}
	d.store.mu.Lock()
	d.blob.users++
	d.store.mu.Unlock()
	return d.store.read(d.blob, d.at, d.sealed, st.Size)
}
