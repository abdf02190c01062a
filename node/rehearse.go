package node

import (
	"cmp"
	"errors"
	"io/fs"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/store"
)

// Rehearsal takes the steps of a start one at a time, and saves nothing.
type Rehearsal struct {
	cfg      Config
	state    *state
	secret   wire.Secret
	reaching atomic.Pointer[string] // the local address that has reached a member
}

// Rehearse reads the state directory, if there is one, without locking it.
func Rehearse(cfg Config) (*Rehearsal, error) {
	if _, err := statedir.Check(cfg.StateDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r := &Rehearsal{cfg: cfg, state: &state{dir: &statedir.Dir{Path: cfg.StateDir}}, secret: wire.NewSecret()}
	return r, r.state.identify(cfg)
}

// Running returns the node's address, and whether a process has its state directory.
func (r *Rehearsal) Running() (string, bool) { return r.state.Addr, statedir.InUse(r.cfg.StateDir) }

// CheckOwner fails for a disk that belongs to another node.
func (r *Rehearsal) CheckOwner(disk store.Disk) error { return store.CheckOwner(disk, r.state.Node) }

// LoadSecret reports false if the node would create it.
func (r *Rehearsal) LoadSecret() (found bool, err error) {
	secret, err := wire.LoadSecret(r.cfg.SecretFile)
	if err == nil {
		r.secret = secret
	} else if errors.Is(err, fs.ErrNotExist) && r.state.founding() {
		return false, nil
	}
	return true, err
}

// Greet shakes hands with a member. Several calls may be under way.
func (r *Rehearsal) Greet(addr string) error {
	_, local, err := wire.Probe(addr, r.secret, r.state.Cluster, probeTimeout)
	if err == nil {
		r.reaching.Store(new(local.String()))
	}
	return err
}

// Reached reports whether a member has answered.
func (r *Rehearsal) Reached() bool { return r.reaching.Load() != nil }

// Listen opens the node's port and closes it again.
func (r *Rehearsal) Listen() (addr string, err error) {
	var reaching string
	if r.state.Joined {
		reaching = *cmp.Or(r.reaching.Load(), new(cmp.Or(r.state.guessLocalIP(r.cfg), "127.0.0.1")))
	}
	endpoint, err := r.state.listenFrom(reaching, r.cfg, r.secret)
	if err != nil {
		return "", err
	}
	return endpoint.Addr(), endpoint.Close()
}
