package replacements

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/sessions"
)

var start = time.Unix(1000, 0)

// replaced returns a replacement whose new version is on two live nodes.
func replaced(t *testing.T) (r *Replacement, live *sessions.Table, a, b *sessions.Session) {
	live = sessions.New(t.Context())
	a, b = live.Start(block.Node{ID: "a"}), live.Start(block.Node{ID: "b"})
	r = New().Ensure(1, start)
	r.SetVersion(2, []*sessions.Session{a, b})
	return r, live, a, b
}

func TestAVersionIsSuspectAsItsHoldersRestart(t *testing.T) {
	r, live, a, b := replaced(t)
	require.False(t, r.MayBeTorn() || r.MayBeLost())
	live.End(a)
	require.True(t, r.MayBeTorn())
	require.False(t, r.MayBeLost())
	require.True(t, r.StartAttempt(block.Version{ID: 2}, 1).Verify)
	live.End(b)
	require.True(t, r.MayBeLost())
}

func TestAReplacementFromAnEarlierTermIsDueAndSuspect(t *testing.T) {
	table := New()
	table.Inherit(1, 2)
	r := table.Ensure(1, start)
	require.True(t, r.IsDue(start) && r.MayBeTorn() && r.MayBeLost())
	table.Remove(r)
	require.False(t, table.Ensure(1, start).IsDue(start.Add(syncDelay)))
}

func TestOneSyncedReplicaIsEnough(t *testing.T) {
	r, _, a, b := replaced(t)
	attempt := r.StartAttempt(block.Version{ID: 2}, 2)
	require.False(t, r.IsDue(start.Add(time.Hour)), "an attempt is under way")
	require.False(t, attempt.Answer(a, block.ErrIO))
	require.True(t, attempt.Answer(b, nil))
	attempt.Finish(start)
	<-attempt.Done()
	require.True(t, attempt.Synced())
	require.False(t, r.IsFailing())
	require.Nil(t, r.Attempt())
}

func TestAFailureDelaysTheNextAttemptWhileItsNodeRuns(t *testing.T) {
	r, live, a, b := replaced(t)
	attempt := r.StartAttempt(block.Version{ID: 2}, 2)
	attempt.Answer(a, block.ErrIO)
	attempt.Answer(b, block.ErrCorrupt)
	attempt.Finish(start)
	require.Equal(t, []*sessions.Session{b}, attempt.Lacking())
	require.False(t, r.IsDue(start.Add(retryDelay)))
	require.True(t, r.IsDue(start.Add(retryDelay+1)))
	live.End(a)
	require.True(t, r.IsDue(start.Add(retryDelay)))
}

func TestTheAnswerOfAnEndedSessionCountsForNothing(t *testing.T) {
	r, live, a, _ := replaced(t)
	attempt := r.StartAttempt(block.Version{ID: 2}, 1)
	live.End(a)
	require.True(t, attempt.Answer(a, nil))
	require.False(t, attempt.Synced())
}
