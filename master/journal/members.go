package journal

import (
	"crypto/rand"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/block"
)

// ID names one journal directory of one node.
type ID string

func newID(node block.NodeID) ID { return ID(string(node) + "/" + rand.Text()) }

// Node returns the node that keeps the journal.
func (id ID) Node() block.NodeID {
	node, _, _ := strings.Cut(string(id), "/")
	return block.NodeID(node)
}

// Member is a journal that is sent the log. It votes once it has caught up.
type Member struct {
	ID    ID
	Voter bool
}

// Members lists the journals of the group, as far as this one knows.
func (j *Journal) Members() (members []Member) {
	for _, server := range j.raft.GetConfiguration().Configuration().Servers {
		members = append(members, Member{ID(server.ID), server.Suffrage == raft.Voter})
	}
	return members
}

// Add makes a journal a member, or a member a voter.
func (t *Term) Add(m Member) error {
	add := t.raft.AddNonvoter
	if m.Voter {
		add = t.raft.AddVoter
	}
	return t.reconfigure(func() raft.Future { return add(raft.ServerID(m.ID), raft.ServerAddress(m.ID), 0, 0) })
}

// Remove takes another journal out of the group.
func (t *Term) Remove(id ID) error {
	return t.reconfigure(func() raft.Future { return t.raft.RemoveServer(raft.ServerID(id), 0, 0) })
}

// HandOver has another voter lead.
func (t *Term) HandOver(to ID) error {
	return t.await(func() error {
		return t.raft.LeadershipTransferToServer(raft.ServerID(to), raft.ServerAddress(to)).Error()
	})
}

// reconfigure changes the group. It first leaves a lone master's fast path, so
// that no other member is ever sent a record that this one could still lose.
func (t *Term) reconfigure(change func() raft.Future) error {
	return t.await(func() error {
		t.reconfiguring.Lock()
		defer t.reconfiguring.Unlock()
		if err := t.expectOthers(); err != nil {
			return err
		}
		if err := change().Error(); err != nil {
			return err
		}
		return t.begin()
	})
}

func (t *Term) expectOthers() error {
	t.applying.Lock()
	defer t.applying.Unlock()
	err := t.sync()
	t.log.alone.Store(false)
	return err
}
