package node

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
)

// A program that reads one small remote block after another mostly goes on to
// those that were written around the same time. So they come along with a block that
// it asks for, and wait here, unseen, in case it does.
const (
	maxNeighbourSize = 16 << 10 // larger ones come sooner one by one
	maxNeighbours    = 48       // in one call, all of which fit a block.Buffer
	maxWaiting       = 4 << 10  // blocks, and
	maxWaitingBytes  = 32 << 20
	neighbourTerm    = 2 * time.Second
	// Each read earns readCredit, and each neighbour that is fetched costs one. A
	// few reads earn nothing.
	readCredit, firstCredit = 2, -8
	// neighbourTimeout is short, since the usual fetch follows a failure.
	neighbourTimeout = 500 * time.Millisecond
)

// A small-read conversation is a list of versions, and then their bytes, end to end.
const readSmallStream = "node.read-small"

type smallRead struct {
	Version block.VersionID
	Size    int64
}

// neighbours holds small versions that have been fetched and checked, but not asked for.
type neighbours struct {
	mu      sync.Mutex
	waiting map[block.VersionID][]byte
	bytes   int
	credit  int
	topping atomic.Bool // more are on their way, ahead of the reader
	expiry  *time.Timer
}

func newNeighbours() *neighbours {
	w := &neighbours{waiting: map[block.VersionID][]byte{}, credit: firstCredit}
	w.expiry = time.AfterFunc(neighbourTerm, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.waiting, w.bytes, w.credit = map[block.VersionID][]byte{}, 0, firstCredit
	})
	return w
}

// take returns a version's bytes or, if they are not here, how many neighbours may come with them.
func (w *neighbours) take(id block.VersionID) (data []byte, allowance int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.credit = min(w.credit+readCredit, maxNeighbours)
	data = w.waiting[id]
	delete(w.waiting, id)
	if w.bytes -= len(data); data == nil {
		w.expiry.Reset(neighbourTerm)
	}
	return data, w.credit
}

func (w *neighbours) has(id block.VersionID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waiting[id] != nil
}

func (w *neighbours) add(id block.VersionID, data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bytes > maxWaitingBytes || len(w.waiting) > maxWaiting {
		w.waiting, w.bytes = map[block.VersionID][]byte{}, 0
	}
	w.bytes += len(data) - len(w.waiting[id])
	w.waiting[id] = data
	w.expiry.Reset(neighbourTerm)
}

// spend pays for a look for neighbours, even one that found few.
func (w *neighbours) spend(fetched int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.credit -= max(fetched-1, w.credit/2)
}

// fetchSmall returns the bytes of a small version, or nil if they are better fetched alone.
func (n *Node) fetchSmall(view master.View) []byte {
	if view.Version.Size > maxNeighbourSize {
		return nil
	}
	data, allowance := n.neighbours.take(view.Version.ID)
	switch {
	case data == nil && allowance > 0:
		return n.readAround(view, allowance, view.Version)
	case allowance == maxNeighbours && !n.neighbours.topping.Swap(true):
		n.spawn(func() {
			defer n.neighbours.topping.Store(false)
			n.readAround(view, allowance)
		})
	}
	return data
}

// readAround fetches some versions with a block's neighbours, and returns that block's bytes if it was one.
func (n *Node) readAround(view master.View, allowance int, versions ...block.Version) []byte {
	holders := n.nearest(view.Holders)
	if len(holders) == 0 || holders[0].Host == n.self.Host {
		return nil
	}
	for _, other := range n.master.Neighbours(view.Entry) {
		v := other.Version
		if len(versions) <= allowance && v.Size > 0 && v.Size <= maxNeighbourSize && slices.Contains(other.Holders, holders[0].ID) &&
			!n.neighbours.has(v.ID) && n.store.State(v.ID).Tiers == 0 {
			versions = append(versions, v)
		}
	}
	return n.readTogether(holders[0], versions, view.Version.ID)
}

// readTogether returns one version's bytes, if they are good, and keeps the others'.
func (n *Node) readTogether(holder block.Node, versions []block.Version, wanted block.VersionID) (found []byte) {
	defer n.neighbours.spend(len(versions))
	if len(versions) == 0 {
		return nil
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	rest, err := n.readSmall(holder, versions, buffer)
	if err != nil {
		return nil // the usual fetch deals with failures
	}
	for _, v := range versions {
		data := bytes.Clone(rest[:v.Size])
		switch rest = rest[v.Size:]; {
		case block.SumOf(data) != v.Sums.At(0):
		case v.ID == wanted:
			found = data
		default:
			n.neighbours.add(v.ID, data)
		}
	}
	return found
}

func (n *Node) readSmall(holder block.Node, versions []block.Version, buffer *block.Buffer) ([]byte, error) {
	reads, size := make([]smallRead, len(versions)), int64(0)
	for i, v := range versions {
		reads[i], size = smallRead{v.ID, v.Size}, size+v.Size
	}
	conn, err := n.endpoint.OpenContext(n.life, holder.Addr, readSmallStream, neighbourTimeout)
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	if err := cmp.Or(wire.Send(conn, reads), conn.ReadFull(buffer[:size])); err != nil {
		return nil, err
	}
	n.received.Add(size)
	return buffer[:size], nil
}

// serveSmall sends zeros for what it cannot read, which then fail their checksum.
func (n *Node) serveSmall(conn *wire.Conn) error {
	reads, err := wire.Receive[[]smallRead](conn)
	if err != nil {
		return err
	}
	if len(reads) > 1+maxNeighbours || slices.ContainsFunc(reads, func(r smallRead) bool { return r.Size < 0 || r.Size > maxNeighbourSize }) {
		return block.ErrInvalid.Errorf("at most %d blocks of %d bytes can be read together", 1+maxNeighbours, maxNeighbourSize)
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	var size int64
	for _, read := range reads {
		data := buffer[size:][:read.Size]
		clear(data)
		if copied, err := n.store.OpenUnchecked(read.Version, read.Size); err == nil {
			_, _ = copied.File.ReadAt(data, 0)
			copied.Close()
		}
		size += read.Size
	}
	n.sent.Add(size)
	_, err = conn.Write(buffer[:size])
	return err
}
