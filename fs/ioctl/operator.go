package ioctl

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/proto"
)

// The commands in this file reach every block, whatever its mode.

// progressInterval is how long a call waits for a check to finish, before it reports progress instead.
const progressInterval = 200 * time.Millisecond

// forOperator refuses a command to all but root and the user who runs the node.
func forOperator[Req, Rep any](run func(call, context.Context, Req) (Rep, error)) func(call, context.Context, Req) (Rep, error) {
	return func(c call, ctx context.Context, req Req) (none Rep, _ error) {
		if !c.caller.IsOperator() {
			return none, block.ErrPermission.Errorf("permission denied: only root, or the user who runs the node, may do this")
		}
		return run(c, ctx, req)
	}
}

func (c call) drain(ctx context.Context, name string) (progress proto.DrainProgress, err error) {
	progress, c.session.stopNode, err = c.server.Cluster.Drain(ctx, name)
	return progress, err
}

func (c call) forget(ctx context.Context, name string) (control.None, error) {
	return control.None{}, c.server.Cluster.Forget(ctx, name)
}

func (c call) backup(ctx context.Context, _ control.None) ([]byte, error) {
	return c.server.Cluster.Backup(ctx)
}

// check is an fsck under way. It outlasts each call, and ends with its session.
type check struct {
	stop     context.CancelFunc
	progress atomic.Pointer[control.Checked]
	finished chan struct{} // closed once findings and err are set
	findings proto.FsckReport
	err      error
}

func (c call) fsck(_ context.Context, req control.Checking) (control.Checked, error) {
	if c.session.check == nil {
		c.session.check = startCheck(c.server.Cluster, req.Repair)
	}
	select {
	case <-c.session.check.finished:
		return control.Checked{Findings: &c.session.check.findings}, c.session.check.err
	case <-time.After(progressInterval):
		return *c.session.check.progress.Load(), nil
	}
}

func startCheck(cluster Cluster, repair bool) *check {
	ctx, stop := context.WithCancel(context.Background())
	c := &check{stop: stop, finished: make(chan struct{})}
	c.progress.Store(&control.Checked{})
	go func() {
		defer close(c.finished)
		c.findings, c.err = cluster.Fsck(ctx, repair, func(done, total int) { c.progress.Store(&control.Checked{Done: done, Total: total}) })
	}()
	return c
}
