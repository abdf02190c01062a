package journal

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

// ID names one journal directory of one node.
type ID string

func newID(node block.NodeID) ID { return ID(string(node) + "/" + rand.Text()) }

// Node returns the node that keeps the journal.
func (id ID) Node() block.NodeID {
	node, _, _ := strings.Cut(string(id), "/")
	return block.NodeID(node)
}

func (id ID) checkNode(node block.NodeID) error {
	if id.Node() != node {
		return block.ErrRefused.Errorf("it belongs to another cluster or node")
	}
	return nil
}

// raftID is the number by which Raft knows the journal. Votes are stored as such numbers, so
// this is part of the format. It avoids 0 and the highest numbers, which Raft reserves.
func (id ID) raftID() uint64 { return xxh3.HashString(string(id))>>1 | 1 }

// Member is a journal that is sent the log. It votes once it has caught up. Its field names
// are a stored format.
type Member struct {
	ID    ID
	Voter bool
}

// Members lists the journals of the group, as far as this one knows.
func (j *Journal) Members() []Member { return slices.Clone(j.consensus.view().members) }

// members is a group, in order of joining. A list is never changed in place.
type members []Member

func (g members) index(id ID) int {
	return slices.IndexFunc(g, func(m Member) bool { return m.ID == id })
}

// byRaftID returns "" for a number that is no member's.
func (g members) byRaftID(number uint64) ID {
	for _, m := range g {
		if m.ID.raftID() == number {
			return m.ID
		}
	}
	return ""
}

// typicalVoters is how many voters a list has room for without an allocation.
const typicalVoters = 8

func majorityOf(voters int) int { return voters/2 + 1 }

func (g members) voters() (n int) {
	for _, m := range g {
		if m.Voter {
			n++
		}
	}
	return n
}

func (g members) isOnly(id ID) bool { return len(g) == 1 && g[0].ID == id }

// with adds a member, or gives one a vote. It never takes a vote away.
func (g members) with(m Member) members {
	changed := slices.Clone(g)
	if i := g.index(m.ID); i >= 0 {
		changed[i].Voter = g[i].Voter || m.Voter
		return changed
	}
	return append(changed, m)
}

func (g members) without(id ID) members {
	return slices.DeleteFunc(slices.Clone(g), func(m Member) bool { return m.ID == id })
}

func (g members) confState() (state raftpb.ConfState) {
	for _, m := range g {
		if m.Voter {
			state.Voters = append(state.Voters, m.ID.raftID())
		} else {
			state.Learners = append(state.Learners, m.ID.raftID())
		}
	}
	return state
}

// changesTo returns the steps that take Raft from this group to another.
func (g members) changesTo(next members) (steps []raftpb.ConfChange) {
	for _, m := range next {
		switch {
		case slices.Contains(g, m):
		case m.Voter:
			steps = append(steps, raftpb.ConfChange{Type: raftpb.ConfChangeAddNode, NodeID: m.ID.raftID()})
		default:
			steps = append(steps, raftpb.ConfChange{Type: raftpb.ConfChangeAddLearnerNode, NodeID: m.ID.raftID()})
		}
	}
	for _, m := range g {
		if next.index(m.ID) < 0 {
			steps = append(steps, raftpb.ConfChange{Type: raftpb.ConfChangeRemoveNode, NodeID: m.ID.raftID()})
		}
	}
	return steps
}

// membership is the group as a snapshot or an entry stores it, in msgpack. An entry has the
// whole group, which differs from the one before by at most one member.
type membership struct {
	Members members
	// Migrated marks an entry that the Raft library of journal format 1 wrote. It takes
	// effect as soon as it is in the log, and not when it is applied: see provisional.
	Migrated bool `msgpack:",omitempty"`
}

func (m membership) encode() []byte {
	data, _ := codec.Marshal(m) // strings and booleans always encode
	return data
}

func decodeMembership(data []byte) (membership, error) {
	m, err := codec.Unmarshal[membership](data)
	if err != nil {
		return m, block.ErrCorrupt.Errorf("the list of masters is damaged: %v", err)
	}
	return m, nil
}

// confChange wraps the membership as Raft expects, so that Raft allows one change at a time.
func (m membership) confChange() raftpb.ConfChange {
	return raftpb.ConfChange{Type: raftpb.ConfChangeUpdateNode, Context: m.encode()}
}

func decodeMembershipEntry(data []byte) (membership, error) {
	var change raftpb.ConfChange
	if err := change.Unmarshal(data); err != nil {
		return membership{}, err
	}
	return decodeMembership(change.Context)
}
