package node

import (
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/hashicorp/go-sockaddr"

	"github.com/blockfs/blockfs/internal/wire"
)

// addressInterval is how often a node checks that its machine still has its IP.
const addressInterval = time.Second

// followAddress moves a running node to another IP when its machine loses the one that
// it has, and back when the first returns. An IP that --listen names is left alone.
func (n *Node) followAddress(cfg Config, secret wire.Secret) {
	first := netip.MustParseAddrPort(n.endpoint.Addr()).Addr()
	if host, _, _ := net.SplitHostPort(cfg.Listen); first.IsLoopback() || !isWildcard(host) {
		return
	}
	var logged netip.Addr
	n.every(addressInterval, func() {
		current := netip.MustParseAddrPort(n.endpoint.Addr()).Addr()
		next := first
		if !wire.IsLocal(first) {
			if wire.IsLocal(current) {
				return
			}
			next = n.findNewIP(cfg, secret)
		}
		if next == current || !next.IsValid() {
			return
		}
		if err := n.moveTo(next); err != nil && next != logged {
			n.log.Error("cannot move to this machine's new address", "address", next, "error", err)
			logged = next
		}
	})
}

// findNewIP returns an IP from which a member answers, if there is one. A mere route
// will not do: while one interface is down, the route may lead through another.
func (n *Node) findNewIP(cfg Config, secret wire.Secret) (ip netip.Addr) {
	known := n.state.read()
	if len(known.Peers) == 0 && !known.Joined {
		private, _ := sockaddr.GetPrivateIP()
		ip, _ = netip.ParseAddr(private) // invalid if there is none
		return ip
	}
	for _, peer := range slices.Concat(known.Peers, cfg.Join) {
		if n.life.Err() != nil {
			break
		}
		if _, local, err := wire.Probe(peer, secret, known.Cluster, probeTimeout); err == nil && !local.IsLoopback() {
			return local
		}
	}
	return ip
}

func (n *Node) moveTo(ip netip.Addr) error {
	if err := n.gossip.Move(ip); err != nil {
		return err
	}
	n.log.Warn("this machine's address has changed", "address", n.endpoint.Addr())
	n.state.edit(func(saved *identity) { saved.Addr = n.endpoint.Addr() })
	n.master.Moved()
	return nil
}

// isWildcard reports whether a host in --listen leaves the choice of an IP to the node.
func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
