package master

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
)

// callNode calls a node whose handler may hang on a disk. It keeps to the context and
// the timeout even for the master's own node, where wire would simply run the handler.
func callNode[Req, Rep any](ctx context.Context, e *wire.Endpoint, addr string, call wire.Method[Req, Rep], timeout time.Duration, req Req) (Rep, error) {
	if addr != e.Addr() {
		return call.CallContext(ctx, e, addr, timeout, req)
	}
	var result, zero Rep
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call.CallContext(ctx, e, addr, timeout, req)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return zero, block.ErrUnreachable.Errorf("the call was given up")
	case <-time.After(timeout):
		return zero, block.ErrUnreachable.Errorf("no answer within %s", timeout)
	}
}
