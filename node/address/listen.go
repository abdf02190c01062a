// Package address chooses the address at which a node listens, and moves the node when
// its machine's IP changes. Unless --listen names one, the IP is that from which a member
// of the cluster answers, so that peers can reach it in turn.
//
// It notes the cluster's id and the node's address in the node's record, and has no locks.
package address

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/go-sockaddr"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/node/identity"
)

const (
	// DefaultPort is the founder's.
	DefaultPort = "7740"

	probeTimeout = 2 * time.Second
	probeRetry   = 100 * time.Millisecond
	// firstJoinTimeout covers a founder that was started at the same moment. It is
	// short, because a new node's --join is more often mistyped than early.
	firstJoinTimeout = 5 * time.Second
)

// Config is all that decides a node's address.
type Config struct {
	State     *identity.State
	Secret    wire.Secret
	Listen    string // "" for the default
	Join      []string
	Plaintext bool
	Timeout   time.Duration // for finding a member
	Log       *slog.Logger
}

// Listen finds the cluster, unless the node founded it, and opens the node's port.
func Listen(ctx context.Context, cfg Config) (*wire.Endpoint, error) {
	record := cfg.State.Record()
	if !record.Joined {
		return cfg.listenFrom("")
	}
	// Masters that have all stopped cannot each wait for another to listen.
	if record.Master && record.LastRun != 0 {
		if local := cfg.guessLocalIP(); local != "" {
			if endpoint, err := cfg.listenFrom(local); err == nil {
				return endpoint, nil
			}
		}
	}
	local, err := cfg.findCluster(ctx)
	if err != nil {
		return nil, err
	}
	return cfg.listenFrom(local.String())
}

// TryListen opens the node's port and closes it again, without looking for the cluster.
// It takes the local IP that has reached a member, or "" if none has.
func TryListen(cfg Config, reaching string) (addr string, _ error) {
	if !cfg.State.Record().Joined {
		reaching = ""
	} else if reaching == "" {
		reaching = cmp.Or(cfg.guessLocalIP(), "127.0.0.1")
	}
	endpoint, err := cfg.listenFrom(reaching)
	if err != nil {
		return "", err
	}
	return endpoint.Addr(), endpoint.Close()
}

// Probe shakes hands with a member. It returns the member's cluster, which must be the
// node's if that is known, and the local IP that reaches it.
func Probe(cfg Config, member string) (block.ClusterID, netip.Addr, error) {
	return wire.Probe(member, cfg.Secret, cfg.State.Record().Cluster, probeTimeout)
}

// guessLocalIP returns the IP that would reach the cluster, without asking a member:
// the last one while this machine has it, or else that of a route to a member. It
// returns "" if there is neither.
func (cfg Config) guessLocalIP() string {
	if last, err := netip.ParseAddrPort(cfg.State.Record().Addr); err == nil && wire.IsLocal(last.Addr()) {
		return last.Addr().String()
	}
	for _, seed := range cfg.State.Seeds() {
		if local, err := wire.SourceFor(seed, probeTimeout); err == nil {
			return local.String()
		}
	}
	return ""
}

// listenFrom takes the local IP that reaches the cluster, or "" for its founder.
func (cfg Config) listenFrom(reaching string) (endpoint *wire.Endpoint, err error) {
	record := cfg.State.Record()
	host, port := reaching, "0"
	if !record.Joined {
		host, port = "127.0.0.1", DefaultPort
	}
	if cfg.Listen != "" {
		if host, port, err = net.SplitHostPort(cfg.Listen); err != nil {
			return nil, err
		}
	}
	options := wire.Config{Secret: cfg.Secret, Cluster: record.Cluster, Plaintext: cfg.Plaintext, Log: cfg.Log}
	if isWildcard(host) {
		private, _ := sockaddr.GetPrivateIP() // with none, wire.Listen asks for an address
		options.Advertise = cmp.Or(reaching, private)
	}
	ports := []string{port}
	if _, last, err := net.SplitHostPort(record.Addr); err == nil && port == "0" {
		ports = []string{last, port} // other nodes remember the last one
	}
	for _, port := range ports {
		options.Listen = net.JoinHostPort(host, port)
		if endpoint, err = wire.Listen(options); err == nil {
			cfg.noteAddr(endpoint.Addr())
			return endpoint, nil
		}
	}
	if record.IsFounding() && cfg.Listen == "" {
		err = fmt.Errorf("%w (to join a cluster there, use --join %s; to found another, use --listen)", err, options.Listen)
	}
	return nil, err
}

func (cfg Config) noteAddr(addr string) { cfg.State.Update(func(r *identity.Record) { r.Addr = addr }) }

// findCluster learns or checks the cluster's id, and returns the local IP that reaches it.
func (cfg Config) findCluster(ctx context.Context) (netip.Addr, error) {
	seeds, timeout := cfg.State.Seeds(), cfg.Timeout
	if len(seeds) == 0 {
		return netip.Addr{}, block.ErrInvalid.Errorf("this node knows no member of its cluster: name one with --join")
	}
	if cfg.State.Record().Cluster == "" {
		timeout = min(timeout, firstJoinTimeout)
	}
	for deadline := time.Now().Add(timeout); ; {
		var failures error
		refused := false
		for i, seed := range seeds {
			cluster, local, err := Probe(cfg, seed)
			if err == nil {
				cfg.State.Update(func(r *identity.Record) { r.Cluster = cluster })
				return local, nil
			}
			failures = errors.Join(failures, err)
			// A remembered address may have passed to another cluster, but one from --join is meant.
			refused = refused || errors.Is(err, block.ErrRefused) && (i < len(cfg.Join) || len(seeds) == 1)
		}
		if refused || time.Now().After(deadline) {
			return netip.Addr{}, fmt.Errorf("cannot join the cluster: %w", failures)
		}
		select {
		case <-ctx.Done():
			return netip.Addr{}, ctx.Err()
		case <-time.After(probeRetry):
		}
	}
}

// isWildcard reports whether a host in --listen leaves the choice of an IP to the node.
func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
