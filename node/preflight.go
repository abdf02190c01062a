package node

import (
	"errors"
	"io/fs"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/node/address"
	"github.com/blockfs/blockfs/node/identity"
	"github.com/blockfs/blockfs/store"
)

// Preflight tries the steps of a start one at a time, for blockfs doctor. It saves nothing.
type Preflight struct {
	cfg       Config
	state     *identity.State
	addresses address.Config
	reaching  atomic.Pointer[string] // the local IP that has reached a member
}

// NewPreflight reads the state directory, if there is one, without locking it.
func NewPreflight(cfg Config) (*Preflight, error) {
	state, err := identity.Inspect(cfg.forIdentity())
	if err != nil {
		return nil, err
	}
	return &Preflight{cfg: cfg, state: state, addresses: cfg.forAddress(state, wire.NewSecret())}, nil
}

// Running returns the node's address, and whether a process has its state directory.
func (p *Preflight) Running() (addr string, running bool) {
	return p.state.Record().Addr, statedir.InUse(p.cfg.StateDir)
}

// CheckOwner fails for a disk that belongs to another node.
func (p *Preflight) CheckOwner(disk store.Disk) error {
	return store.CheckOwner(disk, p.state.Record().Node)
}

// LoadSecret reports false if the node would create the secret. The later steps then use a random one.
func (p *Preflight) LoadSecret() (found bool, err error) {
	secret, err := wire.LoadSecret(p.cfg.SecretFile)
	if err == nil {
		p.addresses.Secret = secret
	} else if errors.Is(err, fs.ErrNotExist) && p.state.Record().IsFounding() {
		return false, nil
	}
	return true, err
}

// ProbePeer shakes hands with a member. Several calls may be under way at once.
func (p *Preflight) ProbePeer(addr string) error {
	_, local, err := address.Probe(p.addresses, addr)
	if err == nil {
		p.reaching.Store(new(local.String()))
	}
	return err
}

// Reached reports whether a member has answered.
func (p *Preflight) Reached() bool { return p.reaching.Load() != nil }

// Listen opens the node's port and closes it again.
func (p *Preflight) Listen() (addr string, err error) {
	var reaching string
	if ip := p.reaching.Load(); ip != nil {
		reaching = *ip
	}
	return address.TryListen(p.addresses, reaching)
}
