package node

import (
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/store"
)

// A version at a compressed level is stored, checked and sent as an S2 stream
// with an index. To all that is below this file and its readers, those are the bytes.
const (
	// Compression costs a block its passthrough, so it must save a page, and a
	// sixteenth of the block.
	minSaving, minSavingShare = 4 << 10, 16
)

var packers = sync.Pool{New: func() any { return s2.NewWriter(nil, s2.WriterAddIndex(), s2.WriterBlockSize(read.FrameSize)) }}

// pack returns a compressed copy of a draft, or nil if it does not shrink or
// there is no room to try.
func (n *Node) pack(draft *store.Draft, size int64, spec store.Spec) (*store.Draft, error) {
	if size <= minSaving {
		return nil, nil
	}
	spec.Incoming = true // the draft may have the version's name
	packed, err := n.store.Create(spec)
	if err != nil {
		return nil, block.IgnoreNoSpace(err)
	}
	packer := packers.Get().(*s2.Writer)
	packer.Reset(&appender{packed, size - max(minSaving, size/minSavingShare)})
	_, err = packer.ReadFrom(io.NewSectionReader(draft, 0, size))
	if err = errors.Join(err, packer.Close()); err != nil {
		packed.Close()
		return nil, block.IgnoreNoSpace(err)
	}
	packer.Reset(nil)
	packers.Put(packer)
	return packed, nil
}

// appender writes to the end of a draft, up to a limit.
type appender struct {
	draft *store.Draft
	room  int64
}

func (a *appender) Write(p []byte) (int, error) {
	if a.room -= int64(len(p)); a.room < 0 {
		return 0, block.ErrNoSpace
	}
	return len(p), a.draft.WriteAt(p, store.AtEnd)
}

// packs reports whether the draft is to be compressed. A large block that did not
// shrink is not tried again for each append.
func (d *draft) packs() bool {
	base := d.entry.Load().Version
	return d.level.Compressed() && (!d.amends || base.Level != d.level || base.Unpacked != 0 || base.Size <= read.WholeFetchSize)
}
