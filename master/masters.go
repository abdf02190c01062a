package master

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/journal"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	maxMasters = 7
	// maxVoterLag is how many records a new master may lack when it gets its vote.
	maxVoterLag = 1024
	// enrolInterval is how often a voter is asked whether it still has the same journal.
	enrolInterval = time.Second
	// maxCutOff is how long a leader stays while half of the voters cannot call it.
	maxCutOff = 2 * proto.LeaseTerm
)

// enrolMasters brings the journal of each live master node into the Raft group.
func (m *Master) enrolMasters() {
	m.enrolling.Lock()
	defer m.enrolling.Unlock()
	for _, node := range m.mastersToCheck() {
		theirs, err := proto.DescribeCall.CallContext(m.life, m.endpoint, node.Addr, proto.LeaseTerm, proto.None{})
		if err != nil || journal.ID(theirs.Journal).Node() != node.ID || !theirs.WantsVote {
			continue
		}
		if err := m.enrol(theirs); err != nil && m.life.Err() == nil {
			m.log.Warn("cannot add a master", "node", node.Name, "error", err)
		}
	}
}

func (m *Master) mastersToCheck() (nodes []block.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, s := range m.sessions {
		if s.node.Master && id != m.self && s.drain == nil && (countVoters(m.memberships(id)) == 0 || time.Since(s.enrolled) > enrolInterval) {
			nodes, s.enrolled = append(nodes, s.node), time.Now()
		}
	}
	return nodes
}

// enrol takes the next step that a journal needs to be a voter.
func (m *Master) enrol(theirs proto.Description) error {
	switch known := m.memberships(journal.ID(theirs.Journal).Node()); {
	case len(known) == 0:
		return m.term.Add(journal.Member{ID: journal.ID(theirs.Journal)})
	case known[0].ID != journal.ID(theirs.Journal): // the node has lost that journal, and with it the record of its votes
		return m.term.Remove(known[0].ID)
	case !known[0].Voter && theirs.Length > 0 && theirs.Length+maxVoterLag >= m.term.Length():
		return m.term.Add(journal.Member{ID: journal.ID(theirs.Journal), Voter: true})
	}
	return nil
}

// memberships returns a node's journals in the group: one, or none.
func (m *Master) memberships(node block.NodeID) []journal.Member {
	return slices.DeleteFunc(m.term.Members(), func(member journal.Member) bool { return member.ID.Node() != node })
}

func countVoters(members []journal.Member) (voters int) {
	for _, member := range members {
		voters += oneIf(member.Voter)
	}
	return voters
}

// isLive reports whether a member's node is live and its journal works.
func (m *Master) isLive(member journal.Member) bool {
	return m.sessions[member.ID.Node()] != nil && m.term.Follows(member.ID)
}

// handOverIfCutOff gives up the lead if the other masters' nodes have stopped
// calling. Raft would not: behind a one-way firewall a leader can still call the
// others, and so keeps their votes.
func (m *Master) handOverIfCutOff() {
	m.mu.Lock()
	defer m.mu.Unlock()
	var unheard []journal.ID
	members := m.term.Members()
	for _, member := range members {
		if s := m.sessions[member.ID.Node()]; member.Voter && member.ID.Node() != m.self && (s == nil || s.silence > proto.LeaseTerm) {
			unheard = append(unheard, member.ID)
		}
	}
	m.cutOff += tick
	if 2*len(unheard) < countVoters(members) || m.outdated {
		m.cutOff = 0
	} else if m.cutOff > maxCutOff {
		m.unlocked(func() { _ = m.term.HandOver(unheard[rand.IntN(len(unheard))]) }) // a failure is tried again at the next tick
	}
}

// successors returns the live voters other than a node. It fails if they could not
// go on without it. It needs m.mu.
func (m *Master) successors(node block.NodeID) ([]journal.ID, error) {
	others := slices.DeleteFunc(m.term.Members(), func(member journal.Member) bool { return !member.Voter || member.ID.Node() == node })
	var live []journal.ID
	for _, member := range others {
		if m.isLive(member) {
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

// dismiss takes a node's journal out of the group. A leader cannot remove its own,
// so it hands over instead, and fails with block.ErrBusy to have the next one
// asked. It needs m.mu, and gives it up meanwhile.
func (m *Master) dismiss(node block.NodeID) error {
	m.unlocked(m.enrolling.Lock)
	defer m.enrolling.Unlock()
	known := m.memberships(node)
	if len(known) == 0 {
		return nil
	}
	successors, err := m.successors(node)
	if err != nil {
		return err
	}
	m.unlocked(func() {
		if node == m.self {
			err = errors.Join(block.ErrBusy, m.term.HandOver(successors[rand.IntN(len(successors))]))
		} else if err = m.term.Remove(known[0].ID); err != nil {
			err = block.ErrBusy.Errorf("remove a master: %v", err)
		}
	})
	return err
}
