package block

import (
	"strconv"
	"strings"
)

// Family is the start of the names of one kind of group.
type Family string

// The families.
const (
	RDDs       Family = "rdd"
	Shuffles   Family = "shuffle"
	Broadcasts Family = "broadcast"
)

// Group is the blocks of one RDD, shuffle or broadcast, in some directory.
type Group struct {
	Family Family
	Number uint64
}

// Has reports whether a name is that of one of the group's blocks.
func (g Group) Has(name string) bool {
	if !strings.HasPrefix(name, string(g.Family)) {
		return false
	}
	id, ok := ParseID(name)
	return ok && id.Fields[0] == strconv.FormatUint(g.Number, 10)
}
