package gossip

import (
	"context"
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
)

// maxBacklog is how many changes may wait before a node's latest replaces its
// earlier ones. Beyond it the queue grows by at most one change a node.
const maxBacklog = 1024

type change struct {
	node  block.Node
	alive bool
}

// changeQueue carries changes from memberlist's callbacks, which run under its lock, to
// Config.OnChange. Adding to it never waits.
type changeQueue struct {
	added chan struct{}

	mu      sync.Mutex
	backlog []change
}

func newChangeQueue() *changeQueue { return &changeQueue{added: make(chan struct{}, 1)} }

func (q *changeQueue) add(latest change) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.backlog) >= maxBacklog {
		q.backlog = slices.DeleteFunc(q.backlog, func(c change) bool { return c.node.ID == latest.node.ID })
	}
	q.backlog = append(q.backlog, latest)
	task.Offer(q.added, struct{}{})
}

func (q *changeQueue) take() []change {
	q.mu.Lock()
	defer q.mu.Unlock()
	backlog := q.backlog
	q.backlog = nil
	return backlog
}

// deliver calls f with each change until ctx ends.
func (q *changeQueue) deliver(ctx context.Context, f func(block.Node, bool)) {
	for {
		select {
		case <-q.added:
			for _, c := range q.take() {
				f(c.node, c.alive)
			}
		case <-ctx.Done():
			return
		}
	}
}
