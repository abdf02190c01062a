package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"github.com/blockfs/blockfs/fs"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/internal/monitor"
	"github.com/blockfs/blockfs/node"
)

// httpAddress is HOST:PORT, or only a port for one on loopback. "" is none.
type httpAddress string

func (a *httpAddress) UnmarshalText(text []byte) error {
	trimmed := strings.TrimSpace(string(text))
	if trimmed == "" {
		return nil
	}
	host, port, err := net.SplitHostPort(trimmed)
	if err != nil {
		host, port = "", trimmed
	}
	if !isHost(host) || !isPort(port) {
		return fmt.Errorf("%q is not a port such as 7741, or an address such as 10.0.0.5:7741", text)
	}
	*a = httpAddress(net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	return nil
}

// mountFailures gives the page the failed calls of a mount that is made after the page is up.
type mountFailures struct{ mount atomic.Pointer[fs.Mounted] }

func (f *mountFailures) list() []control.Failure {
	if mounted := f.mount.Load(); mounted != nil {
		return mounted.Failures()
	}
	return nil
}

// serveDuring serves the page, metrics and health check while a node is in use. It
// listens only once the node has started, by when the node's last run has let go of the port.
func (a httpAddress) serveDuring(ctx context.Context, n *node.Node, cfg node.Config, failures monitor.Failures, use func(context.Context, *node.Node) error) error {
	if a == "" {
		return use(ctx, n)
	}
	listener, err := net.Listen("tcp", string(a))
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	stop, err := monitor.Serve(listener, n.Commands(), failures, cfg.StateDir, cfg.Log)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	return errors.Join(use(ctx, n), stop())
}
