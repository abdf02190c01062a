package client

import (
	"maps"
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// heldClaims is the node's record of its claims, which each registration sends to the leader.
//
// A registration replaces all of the node's claims at the leader with these. So a call that
// starts or ends a claim counts only if its link is still alive when the record is changed.
// Otherwise a registration may have undone it, and it is repeated.
type heldClaims struct {
	mu   sync.Mutex
	byID map[uint64]proto.Claim
}

func newHeldClaims() *heldClaims { return &heldClaims{byID: map[uint64]proto.Claim{}} }

func (h *heldClaims) get(id uint64) proto.Claim {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byID[id]
}

func (h *heldClaims) update(claim proto.Claim) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byID[claim.ID] = claim
}

// forget leaves a claim out of the next registration, which then ends it.
func (h *heldClaims) forget(id uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.byID, id)
}

func (h *heldClaims) updateIfAlive(l *session.Link, claim proto.Claim) error {
	return h.ifAlive(l, func() { h.byID[claim.ID] = claim })
}

func (h *heldClaims) forgetIfAlive(l *session.Link, id uint64) error {
	return h.ifAlive(l, func() { delete(h.byID, id) })
}

// ifAlive runs record under h.mu, or fails if the link has ended. The next registration
// takes its snapshot after the link ends, and so sees what was recorded.
func (h *heldClaims) ifAlive(l *session.Link, record func()) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.Context().Err() != nil {
		return block.ErrUnregistered
	}
	record()
	return nil
}

// snapshot returns the claims to put in a registration.
func (h *heldClaims) snapshot() []proto.Claim {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.byID))
}
