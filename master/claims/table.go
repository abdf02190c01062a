// Package claims is the leader's table of open drafts.
//
// A claim tells the leader that a node is writing a draft of a file. It keeps the
// copies of the draft's version from being collected as garbage, and keeps a new
// file from being removed as abandoned. An exclusive claim is also the file's write
// lock: it is granted only while the file has no other claim, idle ones apart. A claim
// that is not exclusive, such as a rewrite's, never waits.
//
// The table reads no clock and does no I/O. The leader's mutex guards it.
package claims

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Claim is a claim that the leader has granted.
type Claim struct {
	proto.Claim
	Node block.NodeID
	// Lapsed marks a claim that the leader was without for a while. The draft's replicas
	// may have been collected meanwhile, so its version cannot become pending.
	Lapsed bool
}

// Table holds the claims of one term.
type Table struct {
	byNode    map[block.NodeID]map[uint64]*Claim
	byFile    map[block.Ino][]*Claim
	protected map[block.VersionID]int // counts claims and calls of Protect
	turns     map[block.Ino][]turn
}

// New returns an empty table.
func New() *Table {
	return &Table{
		byNode:    map[block.NodeID]map[uint64]*Claim{},
		byFile:    map[block.Ino][]*Claim{},
		protected: map[block.VersionID]int{},
		turns:     map[block.Ino][]turn{},
	}
}

// Add grants a claim. If the node had one with the same id, Add removes and returns
// that too: a node renews a claim to give its draft a new version id.
func (t *Table) Add(node block.NodeID, want proto.Claim) (added, replaced *Claim) {
	if replaced = t.Get(node, want.ID); replaced != nil {
		t.Remove(replaced)
	}
	if t.byNode[node] == nil {
		t.byNode[node] = map[uint64]*Claim{}
	}
	added = &Claim{Claim: want, Node: node}
	t.byNode[node][want.ID] = added
	t.byFile[want.File] = append(t.byFile[want.File], added)
	t.Protect(want.Version)
	return added, replaced
}

// Remove ends a claim that is in the table.
func (t *Table) Remove(c *Claim) {
	delete(t.byNode[c.Node], c.ID)
	t.byFile[c.File] = slices.DeleteFunc(t.byFile[c.File], func(other *Claim) bool { return other == c })
	if len(t.byFile[c.File]) == 0 {
		delete(t.byFile, c.File)
	}
	t.Unprotect(c.Version)
}

// Get returns a node's claim with an id, or nil.
func (t *Table) Get(node block.NodeID, id uint64) *Claim { return t.byNode[node][id] }

// Count returns how many claims a node has.
func (t *Table) Count(node block.NodeID) int { return len(t.byNode[node]) }

// Unlisted returns those of a node's claims whose ids are not in a list.
func (t *Table) Unlisted(node block.NodeID, list []proto.Claim) (unlisted []*Claim) {
	listed := make(map[uint64]bool, len(list))
	for _, c := range list {
		listed[c.ID] = true
	}
	for id, c := range t.byNode[node] {
		if !listed[id] {
			unlisted = append(unlisted, c)
		}
	}
	return unlisted
}

// Protect keeps a version's copies from being garbage, as a claim does, until Unprotect.
func (t *Table) Protect(id block.VersionID) { t.protected[id]++ }

// Unprotect undoes one Protect.
func (t *Table) Unprotect(id block.VersionID) {
	t.protected[id]--
	if t.protected[id] == 0 {
		delete(t.protected, id)
	}
}

// Protects reports whether a claim or Protect covers a version.
func (t *Table) Protects(id block.VersionID) bool { return t.protected[id] > 0 }
