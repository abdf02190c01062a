package master

import (
	"errors"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// claim is a Claim, with the session that made it.
type claim struct {
	proto.Claim
	session *session
	// lapsed marks a claim that the master did not have for a while. The draft's
	// replicas may have been collected meanwhile, so it cannot be prepared.
	lapsed bool
}

// claim registers a draft, or renews its claim for a new version id. It answers
// with the file, and with advice on where to store the draft.
func (m *Master) claim(s *session, req proto.ClaimRequest) (proto.NamesReply, error) {
	if err := m.awaitStage(s, m.open); err != nil {
		return proto.NamesReply{}, err
	}
	if s.drain != nil && s.claims[req.Claim.ID] == nil {
		return proto.NamesReply{}, block.ErrNoSpace.Errorf("node %s is being drained, and takes no new blocks", s.node.Name)
	}
	keys := []catalog.Key{catalog.Self(req.Claim.File)}
	var err error
	if req.Create != nil && !m.catalog.Applied(req.OpID) {
		keys, err = req.Create.Touches(), m.claimNew(s, req)
	} else {
		err = m.claimExisting(s, req.Claim)
	}
	if err != nil {
		return proto.NamesReply{}, err
	}
	reply := m.tell(s, keys...)
	if e := m.catalog.Get(catalog.Self(req.Claim.File)); e != nil && (reply.Names[0].Entry == nil || reply.Names[0].Entry.Ino != e.Ino) { // it has been renamed already
		reply = m.tell(s, catalog.Self(e.Ino))
	}
	if e := reply.Names[0].Entry; e != nil && e.Level.Copies() > 1 {
		reply.Advice.Peers = m.peersFor(proto.PlaceRequest{Level: e.Level, Have: []block.NodeID{s.node.ID}, Base: e.Version.ID}).Nodes
	}
	reply.Advice.Pinned = m.catalog.Pinned(req.Claim.File)
	return reply, nil
}

// claimNew creates a file. The claim comes first, so that the file is never seen
// unclaimed, and tidied away.
func (m *Master) claimNew(s *session, req proto.ClaimRequest) error {
	c := m.addClaim(s, req.Claim)
	err := m.applyOnce(s, req.OpID, req.Create)
	if s.claims[c.ID] == nil { // the claim ended while apply waited
		m.untidy[c.File] = struct{}{}
	} else if err != nil && s.claims[c.ID] == c {
		m.removeClaim(c)
	}
	return err
}

// claimExisting waits for the claim's turn, and checks that the file is still the
// one that the draft was made from.
func (m *Master) claimExisting(s *session, want proto.Claim) error {
	if e := m.catalog.Get(catalog.Self(want.File)); e != nil && e.Unborn && s.claims[want.ID] == nil {
		if err := m.awaitStage(s, m.takenOver); err != nil { // the node that is writing it may not have reported yet
			return err
		}
	}
	if s.claims[want.ID] == nil {
		if err := m.awaitCloses(s, want.File, false); err != nil {
			return err
		}
	}
	err := m.await(s, func() block.Ino {
		e := m.catalog.Get(catalog.Self(want.File))
		// A change to the name is waited for too: it may be tidy, removing an unclaimed file.
		if e != nil && (m.lacksWriter(e) || m.changing[e.Key()] > 0 || !want.Try && s.claims[want.ID] == nil && m.mustWait(want)) {
			return want.File
		}
		return 0
	})
	if err != nil {
		return err
	}
	switch e := m.catalog.Get(catalog.Self(want.File)); {
	case e == nil && s.claims[want.ID] != nil:
		return block.ErrNotFound
	case e == nil || s.claims[want.ID] == nil && !claimFits(want, e):
		return block.ErrClaimLost.Errorf("the block was removed or replaced")
	case s.claims[want.ID] == nil && (m.mustWait(want) || want.Exclusive && want.Try && m.turns.anothers(want.File, s.node.ID, time.Now())):
		return block.ErrLocked
	}
	m.turns.take(want.File, s.node.ID, time.Now())
	m.addClaim(s, want)
	return nil
}

// lacksWriter reports whether a file has a pending version that tidy is yet to publish.
func (m *Master) lacksWriter(e *catalog.Entry) bool {
	return e.Pending != nil && !slices.ContainsFunc(m.claims[e.Ino], func(c *claim) bool { return c.Version == e.Pending.Version.ID })
}

// watchClaims returns when it is the caller's turn at a file, or block.ErrLocked after a while.
func (m *Master) watchClaims(s *session, file block.Ino) (proto.None, error) {
	err := m.await(s, func() block.Ino {
		now := time.Now()
		if m.turns.request(file, s.node.ID, now); len(m.claims[file]) > 0 || m.turns.anothers(file, s.node.ID, now) {
			return file
		}
		return 0
	})
	if errors.Is(err, block.ErrBusy) {
		err = block.ErrLocked
	}
	return proto.None{}, err
}

func (m *Master) awaitUnclaimed(s *session, file block.Ino) error {
	return m.await(s, func() block.Ino {
		if len(m.claims[file]) > 0 {
			return file
		}
		return 0
	})
}

// mustWait reports whether it is another draft's turn. A claim that is not
// exclusive, as a rewrite's is, never waits.
func (m *Master) mustWait(c proto.Claim) bool { return c.Exclusive && len(m.claims[c.File]) > 0 }

// claimFits reports whether a file still has the version that the draft started from.
func claimFits(c proto.Claim, e *catalog.Entry) bool { return c.Base == nil || *c.Base == e.Version.ID }

// restoreClaims replaces a session's claims with those that its node says it has.
// It leaves out any that another writer has overtaken meanwhile; the node finds
// that out when it prepares.
func (m *Master) restoreClaims(s *session, have []proto.Claim) {
	for _, c := range s.claims {
		if !slices.ContainsFunc(have, func(h proto.Claim) bool { return h.ID == c.ID }) {
			m.removeClaim(c)
		}
	}
	for _, h := range have {
		if c := s.claims[h.ID]; c != nil {
			c.Guards = c.Guards || h.Guards // the unlock that asked for it may arrive with this registration
		} else if e := m.catalog.Get(catalog.Self(h.File)); e != nil && claimFits(h, e) && !m.overtaken(h) {
			// Nothing is collected during a takeover, so a claim cannot lapse then.
			m.addClaim(s, h).lapsed = m.hasTakenOver()
		}
	}
}

// overtaken reports whether another draft has the turn that a restored claim had.
// During a takeover only another exclusive claim counts: nodes register in any
// order, so a rewrite that is listed first may have begun second.
func (m *Master) overtaken(h proto.Claim) bool {
	if m.hasTakenOver() {
		return m.mustWait(h)
	}
	return h.Exclusive && slices.ContainsFunc(m.claims[h.File], func(c *claim) bool { return c.Exclusive })
}

func (m *Master) addClaim(s *session, want proto.Claim) *claim {
	m.claimed[want.Version]++
	if old := s.claims[want.ID]; old != nil {
		m.removeClaim(old)
	}
	c := &claim{Claim: want, session: s}
	s.claims[c.ID] = c
	m.claims[c.File] = append(m.claims[c.File], c)
	return c
}

func (m *Master) removeClaim(c *claim) {
	delete(c.session.claims, c.ID)
	m.claims[c.File] = slices.DeleteFunc(m.claims[c.File], func(other *claim) bool { return other == c })
	if len(m.claims[c.File]) == 0 {
		delete(m.claims, c.File)
	}
	m.unclaimVersion(c.Version)
	m.untidy[c.File] = struct{}{}
	m.wake(c.File)
}

func (m *Master) unclaimVersion(id block.VersionID) {
	m.claimed[id]--
	if m.claimed[id] == 0 {
		delete(m.claimed, id)
		m.queueIfGarbage(id)
	}
}
