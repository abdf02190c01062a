package locations

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// An order stays in the table, and is repeated in every reply to a heartbeat, until
// a report shows that it has been carried out.

// OrderDrop has every holder of a version delete its copy.
func (t *Table) OrderDrop(id block.VersionID) {
	for inv := range t.holders.of(id) {
		inv.drops[id] = struct{}{}
	}
}

// OrderSetAside has a node move its copy of a version to lost+found.
func (t *Table) OrderSetAside(node block.NodeID, id block.VersionID) {
	t.byNode[node].setAside[id] = struct{}{}
}

// OrderPin gives an order to each holder whose copy is not yet as the order says.
func (t *Table) OrderPin(order block.Pin) {
	for inv := range t.holders.of(order.Version) {
		if inv.copies[order.Version].pinned != order.Pinned {
			inv.pins[order.Version] = order
		}
	}
}

// ReviewPin cancels the pin orders of the holders whose copies of a version are as
// wanted already. It reports whether any other holder needs an order.
func (t *Table) ReviewPin(id block.VersionID, wanted bool) (needsOrder bool) {
	for inv := range t.holders.of(id) {
		if inv.copies[id].pinned == wanted {
			delete(inv.pins, id)
		} else {
			needsOrder = true
		}
	}
	return needsOrder
}

// PinOrders returns how many pin orders the live nodes have yet to carry out.
func (t *Table) PinOrders() (count int) {
	for _, inv := range t.byNode {
		count += len(inv.pins)
	}
	return count
}

// Orders returns as many of a node's orders as fit in a reply. Orders to set aside come
// first and alone, because the same copies may have orders to be dropped.
func (t *Table) Orders(node block.NodeID) proto.Orders {
	inv := t.byNode[node]
	if len(inv.setAside) > 0 {
		return proto.Orders{SetAside: someOf(inv.setAside)}
	}
	// A map never shrinks, and a loop over it costs as much as when it was largest.
	if len(inv.drops) == 0 {
		inv.drops = map[block.VersionID]struct{}{}
	}
	if len(inv.pins) == 0 {
		inv.pins = map[block.VersionID]block.Pin{}
	}
	orders := proto.Orders{Drop: someOf(inv.drops)}
	for _, pin := range inv.pins {
		if orders.Count() == proto.MaxCopiesPerCall {
			break
		}
		orders.Pin = append(orders.Pin, pin)
	}
	return orders
}

// someOf returns as many of a set as fit in a reply.
func someOf(set map[block.VersionID]struct{}) (some []block.VersionID) {
	for id := range set {
		some = append(some, id)
		if len(some) == proto.MaxCopiesPerCall {
			break
		}
	}
	return some
}
