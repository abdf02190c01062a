package upkeep

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/internal/storetest"
)

// fakeCatalog describes two versions at a time.
type fakeCatalog map[block.VersionID]block.Version

func (c fakeCatalog) Versions(_ context.Context, ids []block.VersionID) (page []proto.PublishedVersion, _ error) {
	for _, id := range ids[:min(len(ids), 2)] {
		page = append(page, proto.PublishedVersion{Version: c[id]})
	}
	return page, nil
}

type fakeScrubLog struct {
	lastPass time.Time
	after    block.VersionID
}

func (l *fakeScrubLog) ScrubPosition() (time.Time, block.VersionID) { return l.lastPass, l.after }

func (l *fakeScrubLog) SetScrubPosition(lastPass time.Time, after block.VersionID) {
	l.lastPass, l.after = lastPass, after
}

func TestAPassStartsWhenDueAndWhereTheLastStopped(t *testing.T) {
	s, catalog, good := storetest.Open(t, 8<<20), fakeCatalog{}, []byte("good")
	for i, stored := range []string{"bad!", "good", "bad!", "good", "bad!"} {
		v := storetest.Version(block.VersionID(i+1), good)
		storetest.Put(t, s, v, block.Replica, []byte(stored))
		catalog[v.ID] = v
	}
	scrubber := NewScrubber(t.Context(), s, catalog)
	position := &fakeScrubLog{lastPass: time.Now().Add(-time.Hour), after: 1}
	require.NoError(t, scrubber.passIfDue(2*time.Hour, position))
	require.Len(t, s.Versions(), 5)

	require.NoError(t, scrubber.passIfDue(time.Hour, position))
	require.Equal(t, []block.VersionID{1, 2, 4}, s.Versions())
	require.Zero(t, position.after)
	require.WithinDuration(t, time.Now(), position.lastPass, time.Minute)

	damaged := map[block.VersionID]bool{}
	require.NoError(t, scrubber.Scrub(0, func(int) error { return nil }, func(id block.VersionID, _ string, bad bool) { damaged[id] = bad }))
	require.Equal(t, map[block.VersionID]bool{1: true, 2: false, 4: false}, damaged)
}
