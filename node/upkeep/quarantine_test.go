package upkeep

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// fakeQuarantine is a store that has quarantined versions 1 to 6, and their master.
type fakeQuarantine struct {
	fakeCatalog
	locations         map[block.VersionID][]proto.Location
	restored, dropped []block.VersionID
}

func (*fakeQuarantine) Report()                                  {}
func (*fakeQuarantine) Quarantined() []block.VersionID           { return []block.VersionID{1, 2, 3, 4, 5, 6} }
func (f *fakeQuarantine) RestoreQuarantined(id block.VersionID)  { f.restored = append(f.restored, id) }
func (f *fakeQuarantine) DropQuarantined(ids ...block.VersionID) { f.dropped = ids }

func (f *fakeQuarantine) LocateAll(context.Context, []block.VersionID) (map[block.VersionID][]proto.Location, error) {
	return f.locations, nil
}

func TestAQuarantinedFileGoesOnlyOnceItIsDurablyNeedless(t *testing.T) {
	two, err := block.ParseLevel("DISK_ONLY_2")
	require.NoError(t, err)
	one := block.DefaultLevel
	here, there := proto.Location{Node: block.Node{ID: "self"}}, proto.Location{Node: block.Node{ID: "other"}}
	cached := proto.Location{Node: there.Node, Role: block.Cached}
	for syncErr, want := range map[error][]block.VersionID{nil: {1, 2}, block.ErrUnreachable: nil} {
		f := &fakeQuarantine{ // version 1 has been removed
			fakeCatalog: fakeCatalog{2: {ID: 2, Level: one}, 3: {ID: 3, Level: two}, 4: {ID: 4, Level: one}, 5: {ID: 5, Level: one}, 6: {ID: 6, Level: one}},
			locations:   map[block.VersionID][]proto.Location{2: {there}, 3: {there}, 4: {here}, 5: {cached}, 6: {}},
		}
		q := Quarantine{Self: "self", Store: f, Master: f, SyncCatalog: func(context.Context) error { return syncErr }}
		require.Equal(t, syncErr, q.review(t.Context()))
		require.Equal(t, want, f.dropped)
		require.Equal(t, []block.VersionID{4, 5, 6}, f.restored)
	}
}
