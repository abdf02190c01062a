// Package duplicate keeps two processes from running as one node, which happens when a
// state directory is copied, as it is with a machine's image.
//
// The copy is refused before it opens its store or its journal, or joins the gossip, if
// any member that it knows can reach the original. If the two meet only later, the leader
// refuses the one that has no session. Where one of them is itself a leader, a Watcher on
// each decides which of them stops. The package has no locks.
package duplicate

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/gossip"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/node/identity"
)

// checkInterval is how often a node looks for another run of itself.
const checkInterval = 250 * time.Millisecond

// CheckAtStart fails if another run of this node answers. Otherwise it returns the
// masters that it heard of while asking.
func CheckAtStart(endpoint *wire.Endpoint, state *identity.State) (masters []block.Node, _ error) {
	if state.IsNew() {
		return nil, nil
	}
	survey := gossip.Inquire(endpoint, state.Record().Node, state.SeedsAndLastAddr())
	if len(survey.Running) > 0 {
		return nil, survey.Running[0].CopyError()
	}
	return survey.Masters, nil
}

// Gossip is what a Watcher learns from gossip.
type Gossip interface {
	Duplicates() []gossip.Duplicate
	Masters() []block.Node
}

// Master is this node's own master. See master.Server.
type Master interface {
	IsAlone() bool
	CheckAlone(ctx context.Context, masters []block.Node, running bool) error
}

// Config is what a Watcher works with.
type Config struct {
	Gossip Gossip
	Master Master // nil unless the node is a master
	// Leads asks whether a node is the leading master, and if so whether it is the only one.
	Leads func(ctx context.Context, node block.Node) (leads, alone bool)
}

// Watcher finds out when a running node must give way to another run of itself.
type Watcher struct {
	cfg       Config
	tasks     *task.Group
	displaced context.Context
	displace  context.CancelCauseFunc
}

// Watch starts a Watcher, which runs until Close.
func Watch(cfg Config) *Watcher {
	w := &Watcher{cfg: cfg, tasks: task.NewGroup()}
	w.displaced, w.displace = context.WithCancelCause(context.Background())
	context.AfterFunc(w.displaced, w.tasks.Stop)
	w.tasks.Every(checkInterval, func() { w.check(w.tasks.Context()) })
	return w
}

// Displaced returns a context that ends when the node must give way.
func (w *Watcher) Displaced() context.Context { return w.displaced }

// GiveWayTo displaces the node. The leader's word comes this way.
func (w *Watcher) GiveWayTo(other block.Node) { w.displace(other.CopyError()) }

// Close stops the Watcher, and returns why the node was displaced, if it was.
func (w *Watcher) Close() error {
	w.tasks.Stop()
	w.tasks.Wait()
	return context.Cause(w.displaced)
}

func (w *Watcher) check(ctx context.Context) {
	for _, other := range w.cfg.Gossip.Duplicates() {
		if w.mustGiveWayTo(ctx, other) {
			w.GiveWayTo(other.Node)
		}
	}
	if w.cfg.Master != nil {
		if err := w.cfg.Master.CheckAlone(ctx, w.cfg.Gossip.Masters(), true); err != nil {
			w.displace(err)
		}
	}
}

func (w *Watcher) mustGiveWayTo(ctx context.Context, other gossip.Duplicate) bool {
	leads, alone := w.cfg.Leads(ctx, other.Node)
	if alone || w.cfg.Master != nil && w.cfg.Master.IsAlone() {
		return other.Earlier // they follow different catalogs, so no leader sees both
	}
	return leads
}
