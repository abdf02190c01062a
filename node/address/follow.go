package address

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/hashicorp/go-sockaddr"

	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
)

// checkInterval is how often a node checks that its machine still has its IP.
const checkInterval = time.Second

// Follow moves a running node to another IP when its machine loses the one that it has,
// and back when the first returns. An IP that --listen names is left alone. The move
// function must move the endpoint, and then tell the cluster.
func Follow(tasks *task.Group, cfg Config, endpoint *wire.Endpoint, move func(netip.Addr) error) {
	currentIP := func() netip.Addr { return netip.MustParseAddrPort(endpoint.Addr()).Addr() }
	first := currentIP()
	if host, _, _ := net.SplitHostPort(cfg.Listen); first.IsLoopback() || !isWildcard(host) {
		return
	}
	var lastFailed netip.Addr
	tasks.Every(checkInterval, func() {
		next, ok := nextIP(first, currentIP(), wire.IsLocal, func() netip.Addr { return cfg.findNewIP(tasks.Context()) })
		if !ok {
			return
		}
		if err := move(next); err == nil {
			cfg.Log.Warn("this machine's address has changed", "address", endpoint.Addr())
			cfg.noteAddr(endpoint.Addr())
		} else if next != lastFailed {
			cfg.Log.Error("cannot move to this machine's new address", "address", next, "error", err)
			lastFailed = next
		}
	})
}

// nextIP returns where a node should move, if anywhere. It prefers the node's first IP,
// then its current one, and only then searches.
func nextIP(first, current netip.Addr, isLocal func(netip.Addr) bool, search func() netip.Addr) (next netip.Addr, ok bool) {
	switch {
	case isLocal(first):
		next = first
	case isLocal(current):
		next = current
	default:
		next = search()
	}
	return next, next.IsValid() && next != current
}

// findNewIP returns an IP from which a member answers, or else an invalid one. A mere
// route will not do: while one interface is down, the route may lead through another.
func (cfg Config) findNewIP(ctx context.Context) (ip netip.Addr) {
	record := cfg.State.Record()
	if len(record.Peers) == 0 && !record.Joined { // a founder on its own has nobody to ask
		private, _ := sockaddr.GetPrivateIP()
		ip, _ = netip.ParseAddr(private)
		return ip
	}
	for _, member := range slices.Concat(record.Peers, cfg.Join) {
		if ctx.Err() != nil {
			break
		}
		if _, local, err := Probe(cfg, member); err == nil && !local.IsLoopback() {
			return local
		}
	}
	return ip
}
