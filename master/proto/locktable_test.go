package proto

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// lockedBytes is how many bytes the model has. The last stands for all the rest.
const lockedBytes = 8

// byteLocks is the model: the mode that each owner has on each byte of one file.
type byteLocks map[LockOwner][lockedBytes]LockMode

func (b byteLocks) set(l Lock) {
	modes := b[l.Owner]
	for i := l.Start; i <= min(l.End, lockedBytes-1); i++ {
		modes[i] = l.Mode
	}
	b[l.Owner] = modes
	if modes == [lockedBytes]LockMode{} {
		delete(b, l.Owner)
	}
}

func (b byteLocks) of(owner LockOwner, span Lock) []LockMode {
	modes := b[owner]
	return modes[span.Start : min(span.End, lockedBytes-1)+1]
}

func (b byteLocks) blocks(owner LockOwner, want Lock) bool {
	held := slices.Max(b.of(owner, want))
	return owner != want.Owner && owner.Flock == want.Owner.Flock && min(held, want.Mode) != Unlocked && max(held, want.Mode) == Exclusive
}

func TestLockTableMatchesALockOnEveryByte(t *testing.T) {
	const file = 5
	owners := []LockOwner{{Node: "a", ID: 1}, {Node: "a", ID: 2}, {Node: "b", ID: 1}, {Node: "a", ID: 1, Flock: true}, {Node: "b", ID: 1, Flock: true}}
	rapid.Check(t, func(t *rapid.T) {
		table, model := LockTable{}, byteLocks{}
		lock := func(t *rapid.T) {
			want := Lock{File: file, Owner: rapid.SampledFrom(owners).Draw(t, "owner"), Mode: LockMode(rapid.IntRange(0, 2).Draw(t, "mode"))}
			want.Start = rapid.Uint64Range(0, lockedBytes-1).Draw(t, "start")
			want.End = rapid.Uint64Range(want.Start, lockedBytes-1).Draw(t, "end")
			if want.End == lockedBytes-1 {
				want.End = math.MaxInt64
			}
			if table.Covers(want) {
				require.GreaterOrEqual(t, slices.Min(model.of(want.Owner, want)), want.Mode)
			}
			blocker, blocked := table.Conflict(want)
			require.Equal(t, slices.ContainsFunc(owners, func(o LockOwner) bool { return model.blocks(o, want) }), blocked)
			if blocked {
				require.True(t, model.blocks(blocker.Owner, want) && blocker.Overlaps(want))
				return
			}
			table.Set(want)
			model.set(want)
		}
		t.Repeat(map[string]func(*rapid.T){
			"lock": func(t *rapid.T) {
				for range 4 {
					lock(t)
				}
			},
			"": func(t *rapid.T) {
				got := byteLocks{}
				for _, l := range table[file] {
					require.Equal(t, Unlocked, slices.Max(got.of(l.Owner, l)), "an owner's ranges overlap")
					got.set(l)
					unmerged := func(next Lock) bool {
						return next.Owner == l.Owner && next.Mode == l.Mode && next.Start == l.End+1
					}
					require.False(t, slices.ContainsFunc(table[file], unmerged))
				}
				require.Equal(t, model, got)
				require.Equal(t, len(model) == 0, len(table) == 0)
			},
		})
	})
}
