package master

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/drains"
	"github.com/blockfs/blockfs/master/journal"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

const (
	maxMasters = 7
	// maxVoterLag is how many records a new master may lack when it gets its vote.
	maxVoterLag = 1024
	// recheckInterval is how often a voter is asked whether it still has the same journal.
	recheckInterval = time.Second
	// maxCutOff is how long a leader stays while half of the voters cannot call it.
	maxCutOff = 2 * proto.LeaseDuration
)

// masterGroup keeps the members of the Raft group in step with the master nodes.
type masterGroup struct {
	*term
	journal  *journal.Term
	sessions *sessions.Table
	drains   *drains.Table

	// changing is held while members are added or removed, so that a node that is being
	// removed is not added again by a check that began before its drain.
	changing sync.Mutex
	checked  checkTimes // guarded by changing

	cutOff time.Duration // used only by handOverIfCutOff
}

// checkTimes says when each master node was last asked which journal it has.
type checkTimes map[*sessions.Session]time.Time

// addMasters brings the journal of each live master node into the group.
func (g *masterGroup) addMasters() {
	g.changing.Lock()
	defer g.changing.Unlock()
	maps.DeleteFunc(g.checked, func(s *sessions.Session, _ time.Time) bool { return s.Ended() })
	for _, s := range g.otherMasters() {
		if member, _ := g.memberOn(s.Node.ID); member.Voter && time.Since(g.checked[s]) <= recheckInterval {
			continue
		}
		g.checked[s] = time.Now()
		theirs, err := proto.DescribeCall.CallContext(g.ctx, g.endpoint, s.Node.Addr, proto.LeaseDuration, proto.None{})
		if err != nil || journal.ID(theirs.Journal).Node() != s.Node.ID || !theirs.WantsVote {
			continue
		}
		if err := g.promote(journal.ID(theirs.Journal), theirs.Length); err != nil && !g.over() {
			g.log.Warn("cannot add a master", "node", s.Node.Name, "error", err)
		}
	}
}

// otherMasters lists the live master nodes, except the leader's and those that are being drained.
func (g *masterGroup) otherMasters() (masters []*sessions.Session) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for s := range g.sessions.All() {
		if s.Node.Master && s.Node.ID != g.self && !g.drains.Draining(s.Node.ID) {
			masters = append(masters, s)
		}
	}
	return masters
}

// promote takes the next step that a journal of some length needs to become a voter.
func (g *masterGroup) promote(id journal.ID, length uint64) error {
	switch member, found := g.memberOn(id.Node()); {
	case !found:
		return g.journal.Add(journal.Member{ID: id})
	case member.ID != id: // the node has lost that journal, and with it the record of its votes
		return g.journal.Remove(member.ID)
	case !member.Voter && length > 0 && length+maxVoterLag >= g.journal.Length():
		return g.journal.Add(journal.Member{ID: id, Voter: true})
	}
	return nil
}

// remove takes a node's journal out of the group, if it is in it. A leader cannot remove its
// own, so it hands over instead, and fails with block.ErrBusy to have the next leader asked.
func (g *masterGroup) remove(node block.NodeID) error {
	g.changing.Lock()
	defer g.changing.Unlock()
	member, found := g.memberOn(node)
	if !found {
		return nil
	}
	successors, err := g.successors(node)
	if err != nil {
		return err
	}
	if node == g.self {
		return errors.Join(block.ErrBusy, g.journal.HandOver(successors[rand.IntN(len(successors))]))
	}
	if err := g.journal.Remove(member.ID); err != nil {
		return block.ErrBusy.Errorf("remove a master: %v", err)
	}
	return nil
}

// successors returns the live voters other than a node. It fails if they could not go on
// without that node.
func (g *masterGroup) successors(node block.NodeID) (live []journal.ID, err error) {
	others := slices.DeleteFunc(g.journal.Members(), func(m journal.Member) bool { return !m.Voter || m.ID.Node() == node })
	for _, member := range others {
		if g.isLive(member) {
			live = append(live, member.ID)
		}
	}
	switch {
	case len(others) == 0:
		return nil, block.ErrInvalid.Errorf("it is the only master: first start another node with --master")
	case len(live) <= len(others)/2:
		return nil, block.ErrInvalid.Errorf("only %d of the %d other masters are live: first start or forget the rest", len(live), len(others))
	}
	return live, nil
}

// handOverIfCutOff gives up the lead if the other masters' nodes have stopped calling. Raft
// would not: behind a one-way firewall a leader can still call the others, and so keeps
// their votes.
func (g *masterGroup) handOverIfCutOff() {
	members := g.journal.Members()
	var unheard []journal.ID
	g.mu.Lock()
	for _, member := range members {
		if s := g.sessions.Get(member.ID.Node()); member.Voter && member.ID.Node() != g.self && (s == nil || s.Silent()) {
			unheard = append(unheard, member.ID)
		}
	}
	g.mu.Unlock()
	g.cutOff += tick
	if 2*len(unheard) < countVoters(members) || g.outdated.Load() {
		g.cutOff = 0
	} else if g.cutOff > maxCutOff {
		_ = g.journal.HandOver(unheard[rand.IntN(len(unheard))]) // a failure is tried again at the next tick
	}
}

// memberOn returns a node's journal in the group. A node has at most one.
func (g *masterGroup) memberOn(node block.NodeID) (journal.Member, bool) {
	for _, member := range g.journal.Members() {
		if member.ID.Node() == node {
			return member, true
		}
	}
	return journal.Member{}, false
}

// hasRoomFor reports whether a node is in the group, or could be added to it.
func (g *masterGroup) hasRoomFor(node block.NodeID) bool {
	_, found := g.memberOn(node)
	return found || len(g.journal.Members()) < maxMasters
}

// isLive reports whether a member's node has a session, and its journal keeps up.
func (g *masterGroup) isLive(member journal.Member) bool {
	g.mu.Lock()
	s := g.sessions.Get(member.ID.Node())
	g.mu.Unlock()
	return s != nil && g.journal.Follows(member.ID)
}

func (g *masterGroup) voters() int { return countVoters(g.journal.Members()) }

// describe says what state each member is in, in no order.
func (g *masterGroup) describe() (masters []proto.MasterStatus) {
	names := g.catalog.Nodes()
	for _, member := range g.journal.Members() {
		id := member.ID.Node()
		masters = append(masters, proto.MasterStatus{Name: names[id], Leader: id == g.self, Voter: member.Voter, Live: g.isLive(member)})
	}
	return masters
}

func countVoters(members []journal.Member) (voters int) {
	for _, member := range members {
		if member.Voter {
			voters++
		}
	}
	return voters
}
