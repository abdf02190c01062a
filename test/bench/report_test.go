package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReport(t *testing.T) {
	suites := []suite{{title: "S", workloads: []workload{
		workload{name: "rate", unit: mibPerSecond}.must(2, betterPeer).also(0, nonMaster, threeMasters),
		workload{name: "time", unit: inSeconds}.must(2, betterPeer),
		workload{name: "one peer", unit: mibPerSecond}.must(2, betterPeer),
		workload{name: "alone", unit: mibPerSecond}.must(0.9, backingFilesystem),
		workload{name: "not run", unit: mibPerSecond}.must(2, betterPeer),
	}}}
	measured := results{
		"S: rate":     {blockfs: {3000, 1000}, nonMaster: {500}, mooseFS: {1000}, seaweedFS: {500}, backing: {8000}},
		"S: time":     {blockfs: {2}, mooseFS: {9}, seaweedFS: {3}},
		"S: one peer": {blockfs: {30}, mooseFS: {10}},
		"S: alone":    {blockfs: {5}},
	}
	require.Equal(t, heading+`| S: rate | MiB/s | 2,000 | 1,000 | 500 | 8,000 | better peer, 1,000 | 2.00× | 2× | yes |
| S: time | s | 2 | 9 | 3 |  | better peer, 3 | 1.50× | 2× | **no** |
| S: one peer | MiB/s | 30 | 10 |  |  | better peer, 10 | 3.00× | 2× |  |
| S: alone | MiB/s | 5 |  |  |  | backing |  | 0.9× |  |
| S: rate (writer not the master) | MiB/s | 500 | 1,000 | 500 | 8,000 | better peer, 1,000 | 0.50× |  |  |

`, report(suites, measured))
	require.Empty(t, report(suites, results{}))
}
