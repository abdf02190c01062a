package peer

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
)

// In a scrub conversation a node checks all its copies at full speed, and says every so
// often how far it has got.
const (
	scrubStream           = "node.scrub"
	scrubProgressInterval = 200 * time.Millisecond
	scrubTimeout          = 30 * time.Second // for each report of progress
)

// scrubProgress is what has happened since the last one.
type scrubProgress struct {
	Copies  int
	Damaged []string `msgpack:",omitempty"`
	Done    bool     `msgpack:",omitempty"`
}

// Scrub has a node check all its copies. Every so often it calls progress with how many
// more have been checked, and the paths of those of them that were damaged.
func (c *Client) Scrub(ctx context.Context, node block.Node, progress func(copies int, damaged []string)) error {
	conn, err := c.cfg.Endpoint.OpenContext(ctx, node.Addr, scrubStream, scrubTimeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for {
		p, err := wire.Receive[scrubProgress](conn)
		if err != nil {
			return err
		}
		progress(p.Copies, p.Damaged)
		if p.Done {
			return nil
		}
	}
}

func (s *Server) serveScrub(conn *wire.Conn) error {
	services, err := s.awaitServices()
	if err != nil {
		return conn.SendError(err)
	}
	var unsent scrubProgress
	lastSent := time.Now()
	sendIfDue := func(int) error {
		if time.Since(lastSent) < scrubProgressInterval {
			return nil
		}
		err := errors.Join(wire.Send(conn, unsent), conn.Flush())
		unsent, lastSent = scrubProgress{}, time.Now()
		return err
	}
	err = services.Scrubber.Scrub(0, sendIfDue, func(_ block.VersionID, path string, damaged bool) {
		unsent.Copies++
		if damaged {
			unsent.Damaged = append(unsent.Damaged, path)
		}
	})
	if err != nil {
		return conn.SendError(err)
	}
	services.Master.Report()
	unsent.Done = true
	return wire.Send(conn, unsent)
}
