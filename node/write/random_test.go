package write

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/vfs"
)

// A transition that state.go does not list panics, and would take the node down. So this
// makes calls in any order, while the master fails some of its own, and ignores their errors.
func TestNoOrderOfCallsBreaksTheStateMachineOrLeavesADraft(t *testing.T) {
	for seed := range uint64(50) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
			name := pick(random, "file", "file", "rdd_1_1")
			u := &randomUser{fixture: f, random: random, name: name, ino: f.file(name, "old")}
			for range 100 {
				u.step()
			}
			for _, w := range u.writers {
				w.Close()
			}
			require.False(t, f.Has(u.ino))
			require.Zero(t, f.table.fsynced.Load())
		})
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomUser makes random calls on one file.
type randomUser struct {
	fixture
	random  *rand.Rand
	name    string
	ino     block.Ino
	writers []*Writer
}

func (u *randomUser) step() {
	if len(u.writers) == 0 {
		u.addWriter(u.Open(u.t.Context(), u.ino, u.access()))
		return
	}
	ctx, w := u.t.Context(), pick(u.random, u.writers...)
	switch u.random.IntN(16) {
	case 0:
		u.addWriter(w.Reopen(ctx, u.access()))
	case 1, 2, 3:
		_ = w.Append(ctx, []byte("more"))
	case 4:
		_ = w.Truncate(ctx, u.random.Int64N(3))
	case 5, 6, 7:
		_ = w.Flush()
	case 8:
		_ = w.MarkUndecided()
	case 9:
		if w.draft.Changed() { // to sync a version takes peers, which the fixture lacks
			_, _ = w.draft.Sync(ctx)
		}
	case 10, 11:
		u.writers = slices.DeleteFunc(u.writers, func(other *Writer) bool { return other == w })
		pick(u.random, w.Close, w.Close, w.Discard)()
	case 12, 13:
		u.master.FailNext(pick(u.random, "Prepare", "Withdraw", "Acquire", "Publish", "Sync", "Check", "Lookup"),
			pick[error](u.random, block.ErrUnreachable, block.ErrClaimLost, block.ErrNoSpace, proto.ErrLockLost))
	case 14:
		level, err := block.ParseLevel(pick(u.random, "MEMORY_ONLY", "MEMORY_ONLY_SER", "DISK_ONLY"))
		require.NoError(u.t, err)
		_ = u.ApplyLevel(ctx, catalog.SetLevel{Ino: u.ino, Level: level})
	case 15:
		u.disturb(w)
	}
}

func (u *randomUser) disturb(w *Writer) {
	switch u.random.IntN(8) {
	case 0:
		w.Abort(block.ErrIO)
	case 1:
		w.draft.stop(func() bool { return true })
	case 2:
		_, _ = u.master.Change(u.t.Context(), catalog.Op{Remove: &catalog.Remove{At: catalog.Key{Dir: block.Root, Name: u.name}}})
		u.MayBeRemoved(u.ino)
	case 3, 4, 5:
		_ = meet(w, pick(u.random, routine, lookedUp, syncedRead, turnWanted))
	default:
		u.master.PublishPending()
	}
}

func (u *randomUser) access() vfs.Access {
	return pick(u.random, toAppend, toAppend, toRewrite, vfs.Access{Read: true, Write: true})
}

func (u *randomUser) addWriter(w *Writer, err error) {
	if err == nil {
		u.writers = append(u.writers, w)
	}
}
