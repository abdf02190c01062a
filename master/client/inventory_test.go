package client

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	fakestore0 "github.com/blockfs/blockfs/test/fakestore"
)

// slowStore runs a function before each drop, and drops nothing if that returns false.
type slowStore struct {
	*fakestore0.Store
	beforeDrop func() bool
}

func (s *slowStore) Drop(ids ...block.VersionID) {
	if s.beforeDrop() {
		s.Store.Drop(ids...)
	}
}

func TestAReplicaThatIsBeingDroppedIsLeftOutOfARegistration(t *testing.T) {
	kept, extra := block.Copy{Version: 1, Tiers: block.Disk}, block.Copy{Version: 2, Tiers: block.Disk}
	for _, dropWorks := range []bool{true, false} {
		store := &slowStore{Store: fakestore0.New()}
		store.Set(kept)
		_, digestOfKept := store.All()
		store.Set(extra)
		i := newInventory(store)
		store.beforeDrop = func() bool {
			copies, digest := i.all()
			require.Equal(t, []block.Copy{kept}, copies)
			require.Equal(t, digestOfKept, digest)
			copies, digest = i.changes()
			require.Empty(t, copies)
			require.Equal(t, digestOfKept, digest)
			return dropWorks
		}
		require.True(t, i.dropIf([]block.VersionID{extra.Version}, func() bool { return true }))

		changes, digest := i.changes()
		require.Len(t, changes, 1)
		require.Equal(t, dropWorks, changes[0].Tiers == 0)
		_, digestOfStore := store.All()
		require.Equal(t, digestOfStore, digest)
	}
}
