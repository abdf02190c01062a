package publish

import (
	"bytes"
	"context"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/peer"
	"github.com/blockfs/blockfs/store"
)

// Content is the bytes of a version to come: a copy in this node's store that can
// still be written, and the replicas of it that are under way.
type Content struct {
	publisher *Publisher
	copy      *store.Writer
	// changed is when the node last saw the copy change. The kernel stamps files by a
	// coarser clock, which could date a write before an earlier touch.
	changed atomic.Int64

	base      *block.Version // whose bytes the content began with, or had at its last checkpoint; else nil
	prefix    unfetchedPrefix
	link      recoveryLink
	transfers []*peer.Transfer // that follow the writer
}

// NewContent starts empty content.
func (p *Publisher) NewContent(claim *Claim, target Target) (*Content, error) {
	c := &Content{publisher: p}
	return c.create(claim, target, func() (*store.Writer, error) { return p.Store.Create(c.writingSpec(claim, target)) })
}

// create gives new content its copy, and returns the content.
func (c *Content) create(claim *Claim, target Target, create func() (*store.Writer, error)) (_ *Content, err error) {
	if c.copy, err = c.publisher.Room.Create(create); err != nil {
		c.prefix.close()
		return nil, err
	}
	c.changed.Store(time.Now().UnixNano())
	c.link = recoveryLink{
		copy: c.copy, name: target.File.Name, log: c.publisher.Log,
		provenance: store.Provenance{File: target.File.Ino, Base: target.File.BytesID, Version: claim.Version(), Missing: c.prefix.size},
	}
	return c, nil
}

// writingSpec puts content that will be compressed on disk, since only its compressed
// version need fit in memory.
func (c *Content) writingSpec(claim *Claim, target Target) store.Spec {
	spec := claim.spec(target)
	if c.compressesAt(target.Level) {
		spec.Level = spec.Level.DiskOnly()
	}
	return spec
}

// Copy returns the content's file. Any goroutine may call it. Changes that the node
// makes must go through Edit.
func (c *Content) Copy() *store.Writer { return c.copy }

// StartedFromBase reports whether the content began as the bytes of a version.
func (c *Content) StartedFromBase() bool { return c.base != nil }

// Stat returns the size, and the time of the last change. Any goroutine may call it.
func (c *Content) Stat() (size, modified int64, err error) {
	size, modified, err = c.copy.Stat()
	return size, max(modified, c.changed.Load()), err
}

// SetModified sets the time of the last change, as utimensat does.
func (c *Content) SetModified(modified int64) error {
	c.changed.Store(math.MinInt64)
	return c.copy.SetModified(modified)
}

// Edit is a change to content.
type Edit struct {
	From      int64 // no byte before this offset changes
	Truncates bool  // no byte from that offset on stays
	Apply     func(*store.Writer) error
}

// Truncation returns the edit that sets the size.
func Truncation(size int64) Edit {
	return Edit{From: size, Truncates: true, Apply: func(copied *store.Writer) error { return copied.Truncate(size) }}
}

// Empties reports whether the edit leaves nothing of what was there.
func (e Edit) Empties() bool { return e.Truncates && e.From == 0 }

// Edit makes a change, after fetching the prefix if the change reaches into it.
func (c *Content) Edit(ctx context.Context, e Edit) error {
	if e.From < c.prefix.size && !e.Empties() {
		if err := c.FetchPrefix(ctx); err != nil {
			return err
		}
	}
	err := c.publisher.Room.WithRoom(func() error { return e.Apply(c.copy) })
	c.changed.Store(time.Now().UnixNano())
	if err == nil && e.Empties() {
		c.dropPrefix()
	}
	return err
}

// ReadAt fills p, or as much of it as lies before the end. Several goroutines may
// call it at once.
func (c *Content) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	return c.prefix.readAt(ctx, c.copy, p, offset)
}

// HasBytes reports whether the content still has a size and checksums. It reads
// the copy again, since the kernel writes that without telling the node.
func (c *Content) HasBytes(size int64, sums block.Sums) bool {
	sizeNow, sumsNow, err := c.copy.Sum()
	return err == nil && sizeNow == size && bytes.Equal(sumsNow, sums)
}

// Close deletes the copy, unless it has become a version or is kept for recovery.
func (c *Content) Close() {
	c.StopReplicating()
	c.prefix.close()
	c.copy.Close()
}

// FinalReader reads the last bytes of content that has been closed.
type FinalReader struct {
	copy   *store.Reader
	size   int64
	prefix unfetchedPrefix
}

// CloseForReading is Close, but keeps the first size bytes for readers that outlast the writers.
func (c *Content) CloseForReading(size int64) (*FinalReader, error) {
	copied, err := c.copy.Reader()
	if err != nil {
		c.Close()
		return nil, err
	}
	r := &FinalReader{copy: copied, size: size, prefix: c.prefix}
	c.prefix = unfetchedPrefix{}
	c.Close()
	copied.TryPassthrough() // the kernel may be serving its readers, so no append may extend the file
	return r, nil
}

// ReadAt fills p, or as much of it as lies before the end.
func (r *FinalReader) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	return r.prefix.readAt(ctx, io.NewSectionReader(r.copy.File, 0, r.size), p, offset)
}

// Lengthen is store.Reader.Lengthen.
func (r *FinalReader) Lengthen(p []byte, offset int64) error { return r.copy.Lengthen(p, offset) }

// Close ends the reading.
func (r *FinalReader) Close() {
	r.prefix.close()
	r.copy.Close()
}
