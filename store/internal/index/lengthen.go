package index

import "github.com/blockfs/blockfs/internal/block"

// Lengthen charges a file for bytes that are about to be added for its readers alone. Like
// a cached copy, those displace no replica. The room is there once the deletions are done.
func (x *Index) Lengthen(f *File, footprint int64) (Deletions, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch v := f.volume; {
	case v.lost != nil:
		return nil, v.lost
	case footprint <= f.charge:
		return nil, nil
	case !x.makeRoom(v.account, footprint-f.charge, Spec{Role: block.Cached}):
		return nil, block.ErrNoSpace.Errorf("%s is full", v.device)
	}
	x.demote(f) // the memory budget has no room set aside for the new bytes
	x.setCharge(f, footprint)
	return x.trash.take(), nil
}
