package peer

import (
	"cmp"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/node/read"
)

// A batch conversation is a list of small versions, and then their bytes, end to end.
const batchStream = "node.read-batch"

// batchTimeout is short, since a reader whose batch fails still has its other sources.
const batchTimeout = 500 * time.Millisecond

type batchItem struct {
	Version block.VersionID
	Size    int64
}

// ReadBatch implements read.Peers.
func (c *Client) ReadBatch(holder block.Node, versions []block.Version, p []byte) error {
	items := make([]batchItem, len(versions))
	for i, v := range versions {
		items[i] = batchItem{v.ID, v.Size}
	}
	conn, err := c.cfg.Endpoint.OpenContext(c.cfg.Tasks.Context(), holder.Addr, batchStream, batchTimeout)
	if err != nil {
		return err
	}
	defer conn.Release()
	if err := cmp.Or(wire.Send(conn, items), conn.ReadFull(p)); err != nil {
		return err
	}
	c.cfg.Counters.AddReceived(int64(len(p)))
	return nil
}

// serveBatch sends zeros for what it cannot read, which then fail their checksum.
func (s *Server) serveBatch(conn *wire.Conn) error {
	items, err := wire.Receive[[]batchItem](conn)
	if err != nil {
		return err
	}
	if len(items) > read.MaxBatchLength || slices.ContainsFunc(items, func(item batchItem) bool { return item.Size < 0 || item.Size > read.MaxBatchedSize }) {
		return block.ErrInvalid.Errorf("at most %d blocks of %d bytes can be read together", read.MaxBatchLength, read.MaxBatchedSize)
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	var size int64
	for _, item := range items {
		data := buffer[size:][:item.Size]
		clear(data)
		if copied, err := s.store.OpenUnchecked(item.Version, item.Size); err == nil {
			_, _ = copied.File.ReadAt(data, 0)
			copied.Close()
		}
		size += item.Size
	}
	s.cfg.Counters.AddSent(size)
	_, err = conn.Write(buffer[:size])
	return err
}
