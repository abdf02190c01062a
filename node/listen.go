package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/go-sockaddr"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
)

const (
	// DefaultPort is the founder's.
	DefaultPort = "7740"

	probeTimeout = 2 * time.Second
	probeRetry   = 100 * time.Millisecond
	// joinPatience covers a founder that was started at the same moment. It is
	// short, because a new node's --join is more often mistyped than early.
	joinPatience = 5 * time.Second
)

// listen finds the cluster, unless the node founded it, and opens the node's port.
func (s *state) listen(ctx context.Context, cfg Config, secret wire.Secret) (*wire.Endpoint, error) {
	if !s.Joined {
		return s.listenFrom("", cfg, secret)
	}
	// Masters that have all stopped cannot each wait for another to listen.
	if s.Master && s.LastRun != 0 {
		if local := s.guessLocalIP(cfg); local != "" {
			if endpoint, err := s.listenFrom(local, cfg, secret); err == nil {
				return endpoint, nil
			}
		}
	}
	local, err := s.findCluster(ctx, cfg, secret)
	if err != nil {
		return nil, err
	}
	return s.listenFrom(local.String(), cfg, secret)
}

// guessLocalIP returns the IP that would reach the cluster, without asking a member:
// the last one while this machine has it, or else that of a route to a member. It
// returns "" if there is neither.
func (s *state) guessLocalIP(cfg Config) string {
	if last, err := netip.ParseAddrPort(s.Addr); err == nil && wire.IsLocal(last.Addr()) {
		return last.Addr().String()
	}
	for _, seed := range s.seeds(cfg) {
		if local, err := wire.SourceFor(seed, probeTimeout); err == nil {
			return local.String()
		}
	}
	return ""
}

// listenFrom takes the local address that reaches the cluster, or "" for its founder.
func (s *state) listenFrom(reaching string, cfg Config, secret wire.Secret) (*wire.Endpoint, error) {
	host, port := reaching, "0"
	if !s.Joined {
		host, port = "127.0.0.1", DefaultPort
	}
	if cfg.Listen != "" {
		var err error
		if host, port, err = net.SplitHostPort(cfg.Listen); err != nil {
			return nil, err
		}
	}
	options := wire.Config{Secret: secret, Cluster: s.Cluster, Plaintext: cfg.Plaintext, Log: cfg.Log}
	if isWildcard(host) {
		private, _ := sockaddr.GetPrivateIP() // with none, Listen asks for an address
		options.Advertise = cmp.Or(reaching, private)
	}
	ports := []string{port}
	if _, last, err := net.SplitHostPort(s.Addr); err == nil && port == "0" {
		ports = []string{last, port} // others remember the last one
	}
	var err error
	for _, port := range ports {
		var endpoint *wire.Endpoint
		options.Listen = net.JoinHostPort(host, port)
		if endpoint, err = wire.Listen(options); err == nil {
			s.Addr = endpoint.Addr()
			return endpoint, nil
		}
	}
	if s.founding() && cfg.Listen == "" {
		err = fmt.Errorf("%w (to join a cluster there, use --join %s; to found another, use --listen)", err, options.Listen)
	}
	return nil, err
}

// findCluster learns or checks the cluster's id, and returns the local address
// that reaches it.
func (s *state) findCluster(ctx context.Context, cfg Config, secret wire.Secret) (netip.Addr, error) {
	seeds, patience := s.seeds(cfg), cfg.Timeout
	if len(seeds) == 0 {
		return netip.Addr{}, block.ErrInvalid.Errorf("this node knows no member of its cluster: name one with --join")
	}
	if s.Cluster == "" {
		patience = min(patience, joinPatience)
	}
	for deadline := time.Now().Add(patience); ; {
		var failures error
		refused := false
		for i, seed := range seeds {
			cluster, local, err := wire.Probe(seed, secret, s.Cluster, probeTimeout)
			if err == nil {
				s.Cluster = cluster
				return local, nil
			}
			failures = errors.Join(failures, err)
			// A remembered address may have passed to a stranger; a given one is meant.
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
