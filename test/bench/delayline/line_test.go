package main

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPacketsArriveInOrderAndNeverEarly(t *testing.T) {
	l, start := line{delay: 250 * time.Microsecond}, time.Unix(0, 0)
	at := func(microseconds time.Duration) time.Time { return start.Add(microseconds * time.Microsecond) }
	for sent := range time.Duration(3) {
		l.send(append(l.buffer()[:0], byte(sent)), at(sent))
	}
	require.Empty(t, slices.Collect(l.arrivals(at(249))))
	require.Equal(t, [][]byte{{0}, {1}}, slices.Collect(l.arrivals(at(251))))

	l.send(append(l.buffer()[:0], 3), at(251))
	next, _ := l.nextArrival()
	require.Equal(t, at(252), next)
	require.Equal(t, [][]byte{{2}, {3}}, slices.Collect(l.arrivals(at(501))))
	_, busy := l.nextArrival()
	require.False(t, busy)
}

func TestOnlyIPv4HasADestination(t *testing.T) {
	packet := make([]byte, 20)
	packet[0], packet[19] = 0x45, 3
	require.Equal(t, 3, destination(packet))
	require.Zero(t, destination(packet[:19]))
	packet[0] = 0x60
	require.Zero(t, destination(packet))
}
