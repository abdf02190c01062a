package peer

import (
	"cmp"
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
	if len(items) > read.MaxBatchLength {
		return block.ErrInvalid.Errorf("at most %d blocks can be read together", read.MaxBatchLength)
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	var size int64
	for _, item := range items {
		if item.Size < 0 || item.Size > block.ChunkSize-size {
			return block.ErrInvalid.Errorf("at most %d bytes can be read together", block.ChunkSize)
		}
		if data := buffer[size:][:item.Size]; s.readWhole(item.Version, data) != nil {
			clear(data)
		}
		size += item.Size
	}
	s.cfg.Counters.AddSent(size)
	_, err = conn.Write(buffer[:size])
	return err
}

func (s *Server) readWhole(id block.VersionID, data []byte) error {
	copied, err := s.store.OpenUnchecked(id, int64(len(data)))
	if err != nil {
		return err
	}
	defer copied.Close()
	_, err = copied.File.ReadAt(data, 0)
	return err
}
