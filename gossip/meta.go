package gossip

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/hashicorp/memberlist"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

// metaVersion is the first byte of a run's meta. The rest is a msgpack map, so
// a new field needs no new version.
const metaVersion = 1

// run is what a node says about itself, from one start to the next stop.
type run struct {
	block.Node
	Started int64 // Unix nanoseconds; only compared between runs of one node
	Moves   int   `msgpack:",omitempty"` // how often its address has changed
}

// name is the run's name in memberlist.
func (r run) name() string { return fmt.Sprintf("%s.%x.%d", r.ID, r.Run, r.Moves) }

func (r run) encode() ([]byte, error) {
	body, err := codec.Marshal(r)
	if err != nil {
		return nil, fmt.Errorf("describe this node: %w", err)
	}
	meta := append([]byte{metaVersion}, body...)
	if over := len(meta) - memberlist.MetaMaxSize; over > 0 {
		return nil, block.ErrInvalid.Errorf("this node's name, host and rack are %d bytes too long to gossip", over)
	}
	return meta, nil
}

func decodeRun(meta []byte) (run, error) {
	if len(meta) == 0 {
		return run{}, errors.New("it does not describe itself")
	} else if meta[0] != metaVersion {
		return run{}, fmt.Errorf("its description has version %d, and this blockfs reads version %d", meta[0], metaVersion)
	}
	return codec.Unmarshal[run](meta[1:])
}

// delegate gives memberlist this run's meta. Its other methods are unused.
type delegate struct{ meta []byte }

func (d delegate) NodeMeta(int) []byte           { return d.meta }
func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}

// events passes memberlist's notifications to the memberTable. It runs under memberlist's
// lock.
type events struct {
	life  context.Context // ends with the memberlist, whose timers still fire after its shutdown
	table *memberTable
	log   *slog.Logger
}

func (e events) NotifyJoin(node *memberlist.Node)   { e.forward(node, e.table.join) }
func (e events) NotifyUpdate(node *memberlist.Node) { e.forward(node, e.table.join) }
func (e events) NotifyLeave(node *memberlist.Node)  { e.forward(node, e.table.leave) }

func (e events) forward(node *memberlist.Node, to func(run)) {
	if e.life.Err() != nil {
		return
	}
	r, err := decodeRun(node.Meta)
	if err != nil {
		e.log.Warn("ignoring a node", "address", node.Address(), "error", err)
		return
	}
	to(r)
}
