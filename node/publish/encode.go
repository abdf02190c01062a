package publish

import (
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/store"
)

// Compression costs a block its passthrough, so it must save a page, and a sixteenth of the block.
const minSaving, minSavingShare = 4 << 10, 16

// A version at a compressed level is stored, checked and sent as an S2 stream with an index.
var compressors = sync.Pool{New: func() any {
	return s2.NewWriter(nil, s2.WriterAddIndex(), s2.WriterBlockSize(read.FrameSize))
}}

// compressesAt reports whether to try compression. A large block that did not shrink
// is not tried again for each append.
func (c *Content) compressesAt(level block.Level) bool {
	base := c.base
	didNotShrink := base != nil && base.Level == level && base.Uncompressed == 0 && base.Size > read.WholeFetchSize
	return level.Compressed() && !didNotShrink
}

// encode chooses the copy to seal. That is the content's own, unless the level wants the
// bytes compressed or in the other tier, or the kernel is going on writing it.
func (p *attempt) encode() error {
	own := p.content.copy
	size, _, err := own.Stat()
	if err != nil {
		return err
	}
	if p.content.compressesAt(p.opts.Level) && size > minSaving {
		compressed, err := p.compress(own, size)
		if err == nil {
			p.pending.sealed, p.pending.encoded, p.pending.Version.Uncompressed = compressed, true, size
			return own.MoveToTempName()
		} else if block.KindOf(err) != block.ErrNoSpace {
			return err
		}
	}
	if own.SetLevel(p.opts.Level) && (!p.opts.Checkpoint || !own.KernelWrites()) {
		return nil
	}
	if err := own.MoveToTempName(); err != nil {
		return err
	}
	copied, err := p.Room.Create(p.copyContent)
	if err == nil {
		p.pending.sealed, p.pending.encoded = copied, true
	}
	return err
}

// copyContent copies the content's bytes. If they still begin with those of its last
// checkpoint, the copy shares that version's file, and costs only what has been added.
func (p *attempt) copyContent() (*store.Writer, error) {
	own, last, spec := p.content.copy, p.content.base, p.claim.spec(p.opts.Target)
	if last != nil && own.KernelWrites() && own.StartsWith(*last) {
		if base, err := p.Store.Open(*last, spec.RDD); err == nil {
			defer base.Close()
			return p.Store.ExtendFrom(base, *last, own, spec)
		}
	}
	return p.Store.Copy(own.File(), spec)
}

// compress fails with block.ErrNoSpace if the bytes do not shrink enough, or there is no room to try.
func (p *attempt) compress(source *store.Writer, size int64) (*store.Writer, error) {
	spec := p.claim.spec(p.opts.Target)
	spec.Incoming = true // which gives it a temporary name, since the source may have the version's
	compressed, err := p.Store.Create(spec)
	if err != nil {
		return nil, err
	}
	compressor := compressors.Get().(*s2.Writer)
	compressor.Reset(&limitedAppender{compressed, size - max(minSaving, size/minSavingShare)})
	_, err = compressor.ReadFrom(io.NewSectionReader(source, 0, size))
	if err = errors.Join(err, compressor.Close()); err != nil {
		compressed.Close()
		return nil, err
	}
	compressor.Reset(nil)
	compressors.Put(compressor)
	return compressed, nil
}

// limitedAppender writes to the end of a copy, up to a limit.
type limitedAppender struct {
	copy *store.Writer
	room int64
}

func (a *limitedAppender) Write(p []byte) (int, error) {
	if a.room -= int64(len(p)); a.room < 0 {
		return 0, block.ErrNoSpace
	}
	return len(p), a.copy.WriteAt(p, store.AtEnd)
}
