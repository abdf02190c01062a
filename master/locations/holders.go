package locations

import (
	"iter"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// holders says which inventories have each version. Most versions have one holder,
// and a slice for each would be the leader's largest use of memory after the catalog.
type holders struct {
	first  map[block.VersionID]*inventory
	others map[block.VersionID][]*inventory
}

func newHolders() holders {
	return holders{map[block.VersionID]*inventory{}, map[block.VersionID][]*inventory{}}
}

func (h holders) add(id block.VersionID, inv *inventory) {
	if h.first[id] == nil {
		h.first[id] = inv
	} else {
		h.others[id] = append(h.others[id], inv)
	}
}

func (h holders) remove(id block.VersionID, inv *inventory) {
	others := h.others[id]
	switch {
	case len(others) == 0:
		delete(h.first, id)
		return
	case h.first[id] == inv:
		inv = others[0]
		h.first[id] = inv
	}
	if len(others) == 1 {
		delete(h.others, id)
	} else {
		h.others[id] = slices.DeleteFunc(others, func(other *inventory) bool { return other == inv })
	}
}

// of yields the inventories that have a version, except those of departed nodes.
func (h holders) of(id block.VersionID) iter.Seq[*inventory] {
	return func(yield func(*inventory) bool) {
		if inv := h.first[id]; inv == nil || !inv.departed && !yield(inv) {
			return
		}
		for _, inv := range h.others[id] {
			if !inv.departed && !yield(inv) {
				return
			}
		}
	}
}
