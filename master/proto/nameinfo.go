package proto

import (
	"encoding/binary"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// NameInfo says what is at a name: an entry, or nothing.
type NameInfo struct {
	Key     catalog.Key
	Entry   *catalog.Entry // nil if the name does not exist
	Holders []block.NodeID // the nodes with a copy of the entry's version
	Leased  bool           // the leader will revoke the name before it changes

	// The other fields are for directories.

	// Busy leaves the times and the count of children out of the lease, because other nodes
	// keep adding or removing files. The node shows the present as the time of the last change.
	Busy bool
	// NewDir says that the call has made the directory, and has a lease on its listing as it was then.
	NewDir bool
	// Order is higher in an answer that the leader made later.
	Order uint64
}

// The bits of a packed NameInfo's first byte.
const (
	leasedBit = 1 << iota
	busyBit
	newDirBit
)

var errBadNameInfo = block.ErrInvalid.Errorf("an entry is malformed")

// MarshalBinary packs a NameInfo by hand, because these are most of what the leader
// sends. The layout is a byte of flags; Order; each holder, after its length plus one;
// a zero; and the packed key or entry.
func (n NameInfo) MarshalBinary() ([]byte, error) {
	const typicalSize = 192
	data := make([]byte, 1, typicalSize)
	if n.Leased {
		data[0] |= leasedBit
	}
	if n.Busy {
		data[0] |= busyBit
	}
	if n.NewDir {
		data[0] |= newDirBit
	}
	data = binary.AppendUvarint(data, n.Order)
	for _, id := range n.Holders {
		data = append(binary.AppendUvarint(data, uint64(len(id))+1), id...)
	}
	return catalog.AppendPacked(append(data, 0), n.Key, n.Entry), nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (n *NameInfo) UnmarshalBinary(data []byte) (err error) {
	if len(data) == 0 {
		return errBadNameInfo
	}
	order, used := binary.Uvarint(data[1:])
	if used <= 0 {
		return errBadNameInfo
	}
	*n = NameInfo{Leased: data[0]&leasedBit != 0, Busy: data[0]&busyBit != 0, NewDir: data[0]&newDirBit != 0, Order: order}
	data = data[1+used:]
	for {
		size, used := binary.Uvarint(data)
		if used <= 0 || size > uint64(len(data)-used)+1 {
			return errBadNameInfo
		}
		data = data[used:]
		if size == 0 {
			n.Key, n.Entry, err = catalog.Unpack(data)
			return err
		}
		n.Holders, data = append(n.Holders, block.NodeID(data[:size-1])), data[size-1:]
	}
}
