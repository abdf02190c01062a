package fs

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/node"
)

// The commands that reach every block, whatever its mode.

// checkPoll is how long a call waits for a check to finish, before it tells of progress.
const checkPoll = 200 * time.Millisecond

// isOperator reports whether a user could read the cluster's secret.
func isOperator(uid uint32) bool { return uid == 0 || int(uid) == os.Geteuid() }

// forOperator keeps a command to operators.
func forOperator[Req, Rep any](run func(invocation, Req) (Rep, error)) func(invocation, Req) (Rep, error) {
	return func(call invocation, req Req) (none Rep, _ error) {
		if !isOperator(call.caller.Uid) {
			return none, block.ErrPermission.Errorf("permission denied: only root, or the user who runs the node, may do this")
		}
		return run(call, req)
	}
}

func (call invocation) drain(name string) (progress master.Draining, err error) {
	progress, call.stopNode, err = call.node.Drain(call.ctx, name)
	return progress, err
}

func (call invocation) forget(name string) (control.None, error) {
	return done, call.node.Forget(call.ctx, name)
}

func (call invocation) backup(control.None) ([]byte, error) { return call.node.Backup(call.ctx) }

// check is an fsck under way.
type check struct {
	stop     context.CancelFunc
	progress atomic.Pointer[control.Checked]
	finished chan struct{}
	findings master.Findings
	err      error
}

func (call invocation) fsck(req control.Checking) (control.Checked, error) {
	if call.check == nil {
		call.check = startCheck(call.node, req)
	}
	select {
	case <-call.check.finished:
		return control.Checked{Findings: &call.check.findings}, call.check.err
	case <-time.After(checkPoll):
		return *call.check.progress.Load(), nil
	}
}

func startCheck(n *node.Node, req control.Checking) *check {
	ctx, stop := context.WithCancel(context.Background())
	c := &check{stop: stop, finished: make(chan struct{})}
	c.progress.Store(&control.Checked{})
	go func() {
		defer close(c.finished)
		c.findings, c.err = n.Fsck(ctx, req.Repair, func(done, total int) { c.progress.Store(&control.Checked{Done: done, Total: total}) })
	}()
	return c
}
