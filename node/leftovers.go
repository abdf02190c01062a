package node

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/master"
)

// The store has files whose fate only the catalog can tell: drafts that it has
// kept, and replicas that it has shelved. They turn up at a start, when a disk
// comes back, when a last close fails, and when a copy is found damaged.

const leftoversInterval = time.Second

// recoverDrafts publishes the drafts that were open when the node last stopped.
// It then sees to leftovers for as long as the node lives.
func (n *Node) recoverDrafts(ctx context.Context) error {
	master.ServeDrafts(n.endpoint, n)
	drafts := newRecovery(n)
	drafts.run(ctx)
	n.tasks.Every(leftoversInterval, func() { drafts.run(n.tasks.Context()) })
	return ctx.Err()
}
