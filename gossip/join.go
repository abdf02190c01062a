package gossip

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/blockfs/blockfs/internal/task"
)

const (
	urgentJoinInterval  = 250 * time.Millisecond // while no master is a member
	routineJoinInterval = 3 * time.Second
	maxSilent           = 16 // members waiting to be joined after a missed probe
)

// joiner looks for the nodes that gossip alone would never find: those that
// restarted knowing nobody, and those beyond a partition so long that each side
// has forgotten the other.
type joiner struct {
	table  *memberTable
	seeds  []string
	silent chan string

	mu      sync.Mutex
	joining map[string]bool
}

func newJoiner(table *memberTable, seeds []string) *joiner {
	return &joiner{table: table, seeds: slices.Clone(seeds), silent: make(chan string, maxSilent), joining: map[string]bool{}}
}

// probeMissed asks for a join with a member that did not answer a probe. The member may
// have restarted, and a join finds the new run before the old one is declared dead.
func (j *joiner) probeMissed(name string) {
	if addr, ok := j.table.addressOf(name); ok {
		task.Offer(j.silent, addr)
	}
}

func (j *joiner) keepJoining(ctx context.Context, list *memberlist.Memberlist) {
	ticker := time.NewTicker(urgentJoinInterval)
	defer ticker.Stop()
	last := time.Now()
	for {
		select {
		case now := <-ticker.C:
			if len(j.table.masters()) == 0 || now.Sub(last) >= routineJoinInterval {
				j.joinMissing(list)
				last = now
			}
		case addr := <-j.silent:
			go j.join(list, addr)
		case <-ctx.Done():
			return
		}
	}
}

// joinMissing starts all joins at once, so that a silent address delays no other.
func (j *joiner) joinMissing(list *memberlist.Memberlist) *sync.WaitGroup {
	var joins sync.WaitGroup
	for _, addr := range j.table.missingAddrs(j.seeds) {
		joins.Go(func() { j.join(list, addr) })
	}
	return &joins
}

// join exchanges members with addr, unless that is under way.
func (j *joiner) join(list *memberlist.Memberlist, addr string) {
	j.mu.Lock()
	underWay := j.joining[addr]
	j.joining[addr] = true
	j.mu.Unlock()
	if underWay {
		return
	}

	_, _ = list.Join([]string{addr}) // memberlist logs a failure, and keepJoining tries again

	j.mu.Lock()
	delete(j.joining, addr)
	j.mu.Unlock()
}
