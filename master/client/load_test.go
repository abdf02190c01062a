package client

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/master/proto"
)

func TestASampleThatHangsIsWaitedForOnceAndThenReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := make(chan int, 1)
		disk <- 1
		s := newLoadSampler(func() proto.Load { return proto.Load{Goroutines: <-disk} }, t.Context().Done())
		go s.run()

		start := time.Now()
		s.refresh(2 * hungAfter)
		s.refresh(hungAfter)
		require.Equal(t, 2*hungAfter, time.Since(start))
		load, hung := s.latest()
		require.True(t, hung)
		require.Equal(t, proto.Load{Goroutines: 1, Problems: []string{"a disk has not answered for 2s"}}, load)

		close(disk)
		synctest.Wait()
		load, hung = s.latest()
		require.False(t, hung)
		require.Zero(t, load)
	})
}
