// Package reservations is the leader's table of which nodes may create which names
// without asking.
//
// A reservation covers one absent name, or all the absent names of a directory. Its
// holder may have created any of them, and not have said so yet. So whoever would act on
// such a name's absence must first recall the reservation. Names that exist need no recall.
//
// Invariants:
//   - The reservations of two nodes never overlap.
//   - None is granted over another node's change that is under way.
//
// The table reads no clock and does no I/O. The leader's mutex guards it.
package reservations

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// sharedFor is how long a directory that was taken from one node is not reserved whole again.
const sharedFor = time.Second

// Table holds the reservations of one term.
type Table struct {
	byDir  map[block.Ino]map[catalog.Key]holding
	byNode map[block.NodeID]map[catalog.Key]struct{}
	grants uint64

	changes     map[block.Ino][]change // under way, by directory
	sharedUntil map[block.Ino]time.Time
	unsent      unsentVersions
}

// holding is who has a reservation, and by which grant.
type holding struct {
	node  block.NodeID
	grant uint64
}

// change is a node's change to some absent names.
type change struct {
	node  block.NodeID
	names catalog.Key
}

// New returns an empty table.
func New() *Table {
	return &Table{
		byDir: map[block.Ino]map[catalog.Key]holding{}, byNode: map[block.NodeID]map[catalog.Key]struct{}{},
		changes: map[block.Ino][]change{}, sharedUntil: map[block.Ino]time.Time{}, unsent: newUnsentVersions(),
	}
}

// Free reports whether no other node has reserved or is changing any of some names. A whole
// directory is not free for a while after Share.
func (t *Table) Free(node block.NodeID, names catalog.Key, now time.Time) bool {
	if names.IsEverything() && now.Before(t.sharedUntil[names.Dir]) || len(t.byNode[node]) >= proto.MaxReservations {
		return false
	}
	for range t.overlapping(node, names) {
		return false
	}
	return !slices.ContainsFunc(t.changes[names.Dir], func(c change) bool { return c.node != node && proto.Overlap(c.names, names) })
}

// Grant reserves names that are Free, in place of any earlier grant of the same.
func (t *Table) Grant(node block.NodeID, names catalog.Key) proto.Reservation {
	t.grants++
	t.add(names, holding{node, t.grants})
	return proto.Reservation{Key: names, Grant: t.grants}
}

// Restore replaces a node's reservations with the names of its deferred creates, leaving out
// any that another node has reserved meanwhile.
func (t *Table) Restore(node block.NodeID, names []catalog.Key) {
	t.ReleaseAll(node)
	for _, name := range names[:min(len(names), proto.MaxReservations)] {
		if t.Recall(nil, name, node) == nil {
			t.add(name, holding{node: node})
		}
	}
}

func (t *Table) add(names catalog.Key, h holding) {
	if t.byDir[names.Dir] == nil {
		t.byDir[names.Dir] = map[catalog.Key]holding{}
	}
	if t.byNode[h.node] == nil {
		t.byNode[h.node] = map[catalog.Key]struct{}{}
	}
	t.byDir[names.Dir][names], t.byNode[h.node][names] = h, struct{}{}
}

// Release ends a reservation, unless it has been granted again since.
func (t *Table) Release(node block.NodeID, r proto.Reservation) {
	if t.byDir[r.Key.Dir][r.Key] == (holding{node, r.Grant}) {
		t.remove(node, r.Key)
	}
}

// ReleaseAll ends the reservations of a node that can no longer be using them.
func (t *Table) ReleaseAll(node block.NodeID) {
	for names := range t.byNode[node] {
		t.remove(node, names)
	}
}

func (t *Table) remove(node block.NodeID, names catalog.Key) {
	if delete(t.byDir[names.Dir], names); len(t.byDir[names.Dir]) == 0 {
		delete(t.byDir, names.Dir)
	}
	if delete(t.byNode[node], names); len(t.byNode[node]) == 0 {
		delete(t.byNode, node)
	}
}

// Count returns how many reservations a node has.
func (t *Table) Count(node block.NodeID) int { return len(t.byNode[node]) }

// Recalls has the reservations to take back from each node. It is nil if there are none.
type Recalls map[block.NodeID][]proto.Reservation

// Recall adds the reservations that overlap some names, except those of one node, and returns
// the result as append does. They stay until Release.
func (t *Table) Recall(all Recalls, names catalog.Key, except block.NodeID) Recalls {
	for key, h := range t.overlapping(except, names) {
		if all == nil {
			all = Recalls{}
		}
		all[h.node] = append(all[h.node], proto.Reservation{Key: key, Grant: h.grant})
	}
	return all
}

// NamesIn lists the single names in a directory that other nodes have reserved.
func (t *Table) NamesIn(dir block.Ino, except block.NodeID) (names []string) {
	for key := range t.overlapping(except, catalog.Everything(dir)) {
		if !key.IsEverything() {
			names = append(names, key.Name)
		}
	}
	return names
}

// WholeOf reports whether another node has reserved the whole of a directory.
func (t *Table) WholeOf(dir block.Ino, except block.NodeID) bool {
	h, held := t.byDir[dir][catalog.Everything(dir)]
	return held && h.node != except
}

func (t *Table) overlapping(except block.NodeID, names catalog.Key) iter.Seq2[catalog.Key, holding] {
	return func(yield func(catalog.Key, holding) bool) {
		inDir := t.byDir[names.Dir]
		if names.IsEverything() {
			for key, h := range inDir {
				if h.node != except && !yield(key, h) {
					return
				}
			}
			return
		}
		for _, key := range [...]catalog.Key{names, catalog.Everything(names.Dir)} {
			if h, held := inDir[key]; held && h.node != except && !yield(key, h) {
				return
			}
		}
	}
}

// BeginChange keeps other nodes from reserving some names until EndChange.
func (t *Table) BeginChange(node block.NodeID, names []catalog.Key) {
	for _, key := range names {
		t.changes[key.Dir] = append(t.changes[key.Dir], change{node, key})
	}
}

// EndChange undoes one BeginChange.
func (t *Table) EndChange(node block.NodeID, names []catalog.Key) {
	for _, key := range names {
		changes := t.changes[key.Dir]
		i := slices.Index(changes, change{node, key})
		if t.changes[key.Dir] = slices.Delete(changes, i, i+1); len(changes) == 1 {
			delete(t.changes, key.Dir)
		}
	}
}

// Share notes that more than one node is using a directory, so that it does not pass to and fro.
func (t *Table) Share(dir block.Ino, now time.Time) { t.sharedUntil[dir] = now.Add(sharedFor) }

// Expire forgets the directories that no longer count as shared.
func (t *Table) Expire(now time.Time) {
	maps.DeleteFunc(t.sharedUntil, func(_ block.Ino, until time.Time) bool { return !now.Before(until) })
}
