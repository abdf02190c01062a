package rights

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/master/catalog"
)

var root, owner, member, stranger = Caller{}, Caller{UID: 70001, GID: 70009}, Caller{UID: 70002, GID: 70005}, Caller{UID: 70003, GID: 70009}

func withMode(mode uint32) *catalog.Entry {
	e := new(catalog.Entry)
	e.Mode, e.UID, e.GID = mode, owner.UID, member.GID
	return e
}

func allowed(may func(Caller) bool) (callers []Caller) {
	for _, c := range []Caller{root, owner, member, stranger} {
		if may(c) {
			callers = append(callers, c)
		}
	}
	return callers
}

func TestOnlyTheCallersOwnClassOfBitsCounts(t *testing.T) {
	for mode, want := range map[uint32][]Caller{
		0o000: {root},
		0o640: {root, owner},
		0o066: {root, member, stranger},
		0o606: {root, owner, stranger},
		0o462: {root, member},
	} {
		require.Equal(t, want, allowed(func(c Caller) bool { return c.May(Read|Write, withMode(mode)) }), "%#o", mode)
	}
}

func TestTheStickyBitKeepsOthersFiles(t *testing.T) {
	file := withMode(0o666)
	file.UID = member.UID
	for mode, want := range map[uint32][]Caller{
		0o777:                   {root, owner, member, stranger},
		0o766:                   {root, owner},
		0o777 | syscall.S_ISVTX: {root, owner, member},
	} {
		require.Equal(t, want, allowed(func(c Caller) bool { return c.MayRemove(withMode(mode), file) }), "%#o", mode)
	}
}

func TestOperatorsAreRootAndTheNodesUser(t *testing.T) {
	require.Equal(t, []Caller{root}, allowed(Caller.IsOperator))
	require.True(t, Caller{UID: uint32(os.Geteuid())}.IsOperator())
}
