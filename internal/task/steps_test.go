package task

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.True(t, Sleep(ctx, time.Second))
		require.False(t, Sleep(ctx, time.Hour))
		require.Equal(t, time.Minute, time.Since(start))
	})
}

func TestOfferDropsWhatDoesNotFit(t *testing.T) {
	values := make(chan int, 1)
	Offer(values, 1)
	Offer(values, 2)
	require.Equal(t, 1, <-values)
	require.Empty(t, values)
}
