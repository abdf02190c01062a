package session

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

const timeout = time.Minute

// register installs a link to the leader of term 1, without any call.
func register(t *testing.T, s *Session) *Link {
	s.BeginAttempt()
	l := s.NewLink("leader", proto.RegisterReply{Term: 1}, func() {})
	require.NoError(t, s.Install(l))
	return l
}

// keepRegistered registers a new session now, and again whenever its link is lost.
func keepRegistered(t *testing.T) *Session {
	s := New(nil, timeout, nil)
	register(t, s)
	go func() {
		for {
			select {
			case <-t.Context().Done():
				return
			case <-s.Lost():
				register(t, s)
			}
		}
	}()
	return s
}

func interrupted(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func TestOnlyTheEndOfTheCurrentLinkAsksForARegistration(t *testing.T) {
	s := New(nil, timeout, nil)
	first := s.NewLink("leader", proto.RegisterReply{}, func() { require.Empty(t, s.Lost(), "onEnd comes first") })
	require.NoError(t, s.Install(first))
	first.End()
	require.Nil(t, s.Current())
	require.Error(t, first.Context().Err())
	<-s.Lost()

	second := register(t, s)
	first.End()
	require.Same(t, second, s.Current())
	require.Empty(t, s.Lost())
}

func TestReregisterRefusesARegistrationThatIsUnderWay(t *testing.T) {
	s := New(nil, timeout, nil)
	attempt := s.BeginAttempt()
	s.Reregister()
	require.ErrorIs(t, s.Install(s.NewLink("leader", proto.RegisterReply{}, func() {})), block.ErrUnregistered)
	require.Greater(t, s.BeginAttempt(), attempt)
	require.NoError(t, s.Install(s.NewLink("leader", proto.RegisterReply{}, func() {})))
}

func TestOnlyAnotherLeadersAnnouncementEndsTheLink(t *testing.T) {
	s := New(nil, timeout, nil)
	l := register(t, s)
	_, _ = s.LeaderAnnounced(1)
	require.Same(t, l, s.Current())
	_, _ = s.LeaderAnnounced(2)
	require.Nil(t, s.Current())
}

func TestRetryRepeatsUntilTheLeaderAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := []error{block.ErrBusy, block.ErrUnreachable, block.ErrNotFound}
		var links []*Link
		err := keepRegistered(t).Retry(t.Context(), func(l *Link) error {
			links = append(links, l)
			return results[len(links)-1]
		})
		require.ErrorIs(t, err, block.ErrNotFound)
		require.Same(t, links[0], links[1], "a busy leader keeps its link")
		require.NotSame(t, links[1], links[2])
	})
}

func TestAnInterruptIsIgnoredForAWhileAfterACallWithNoAnswer(t *testing.T) {
	for first, wait := range map[block.Kind]time.Duration{
		block.ErrBusy:        proto.PollWait,
		block.ErrUnreachable: proto.DeadAfter + 2*proto.PollWait,
	} {
		synctest.Test(t, func(t *testing.T) {
			start, next := time.Now(), first
			err := keepRegistered(t).Retry(interrupted(t), func(*Link) error {
				time.Sleep(proto.PollWait)
				result := next
				next = block.ErrBusy
				return result
			})
			require.ErrorIs(t, err, block.ErrInterrupted)
			require.Equal(t, wait, time.Since(start))
		})
	}
}

func TestAWaitForALeaderEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopped := make(chan struct{})
		s, start := New(nil, timeout, stopped), time.Now()
		require.ErrorContains(t, s.Retry(t.Context(), nil), "no master has answered for 1m0s")
		require.Equal(t, timeout, time.Since(start))
		require.ErrorIs(t, s.Retry(interrupted(t), nil), block.ErrInterrupted)
		close(stopped)
		require.ErrorContains(t, s.Retry(t.Context(), nil), "the node is stopping")
	})
}
