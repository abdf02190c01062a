package publish

import (
	"context"
	"errors"
	"io"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/store"
)

// ContentFrom starts content with the bytes of a version, for an edit that the caller
// makes next. The caller keeps its own reference to the version.
func (p *Publisher) ContentFrom(ctx context.Context, claim *Claim, target Target, base *read.Version, next Edit) (*Content, error) {
	version := base.Entry().Version
	c := &Content{publisher: p, base: &version}
	if size := p.skippablePrefix(version, next.From); size > 0 {
		c.prefix = unfetchedPrefix{base.Share(), size}
	}
	length := version.Length()
	if next.Truncates {
		length = min(length, next.From)
	}
	spec := c.writingSpec(claim, target)
	return c.create(claim, target, func() (*store.Writer, error) {
		if file := base.LocalFile(); file != nil && c.prefix.size == 0 {
			return p.Store.Extend(file, version, spec)
		}
		return p.copyRange(ctx, base, spec, c.prefix.size, length)
	})
}

// unfetchedPrefix is the leading chunks that content has left in its base version.
// An append to a large block whose replicas are on other nodes does not need them:
// those nodes store the new version, and are sent only what was added. Anything that
// does need them fetches them first. Until then the content's copy has a hole there.
type unfetchedPrefix struct {
	base *read.Version
	size int64 // 0 if the copy is whole
}

// skippablePrefix is how much of a version an edit at an offset can leave unfetched.
func (p *Publisher) skippablePrefix(version block.Version, offset int64) int64 {
	wholeChunks := version.Size - version.Size%block.ChunkSize
	here := p.Store.State(version.ID)
	isReplicaHere := here.Tiers != 0 && here.Role == block.Replica
	if version.Size <= read.WholeFetchSize || version.Uncompressed != 0 || offset < wholeChunks || isReplicaHere {
		return 0
	}
	return wholeChunks
}

// readAt reads from the base within the prefix, and from the rest after it.
func (u unfetchedPrefix) readAt(ctx context.Context, rest io.ReaderAt, p []byte, offset int64) (n int, err error) {
	if offset < u.size {
		if n, err = u.base.ReadAt(ctx, p[:min(int64(len(p)), u.size-offset)], offset); err != nil {
			return 0, err
		}
	}
	more, err := rest.ReadAt(p[n:], offset+int64(n))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n + more, err
}

func (u *unfetchedPrefix) close() {
	u.base.Close()
	*u = unfetchedPrefix{}
}

// FetchPrefix makes the content's copy whole.
func (c *Content) FetchPrefix(ctx context.Context) error {
	if c.prefix.size == 0 {
		return nil
	}
	_, modified, err := c.copy.Stat()
	if err == nil {
		err = c.publisher.Room.WithRoom(func() error { return copyChunks(ctx, c.copy, c.prefix.base, 0, c.prefix.size) })
	}
	if errors.Is(err, block.ErrNotFound) {
		return block.ErrIO.Errorf("the version that the draft adds to is gone")
	} else if err != nil {
		return err
	}
	c.dropPrefix()
	return c.copy.SetModified(modified)
}

// dropPrefix comes once the copy no longer depends on the base.
func (c *Content) dropPrefix() {
	if c.prefix.size > 0 {
		c.prefix.close()
		c.link.setWhole()
	}
}

// copyRange starts a copy of some length that has a version's bytes from an offset on.
func (p *Publisher) copyRange(ctx context.Context, base *read.Version, spec store.Spec, offset, length int64) (*store.Writer, error) {
	spec.Incoming, spec.Size = true, length-offset
	copied, err := p.Store.Create(spec)
	if err != nil {
		return nil, err
	}
	if err = copied.Truncate(length); err == nil {
		err = copyChunks(ctx, copied, base, offset, length)
	}
	if err != nil {
		copied.Close()
		return nil, err
	}
	copied.TrustSums(base.Entry().Version.Sums, block.Chunks(offset))
	return copied, nil
}

// copyChunks writes a version's chunks between two offsets into holes of a copy.
func copyChunks(ctx context.Context, to *store.Writer, from *read.Version, start, end int64) error {
	version := from.Entry().Version
	buffer := block.NewBuffer()
	defer buffer.Free()
	for chunk := block.Chunks(start); chunk < block.Chunks(end); chunk++ {
		if version.IsHole(chunk) {
			continue
		}
		offset, length := block.ChunkSpan(end, chunk)
		if _, err := from.ReadAt(ctx, buffer[:length], offset); err != nil {
			return err
		}
		if err := to.WriteAt(buffer[:length], offset); err != nil {
			return err
		}
	}
	return nil
}
