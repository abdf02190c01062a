package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
)

// In a scrub conversation a node checks all its copies at full speed, and says
// every so often how far it has got.
const (
	scrubStream      = "node.scrub"
	progressInterval = 200 * time.Millisecond
	scrubPatience    = 30 * time.Second
)

type scrubProgress struct {
	Copies  int      // since the last
	Damaged []string `msgpack:",omitempty"`
	Done    bool     `msgpack:",omitempty"`
}

// Fsck checks every copy against its checksums, and the catalog against itself and
// the copies. With repair, it does the second once all that can be mended has been.
func (n *Node) Fsck(ctx context.Context, repair bool, progress func(done, total int)) (master.Findings, error) {
	found := master.Findings{DamagedPaths: []master.Damaged{}, Unchecked: []string{}}
	status, err := n.master.Status(ctx, false)
	if err != nil {
		return found, err
	}
	total := 0
	for _, peer := range status.Nodes {
		total += peer.Copies
	}
	var mu sync.Mutex
	forEachNode(status, func(peer block.Node) {
		err := n.scrubPeer(ctx, peer, func(p scrubProgress) {
			mu.Lock()
			defer mu.Unlock()
			found.Add(peer, p.Copies, p.Damaged)
			progress(found.Checked, max(total, found.Checked))
		})
		if err != nil {
			mu.Lock()
			defer mu.Unlock()
			found.Unchecked = append(found.Unchecked, fmt.Sprintf("node %s: %v", peer.Name, err))
		}
	})
	if repair {
		if err := n.awaitRepairs(ctx, func(left int) { progress(found.Checked, found.Checked+left) }); err != nil {
			return found, err
		}
	}
	found.Audit, err = n.master.Audit(ctx)
	return found, err
}

func (n *Node) awaitRepairs(ctx context.Context, progress func(left int)) error {
	if err := n.master.Hurry(ctx); err != nil {
		return err
	}
	for ; ctx.Err() == nil; time.Sleep(progressInterval) {
		status, err := n.master.Status(ctx, false)
		if err != nil || status.Repairing == 0 && !status.Surveying {
			return err
		}
		progress(status.Repairing)
	}
	return block.ErrInterrupted
}

func (n *Node) scrubPeer(ctx context.Context, peer block.Node, heard func(scrubProgress)) error {
	conn, err := n.endpoint.OpenContext(ctx, peer.Addr, scrubStream, scrubPatience)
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
		if heard(p); p.Done {
			return nil
		}
	}
}

func (n *Node) serveScrub(conn *wire.Conn) error {
	if err := n.awaitReady(); err != nil {
		return conn.SendError(err)
	}
	var news scrubProgress
	told := time.Now()
	tell := func(int) error {
		if time.Since(told) < progressInterval {
			return nil
		}
		err := errors.Join(wire.Send(conn, news), conn.Flush())
		news, told = scrubProgress{}, time.Now()
		return err
	}
	err := n.scrub(0, tell, func(_ block.VersionID, path string, damaged bool) {
		if news.Copies++; damaged {
			news.Damaged = append(news.Damaged, path)
		}
	})
	if err != nil {
		return conn.SendError(err)
	}
	n.master.Report()
	news.Done = true
	return wire.Send(conn, news)
}
