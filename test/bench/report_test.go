package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReport(t *testing.T) {
	suites := []suite{{title: "S", workloads: []workload{
		workload{name: "rate", unit: mibPerSecond}.must(2, 3).with(goal{noPassthrough, noDelay, betterPeer, 0}),
		workload{name: "time", unit: inSeconds}.mustOn(noDelay, 2, betterPeer),
		workload{name: "one peer", unit: mibPerSecond}.mustOn(noDelay, 2, betterPeer),
		workload{name: "local", unit: mibPerSecond}.mustOn(noDelay, 0.9, backingFilesystem),
		workload{name: "alone", unit: mibPerSecond}.mustOn(noDelay, 0.9, backingFilesystem),
		workload{name: "not run", unit: mibPerSecond}.must(2, 2),
	}}}
	measured := results{
		roundTripTitle: {backing: {0.02}},
		"S: rate":      {blockfs: {3000, 1000}, noPassthrough: {500, 500}, mooseFS: {1000, 1000}, seaweedFS: {500}, floor: {2500, 2500}},
		"S: time":      {blockfs: {2}, mooseFS: {9}, seaweedFS: {3}, floor: {1}},
		"S: one peer":  {blockfs: {30}, mooseFS: {10}},
		"S: local":     {blockfs: {5}, backing: {4}},
		"S: not run":   {noPassthrough: {5}},
		"S: alone":     {blockfs: {5}},
	}
	require.Equal(t, "No delay: a round trip takes 0.02 ms. Figures are medians of 2 rounds, or of fewer if marked †.\n\n"+heading+
		`| S: rate | MiB/s | 2,000 | 1,000 | 500† | 2,500 | better peer | 2.00× | 2× | 80% |
| S: time | s | 2† | 9† | 3† | 1† | better peer | **1.50×** | 2× | 50% |
| S: one peer | MiB/s | 30† | 10† |  |  | MooseFS | 3.00× | 2× |  |
| S: local | MiB/s | 5† |  |  |  | backing, 4 | 1.25× | 0.9× |  |
| S: alone | MiB/s | 5† |  |  |  | backing |  | 0.9× |  |
| S: rate (no passthrough) | MiB/s | 500 | 1,000 | 500† | 2,500 | better peer | 0.50× |  | 20% |

`, report{suites, noDelay, 2, measured}.table())
	require.Contains(t, report{suites, delayed, 2, measured}.table(),
		heading+"| S: rate | MiB/s | 2,000 | 1,000 | 500† | 2,500 | better peer | **2.00×** | 3× | 80% |\n\n")
	require.Empty(t, report{suites, noDelay, 2, results{}}.table())
}
