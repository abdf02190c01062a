package journal

import (
	"fmt"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// waitPoll is how often a wait checks whether it is still worth while.
const waitPoll = 100 * time.Millisecond

// await waits for a proposal for at most a timeout, and not at all once the journal has
// stopped or has given way to the other masters. The proposal may still take effect
// afterwards. It counts polls, so that a process that was stopped does not blame the disk.
func (c *consensus) await(p *proposal, timeout time.Duration) catalog.Result {
	if p.isDone() {
		return p.result
	}
	poll := time.NewTicker(waitPoll)
	defer poll.Stop()
	for waited := time.Duration(0); ; {
		select {
		case <-p.done:
		case <-c.health.running.Done():
		case <-poll.C:
			waited += waitPoll
		}
		if p.isDone() {
			return p.result
		}
		err := c.obstacle()
		if err == nil && waited >= timeout {
			err = fmt.Errorf("neither its disk nor a majority of the masters has answered for %s", timeout)
		}
		if err != nil {
			return catalog.Result{Err: errNotServed(err)}
		}
	}
}

// obstacle returns why no wait on the journal can be expected to end, or nil.
func (c *consensus) obstacle() error {
	if c.view().members.isOnly(c.self) { // with a hung disk it has nobody to give way to
		return c.health.stopped()
	}
	return c.health.silenced()
}

func errNotServed(cause error) error {
	return block.ErrUnreachable.Errorf("the catalog is not being served: %v", cause)
}
